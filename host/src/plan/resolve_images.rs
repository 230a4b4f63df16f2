//! Finds the images and samplers of one draw, and the maps from a shader's indices to what is bound.
//!
//! Nothing tells how long a table of descriptors is. It is read as far as the shader's index can reach, or else until
//! memory or the descriptors end. Only its distinct entries are bound.

use std::ops::Range;

use hotshade_plugin_api::compile::{
    ImageDescriptor, ImageFormat, ImageShape, NumberKind, SamplerDescriptor, SamplerShape,
};

use super::origin::{Origin, PlannedImage, PlannedSampler, Way};
use super::run::{Reader, gather};
use super::{Plan, Shapes, Usage};

/// The most entries of one table that are read.
const MAX_ENTRIES: u32 = 4096;
/// After so many entries in a row that are no image's, a table of unknown length has ended.
const LONGEST_GAP: u32 = 32;
/// How many samplers are read of a table whose length nothing shows.
const SAMPLER_ENTRIES: u32 = 64;
/// The element of an entry that is not bound.
const UNBOUND: u32 = u32::MAX;

/// A guest image to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// The guest's descriptor.
    pub descriptor: ImageDescriptor,
    /// How its views must be made. There are [`ImageShape::levels`] of them, from the descriptor's first level on.
    pub shape: ImageShape,
    /// Its binding, counted from that of the `IMAGES` role.
    pub binding: u32,
    /// The element of that binding which takes its first view.
    pub element: u32,
    /// What the shader does with it.
    pub usage: Usage,
    /// Whether its texels are compared with a reference, for which Vulkan needs a depth format.
    pub is_compared: bool,
    /// Whether it was found in a table. A table may have been read past its end, so such a descriptor may be junk.
    pub is_from_table: bool,
}

/// A guest sampler to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sampler {
    /// The guest's descriptor.
    pub descriptor: SamplerDescriptor,
    /// Whether comparison must be enabled.
    pub is_compared: bool,
    /// Whether all that is read through it holds integers, which have border colours of their own and no filtering.
    pub is_for_integers: bool,
    /// As [`Image::is_from_table`].
    pub is_from_table: bool,
}

/// What is bound, and what finding it takes.
#[derive(Clone, Debug, Default)]
pub(super) struct Textures {
    pub images: Vec<Image>,
    pub samplers: Vec<Sampler>,
    /// Descriptors that read as zeros though they are not null: for want of room, or of a format that we know.
    pub unbound: u32,
    /// The distinct descriptors of the group at hand.
    distinct: Vec<Distinct>,
    elements: Vec<u32>,
    /// For each image of the plan, the draw words that map the entries of its table.
    maps: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug)]
struct Distinct {
    words: [u32; 8],
    /// Descriptors of one class have one shape.
    class: u64,
    /// How many distinct ones came before it.
    arrival: u32,
    is_from_table: bool,
}

/// One group's rules for taking descriptors.
struct Intake<C> {
    /// Gives a descriptor's class, and how much of the room it takes. `None` if nothing is bound for it.
    classify: C,
    room: u32,
    /// How many entries of the table to read, where that is known.
    length: Option<u32>,
    /// The map of a table that goes with this one. Entries that it leaves unbound are passed over.
    follows: Option<Range<usize>>,
}

/// The draw at hand.
pub(super) struct Scan<'a, 'r, R> {
    pub reader: &'a mut Reader<'r, R>,
    pub slots: &'a [u32],
    pub draw_words: &'a mut Vec<u32>,
    /// Where the two draw words of the next map go.
    pub next_map: usize,
    pub assumes: bool,
}

impl Textures {
    pub fn clear(&mut self) {
        self.images.clear();
        self.samplers.clear();
        self.unbound = 0;
    }

    #[inline(never)]
    pub fn find<R: FnMut(u64, &mut [u8]) -> bool>(
        &mut self,
        plan: &Plan,
        scan: &mut Scan<'_, '_, R>,
        shapes: &mut Shapes,
    ) {
        self.maps.clear();
        let mut room = Room::new(plan.most_images, plan.images.iter().map(|image| &image.origin));
        for (group, image) in (0..).zip(&plan.images) {
            self.find_images(group, image, &mut room, scan, &mut shapes.images);
        }
        let mut room = Room::new(plan.most_samplers, plan.samplers.iter().map(|sampler| &sampler.origin));
        for (group, sampler) in (0..).zip(&plan.samplers) {
            self.find_samplers(group, sampler, &mut room, scan, shapes);
        }
    }

    fn find_images<R: FnMut(u64, &mut [u8]) -> bool>(
        &mut self,
        group: u32,
        planned: &PlannedImage,
        room: &mut Room,
        scan: &mut Scan<'_, '_, R>,
        shapes: &mut Vec<ImageShape>,
    ) {
        let (used, usage, is_compared) = (planned.way.image_use(), planned.usage, planned.way == Way::Compared);
        let classify = |words, is_from_table: bool| {
            let descriptor = ImageDescriptor(words);
            let shape = descriptor.shape(group, used).filter(|_| !is_from_table || suits(descriptor, planned.way))?;
            let class = u64::from(shape.format) << 48 | u64::from(shape.selectors) << 32 | u64::from(shape.flags) << 16;
            Some((class | u64::from(shape.dimension.0) << 8 | u64::from(shape.levels), shape.levels.into()))
        };
        let (room_for_it, length) = (room.share(&planned.origin), planned.origin.table.and_then(|table| table.length));
        let map = self.take(&planned.origin, Intake { classify, room: room_for_it, length, follows: None }, scan);
        self.maps.push(map);
        for &Distinct { words, is_from_table, .. } in &self.distinct {
            let descriptor = ImageDescriptor(words);
            let Some(shape) = descriptor.shape(group, used) else { continue };
            let before = match shapes.last_mut() {
                Some(last) if (ImageShape { count: 1, ..*last }) == shape => last.count,
                _ => 0,
            };
            shapes.truncate(shapes.len() - usize::from(before > 0));
            let (binding, element) = (shapes.len() as u32, before * u32::from(shape.levels));
            shapes.push(ImageShape { count: before + 1, ..shape });
            room.spare = room.spare.saturating_sub(if is_from_table { shape.levels.into() } else { 0 });
            self.images.push(Image { descriptor, shape, binding, element, usage, is_compared, is_from_table });
        }
        if scan.assumes && self.distinct.is_empty() {
            shapes.push(ImageShape::assumed(group, planned.dimension(), used));
        }
    }

    fn find_samplers<R: FnMut(u64, &mut [u8]) -> bool>(
        &mut self,
        group: u32,
        planned: &PlannedSampler,
        room: &mut Room,
        scan: &mut Scan<'_, '_, R>,
        shapes: &mut Shapes,
    ) {
        let descriptor = |[a, b, c, d, ..]: [u32; 8]| SamplerDescriptor([a, b, c, d]);
        let classify = |words, _| Some((descriptor(words).shape(group).flags.into(), 1));
        let follows = planned.follows.map(|image| self.maps[image as usize].clone());
        let own_length = planned.origin.table.and_then(|table| table.length).unwrap_or(SAMPLER_ENTRIES);
        let length = Some(follows.as_ref().map_or(own_length, |map| map.len() as u32));
        self.take(&planned.origin, Intake { classify, room: room.share(&planned.origin), length, follows }, scan);

        let mut read = shapes.images.iter().filter(|shape| planned.images.contains(&shape.group)).peekable();
        let holds_integers = |shape: &ImageShape| {
            ImageFormat::new(shape.format.into()).is_some_and(|it| it.seen_as() != NumberKind::Float)
        };
        let (is_compared, is_for_integers) = (planned.is_compared, read.peek().is_some() && read.all(holds_integers));
        for &Distinct { words, is_from_table, .. } in &self.distinct {
            let (descriptor, shape) = (descriptor(words), descriptor(words).shape(group));
            match shapes.samplers.last_mut() {
                Some(last) if (SamplerShape { count: 1, ..*last }) == shape => last.count += 1,
                _ => shapes.samplers.push(shape),
            }
            room.spare = room.spare.saturating_sub(is_from_table.into());
            self.samplers.push(Sampler { descriptor, is_compared, is_for_integers, is_from_table });
        }
        if scan.assumes && self.distinct.is_empty() {
            shapes.samplers.push(SamplerDescriptor::default().shape(group));
        }
    }

    /// Leaves a group's distinct descriptors in the order of their elements, and writes its map if it has one. Gives
    /// the part of the map that is for its table.
    fn take<R: FnMut(u64, &mut [u8]) -> bool>(
        &mut self,
        origin: &Origin,
        mut intake: Intake<impl Fn([u32; 8], bool) -> Option<(u64, u32)>>,
        scan: &mut Scan<'_, '_, R>,
    ) -> Range<usize> {
        self.distinct.clear();
        let start = scan.draw_words.len();
        for choice in &origin.choices {
            let words = gather(scan.slots, *choice);
            let arrival = self.admit(words, false, &mut intake);
            self.unbound += u32::from(arrival.is_none() && ImageDescriptor(words).dimension().is_some());
            scan.draw_words.extend(origin.is_picked().then_some(arrival.unwrap_or(UNBOUND)));
        }
        if !origin.is_picked() {
            return 0..0;
        }
        let (first_entry, mut length) = (scan.draw_words.len(), 0);
        if let Some(table) = &origin.table {
            let bound = intake.length;
            let mut entries = scan.reader.entries(table, scan.slots);
            for index in 0..bound.unwrap_or(MAX_ENTRIES).min(MAX_ENTRIES) {
                let is_past_the_end = bound.is_none_or(|bound| bound > MAX_ENTRIES) && index - length >= LONGEST_GAP;
                let Some(words) = (!is_past_the_end).then(|| entries.next()).flatten() else { break };
                let is_idle =
                    intake.follows.as_ref().is_some_and(|map| scan.draw_words[map.start + index as usize] == UNBOUND);
                let arrival = if is_idle { None } else { self.admit(words, true, &mut intake) };
                scan.draw_words.push(arrival.unwrap_or(UNBOUND));
                length = if arrival.is_some() { index + 1 } else { length };
            }
            scan.draw_words.truncate(first_entry + length as usize);
        }

        self.distinct.sort_unstable_by_key(|it| (it.class, it.arrival));
        self.elements.resize(self.elements.len().max(self.distinct.len()), 0);
        (0..).zip(&self.distinct).for_each(|(element, it)| self.elements[it.arrival as usize] = element);
        let map = &mut scan.draw_words[start..];
        map.iter_mut().filter(|word| **word != UNBOUND).for_each(|word| *word = self.elements[*word as usize]);
        let map_words = [start as u32, map.len() as u32];
        scan.draw_words[scan.next_map..][..2].copy_from_slice(&map_words);
        scan.next_map += 2;
        scan.draw_words.push(UNBOUND);
        first_entry..first_entry + length as usize
    }

    /// A descriptor's arrival, or [`UNBOUND`] if there is no room for it, or `None` if there is nothing to bind.
    fn admit(
        &mut self,
        words: [u32; 8],
        is_from_table: bool,
        intake: &mut Intake<impl Fn([u32; 8], bool) -> Option<(u64, u32)>>,
    ) -> Option<u32> {
        let (class, size) = (intake.classify)(words, is_from_table)?;
        if let Some(known) = self.distinct.iter().find(|it| it.words[0] == words[0] && it.words == words) {
            return Some(known.arrival);
        }
        if is_from_table {
            let Some(left) = intake.room.checked_sub(size) else {
                self.unbound += 1;
                return Some(UNBOUND);
            };
            intake.room = left;
        }
        let arrival = self.distinct.len() as u32;
        self.distinct.push(Distinct { words, class, arrival, is_from_table });
        Some(arrival)
    }
}

/// Whether a table's entry could be meant for a shader that uses it so. Others lie past the table's end.
fn suits(descriptor: ImageDescriptor, way: Way) -> bool {
    let format = ImageFormat::new(descriptor.format_number());
    let suits_its_use = match way {
        Way::Sampled => descriptor.samples() == 1,
        Way::Compared => {
            matches!(format, Some(ImageFormat::Plain(it)) if it.widths.len() == 1 && !it.kind.is_integer())
        }
        Way::Fetched => true,
        Way::Stored | Way::StoredByLevel => matches!(format, Some(ImageFormat::Plain(_) | ImageFormat::Srgb(_))),
    };
    suits_its_use && !descriptor.levels().is_empty()
}

/// The descriptors that the target leaves for a plan's tables.
struct Room {
    spare: u32,
    tables: u32,
}

impl Room {
    fn new<'a>(most: u32, origins: impl Iterator<Item = &'a Origin>) -> Self {
        origins.fold(Self { spare: most, tables: 0 }, |room, origin| Self {
            spare: room.spare.saturating_sub(origin.choices.len() as u32),
            tables: room.tables + u32::from(origin.table.is_some()),
        })
    }

    /// An even share of what is left, so that a table which is read too far starves no other.
    fn share(&mut self, origin: &Origin) -> u32 {
        let share = self.spare / self.tables.max(1);
        self.tables -= u32::from(origin.table.is_some());
        share
    }
}
