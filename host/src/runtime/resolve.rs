//! A draw's call: from a shader, its user data and guest memory to resources and a specialised module.
//!
//! When the plan and the module are resident, it allocates nothing, takes no shared lock and calls no plugin.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Instant;

use hotshade_cache::{Handle, Key, Pin};
use hotshade_plugin_api::compile::BufferShape;

use super::counters::count;
use super::prepare::{Prepared, Purpose, Wants};
use super::shader::{Variant, Version};
use super::workers::Priority;
use super::{Buffer, Error, GuestMemory, Layout, Module, Runtime, Shader};
use crate::compile::modules;
use crate::plan::{Inputs, Plan, Resources};

/// What a draw or a dispatch brings to a shader.
#[derive(Clone, Copy, Debug)]
pub struct Draw<'a> {
    /// The user data registers, from the first. Missing ones are 0.
    pub user_data: &'a [u32],
    /// Where the module's resources go.
    pub layout: &'a Layout,
}

/// What [`Runtime::resolve`] found. Keep one for each thread and pass it again, so that its memory is reused.
///
/// It pins its module, which therefore cannot be evicted until the next use or [`release`](Self::release).
#[derive(Default)]
pub struct Resolved {
    resources: Resources,
    /// Those of the resources, unless some were assumed.
    shapes: Vec<BufferShape>,
    /// The plan that gave the resources.
    plan: Option<(Key, Handle)>,
    module: Option<Pin>,
    /// Of the plugins that made the module.
    generation: u64,
}

impl Resolved {
    /// One module for each stage. There are none after an error.
    pub fn modules(&self) -> impl Iterator<Item = Module<'_>> {
        modules::decode(self.module.as_ref().map_or(&[], Pin::words))
    }

    /// The guest buffers to bind, in the order of their array, each with how the shader uses it.
    pub fn buffers(&self) -> &[Buffer] {
        self.resources.buffers()
    }

    /// The words for the push range, as many as fit, and for the `draw-words` binding.
    pub fn draw_words(&self) -> &[u32] {
        self.resources.draw_words()
    }

    /// The guest memory that was read. This result is stale once any of it changes.
    pub fn reads(&self) -> &[Range<u64>] {
        self.resources.reads()
    }

    /// The reads that the callback refused, which leave the buffers behind them empty. This need not be a fault,
    /// since the plan also reads for paths that the shader will not take.
    pub fn failed_reads(&self) -> &[Range<u64>] {
        self.resources.failed_reads()
    }

    /// Lets go of the module.
    pub fn release(&mut self) {
        (self.plan, self.module) = (None, None);
    }
}

/// One call's arguments.
struct Request<'a> {
    shader: &'a Shader,
    draw: &'a Draw<'a>,
    memory: &'a mut dyn GuestMemory,
    assumes_raw: bool,
}

impl Runtime {
    /// Finds a shader's resources for a draw, and the module that fits them. If an entry is missing, it waits for
    /// the build, which goes ahead of all background work.
    ///
    /// After a swap, a module that the shader already has serves until its successor is ready.
    pub fn resolve(
        &self,
        shader: &Shader,
        draw: &Draw<'_>,
        memory: &mut dyn GuestMemory,
        into: &mut Resolved,
    ) -> Result<(), Error> {
        self.serve(Request { shader, draw, memory, assumes_raw: false }, into)
    }

    /// The same, for a shader whose descriptors may not be in place yet. A descriptor that is null, or cannot be
    /// read, is taken for a plain raw buffer. The module is for inspection, or to have it ready.
    pub fn preview(
        &self,
        shader: &Shader,
        draw: &Draw<'_>,
        memory: &mut dyn GuestMemory,
        into: &mut Resolved,
    ) -> Result<(), Error> {
        self.serve(Request { shader, draw, memory, assumes_raw: true }, into)
    }

    /// Counts a draw that reuses an earlier result. Returns `false` if a swap or an eviction wants the holder to let
    /// go of it and resolve again.
    pub fn touch(&self, resolved: &Resolved) -> bool {
        let (cache, Some((_, plan)), Some(module)) = (&self.shared.cache, resolved.plan, &resolved.module) else {
            return false;
        };
        resolved.generation == self.shared.plugins.generation() && cache.touch(plan) && cache.touch(module.handle())
    }

    fn serve(&self, mut request: Request<'_>, into: &mut Resolved) -> Result<(), Error> {
        into.release();
        let version = request.shader.0.version.load();
        let is_current =
            version.generation >= self.shared.plugins.generation() || self.follow_swap(request.shader, &version);
        let may_serve = is_current || !version.variants.is_empty();
        // The pin keeps the plan from being evicted, and built again, while a worker makes the module.
        let plan = may_serve.then(|| self.shared.find(&version.keys.plan, Purpose::Use)).flatten();
        if let Some(plan) = &plan {
            request.evaluate(&version, plan, into)?;
            into.module = self.find_module(&request, &version, into);
        }
        if into.module.is_some() {
            into.generation = version.generation;
            if !is_current {
                count(&self.shared.tally.stale_draws);
            }
            return Ok(());
        }
        if let Some(error) = version.refusal.as_ref().filter(|_| is_current) {
            return Err(error.clone());
        }
        drop(version);

        let (start, generation) = (Instant::now(), self.shared.plugins.generation());
        let built = self.build(&mut request, into);
        // Each further try could cost another stall, and another thread.
        if let Err(error @ Error::Plugin { .. }) = &built {
            request.shader.refuse(generation, error);
        }
        count(&self.shared.tally.stalls);
        self.shared.tally.stall_us.fetch_add(start.elapsed().as_micros() as u64, Ordering::Relaxed);
        built
    }

    /// Deals with a new set of plugins, and says whether the shader's version is still the one that they would make.
    #[cold]
    fn follow_swap(&self, shader: &Shader, version: &Version) -> bool {
        let set = self.shared.plugins.current();
        if set.chain == version.chain && version.refusal.is_none() {
            shader.publish(&Version { generation: set.generation, ..version.clone() });
            return true;
        }
        if !version.variants.is_empty()
            && shader.0.successor.fetch_max(set.generation, Ordering::Relaxed) < set.generation
        {
            self.queue(Priority::Background, shader, |worker, shader| {
                let old = shader.0.version.load_full();
                let modules = old.variants.iter().map(|(variant, _)| (variant.clone(), Purpose::Ahead)).collect();
                let wants = Wants { plan: Some(Purpose::Ahead), spirv: None, modules };
                if old.generation >= worker.set.generation { Ok(()) } else { worker.prepare(shader, &wants).map(drop) }
            });
        }
        false
    }

    /// The module for the shapes in `resolved`, if it is resident or on disk.
    fn find_module(&self, request: &Request<'_>, version: &Version, resolved: &Resolved) -> Option<Pin> {
        let (layout, shapes) = (request.draw.layout, &resolved.shapes);
        if let Some(key) = version.module(layout, shapes) {
            return self.shared.find(key, Purpose::Use);
        }
        let key = self.shared.kinds.module(&version.keys, &layout.with_shapes(shapes));
        let module = self.shared.find(&key, Purpose::Use)?;
        let variant = Variant { layout: layout.clone(), shapes: shapes.clone() };
        request.shader.publish(&Version { variants: vec![(variant, key)], ..version.clone() });
        Some(module)
    }

    /// Has a worker get the plan, and then the module. A swap in between may change the plan, and so the shapes.
    #[cold]
    fn build(&self, request: &mut Request<'_>, into: &mut Resolved) -> Result<(), Error> {
        // What one round built stays pinned through the next.
        let mut _pinned: Prepared;
        loop {
            let variant =
                into.plan.map(|_| Variant { layout: request.draw.layout.clone(), shapes: into.shapes.clone() });
            let wants = Wants {
                plan: Some(if variant.is_some() { Purpose::Ahead } else { Purpose::Use }),
                spirv: None,
                modules: variant.iter().map(|variant| (variant.clone(), Purpose::Use)).collect(),
            };
            let shader = request.shader.clone();
            let mut prepared = self.run(move |worker| worker.prepare(&shader, &wants))?;
            let version = &prepared.version;
            if let Some(plan) =
                prepared.plan.as_ref().filter(|_| into.plan.is_none_or(|(key, _)| key != version.keys.plan))
            {
                request.evaluate(version, plan, into)?;
            }
            let fits = variant.is_some_and(|variant| variant.shapes == into.shapes);
            into.generation = version.generation;
            into.module = prepared.modules.pop().filter(|_| fits).or_else(|| self.find_module(request, version, into));
            if into.module.is_some() {
                return Ok(());
            }
            _pinned = prepared;
        }
    }
}

impl Request<'_> {
    fn evaluate(&mut self, version: &Version, entry: &Pin, into: &mut Resolved) -> Result<(), Error> {
        let plan = entry.object::<Plan>().ok_or_else(|| Error::Internal("a plan entry holds no plan".into()))?;
        let inputs = Inputs { user_data: &[self.draw.user_data], program_addresses: self.shader.addresses() };
        plan.resolve(&inputs, |address, bytes| self.memory.read(address, bytes), &mut into.resources);
        into.plan = Some((version.keys.plan, entry.handle()));
        into.shapes.clear();
        into.shapes.extend_from_slice(into.resources.shapes());
        if self.assumes_raw {
            let buffers = into.shapes.iter_mut().zip(into.resources.buffers());
            for (shape, _) in buffers.filter(|(_, buffer)| matches!(buffer.descriptor.0, [0, 0, 0, _] | [.., 0])) {
                *shape = BufferShape::RAW;
            }
        }
        Ok(())
    }
}
