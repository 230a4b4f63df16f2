//! Puts `bound_image` and `bound_sampler` in place of a function's images and samplers.
//!
//! Unlike a buffer, an image has no way round its binding, so one that cannot be located refuses the shader.

use hotshade_plugin_api::compile::Refusal;
use hotshade_plugin_api::ir::{Builder, Dimension, Effect, Function, Op, Sampling, Value};
use rustc_hash::FxHashMap;

use super::Usage;
use super::graph::{Graph, Id};
use super::locate::{Located, Locator};
use super::origin::{Origin, PlannedImage, PlannedSampler, Way};
use super::slice::Known;

/// The images and samplers of a plan whose results are still nodes.
#[derive(Default)]
pub(super) struct ImageDraft {
    pub images: Vec<PlannedImage<Id>>,
    pub samplers: Vec<PlannedSampler<Id>>,
}

/// An image or a sampler of the plan, by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Image(u32),
    Sampler(u32),
}

/// The two `draw_word`s that say where a group's map starts and how long it is. They are numbered at the end.
pub(super) type MapWords = (Group, [Value; 2]);

struct Binder<'a, 'f> {
    builder: Builder<'f>,
    draft: &'a mut ImageDraft,
    located: FxHashMap<Value, Located>,
    bound: FxHashMap<(Value, Group), Value>,
    map_words: Vec<MapWords>,
}

impl ImageDraft {
    /// Points each sampling op and each `texel` among `accesses` and their places at bound images and samplers.
    pub fn bind(
        &mut self,
        function: &mut Function,
        accesses: &[Value],
        known: &[Known],
        graph: &mut Graph,
    ) -> Result<Vec<MapWords>, Refusal> {
        let (mut samplings, mut texels) = (Vec::new(), Vec::new());
        for &access in accesses {
            let first = function.operands(access)[0];
            match function[first].op {
                Op::IMAGE => samplings.push(access),
                Op::TEXEL => texels.push((access, first, function.operands(first)[0])),
                _ => {}
            }
        }
        let sampled = samplings.iter().flat_map(|sampling| &function.operands(*sampling)[..2]).copied();
        let descriptors: Vec<_> = sampled.chain(texels.iter().map(|(_, _, image)| *image)).collect();
        let (located, bound, map_words) = Default::default();
        let mut binder = Binder { builder: Builder::new(function), draft: self, located, bound, map_words };
        descriptors.into_iter().try_for_each(|descriptor| binder.locate(descriptor, known, graph))?;
        samplings.into_iter().for_each(|sampling| binder.sampling(sampling));
        binder.texels(&texels);
        Ok(binder.map_words)
    }

    /// Where a group's two draw words lie among those of all the maps.
    pub fn map_number(&self, group: Group) -> usize {
        let images = self.images.iter().map(|image| &image.origin);
        let origins = images.chain(self.samplers.iter().map(|sampler| &sampler.origin));
        let before = match group {
            Group::Image(number) => number as usize,
            Group::Sampler(number) => self.images.len() + number as usize,
        };
        origins.take(before).filter(|origin| origin.is_picked()).count()
    }

    /// How many groups have a map.
    pub fn map_count(&self) -> usize {
        self.map_number(Group::Sampler(self.samplers.len() as u32))
    }
}

/// Whether two origins give the same memory. A compiler may change other words of a descriptor for a store.
fn is_same_memory(a: &Origin<Id>, b: &Origin<Id>) -> bool {
    let shares_a_choice = a.choices.iter().any(|a| b.choices.iter().any(|b| a[..2] == b[..2]));
    shares_a_choice || a.table.zip(b.table).is_some_and(|(a, b)| (a.start, a.offset) == (b.start, b.offset))
}

impl Binder<'_, '_> {
    fn locate(&mut self, descriptor: Value, known: &[Known], graph: &mut Graph) -> Result<(), Refusal> {
        if self.located.contains_key(&descriptor) {
            return Ok(());
        }
        let inst = self.builder.function()[descriptor];
        let located = matches!(inst.op, Op::IMAGE | Op::SAMPLER)
            .then(|| Locator::locate(&mut self.builder, known, graph, descriptor))
            .flatten();
        let name = inst.op.info().name;
        let cause = || format!("the descriptor of this {name} is neither known before the draw nor in a table that is");
        self.located.insert(descriptor, located.ok_or_else(|| Refusal::unsupported(cause()).at(inst.origin))?);
        Ok(())
    }

    fn sampling(&mut self, user: Value) {
        let function = self.builder.function();
        let (&[image, sampler, ..], how) = (function.operands(user), Sampling::from_bits(function[user].immediate))
        else {
            return;
        };
        let way = if how.compare { Way::Compared } else { Way::Sampled };
        let image_group = self.image_group(image, way, how.dimension, Usage { read: true, ..Usage::default() });

        let [picks_image, located] = [image, sampler].map(|descriptor| &self.located[&descriptor]);
        let stride = |located: &Located| located.origin.table.map(|table| table.stride);
        let is_in_step = located.offset.is_some() && located.offset == picks_image.offset;
        let follows = (is_in_step && stride(located) == stride(picks_image)).then_some(image_group);
        let samplers = &mut self.draft.samplers;
        let is_it = |it: &PlannedSampler<Id>| {
            (&it.origin, it.is_compared, it.follows) == (&located.origin, how.compare, follows)
        };
        let number = samplers.iter().position(is_it).unwrap_or_else(|| {
            let origin = located.origin.clone();
            samplers.push(PlannedSampler { origin, is_compared: how.compare, follows, images: Vec::new() });
            samplers.len() - 1
        });
        if !samplers[number].images.contains(&image_group) {
            samplers[number].images.push(image_group);
        }

        let bound = [self.bound(image, Group::Image(image_group)), self.bound(sampler, Group::Sampler(number as u32))];
        self.builder.function_mut().operands_mut(user)[..2].copy_from_slice(&bound);
    }

    /// Takes each access with its place and its image. An image that is written is also read as a storage image, so
    /// that a load sees an earlier store.
    fn texels(&mut self, accesses: &[(Value, Value, Value)]) {
        let mut memories: Vec<(Origin<Id>, bool, bool)> = Vec::new();
        for &(access, place, image) in accesses {
            let (function, origin) = (self.builder.function(), &self.located[&image].origin);
            let has_level = function.as_constant(function.operands(place)[4]) != Some(0)
                && !Dimension(function[place].immediate as u8).has_samples();
            let writes = function[access].op.info().effect == Effect::Writes;
            if !memories.iter().any(|known| (&known.0, known.1, known.2) == (origin, writes, has_level)) {
                memories.push((origin.clone(), writes, has_level));
            }
        }
        for &(access, place, image) in accesses {
            let (function, origin) = (self.builder.function(), &self.located[&image].origin);
            let same = || memories.iter().filter(|(other, ..)| is_same_memory(origin, other));
            let way = match (same().any(|(_, writes, _)| *writes), same().any(|(.., has_level)| *has_level)) {
                (false, _) => Way::Fetched,
                (true, false) => Way::Stored,
                (true, true) => Way::StoredByLevel,
            };
            let (dimension, usage) = (Dimension(function[place].immediate as u8), Usage::of(function[access].op));
            let group = Group::Image(self.image_group(image, way, dimension, usage));
            self.builder.function_mut().operands_mut(place)[0] = self.bound(image, group);
        }
    }

    fn image_group(&mut self, image: Value, way: Way, dimension: Dimension, usage: Usage) -> u32 {
        let (images, origin) = (&mut self.draft.images, &self.located[&image].origin);
        let number = images.iter().position(|it| it.way == way && it.origin == *origin).unwrap_or_else(|| {
            images.push(PlannedImage { origin: origin.clone(), way, usage, dimension: dimension.0 });
            images.len() - 1
        });
        images[number].usage.add(usage);
        number as u32
    }

    /// What stands for a descriptor as one of a group. It is placed ahead of the descriptor.
    fn bound(&mut self, descriptor: Value, group: Group) -> Value {
        *self.bound.entry((descriptor, group)).or_insert_with(|| {
            let (builder, located) = (&mut self.builder, &self.located[&descriptor]);
            builder.insert_before(descriptor);
            let mut element = builder.u32(0);
            if located.origin.is_picked() {
                let [start, length] = [(); 2].map(|()| builder.draw_word(0));
                self.map_words.push((group, [start, length]));
                // One more word follows the map, which binds nothing.
                let position = builder.umin(located.position, length);
                let number = builder.iadd(start, position);
                element = builder.draw_word_at(number);
            }
            match group {
                Group::Image(number) => builder.bound_image(element, number),
                Group::Sampler(number) => builder.bound_sampler(element, number),
            }
        })
    }
}
