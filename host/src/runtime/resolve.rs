//! A draw's call: from a shader, its user data and guest memory to resources and a specialised module.
//!
//! When the plan and the module are resident, it allocates nothing, takes no shared lock and calls no plugin.

use std::sync::atomic::Ordering;
use std::time::Instant;

use hotshade_cache::Pin;

use super::counters::count;
use super::prepare::{Prepared, Purpose, Wants};
use super::shader::{Served, Variant, Version};
use super::workers::Priority;
use super::{Error, GuestMemory, Layout, Resolved, Runtime, Shader};
use crate::plan::{Inputs, Link, Plan};

/// What a draw or a dispatch brings to a shader.
#[derive(Clone, Copy, Debug)]
pub struct Draw<'a> {
    /// The user data registers, from the first. Missing ones are 0. Stages that were registered together have
    /// [`USER_DATA_WORDS`](super::USER_DATA_WORDS) each, in the order of their programs.
    pub user_data: &'a [u32],
    /// Where the module's resources go.
    pub layout: &'a Layout,
}

/// One call's arguments.
pub(super) struct Request<'a> {
    pub shader: &'a Shader,
    pub draw: &'a Draw<'a>,
    pub memory: &'a mut dyn GuestMemory,
    pub link: Link<'a>,
    pub assumes: bool,
}

impl Runtime {
    /// Finds a compute shader's resources for a dispatch, and the module that fits them. If an entry is missing, it waits for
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
        self.serve(Request { shader, draw, memory, link: Link::default(), assumes: false }, into)
    }

    /// The same, for a shader whose descriptors may not be in place yet. A descriptor that is null, or cannot be
    /// read, is taken for a plain raw buffer or image. The module is for inspection, or to have it ready.
    pub fn preview(
        &self,
        shader: &Shader,
        draw: &Draw<'_>,
        memory: &mut dyn GuestMemory,
        into: &mut Resolved,
    ) -> Result<(), Error> {
        self.serve(Request { shader, draw, memory, link: Link::default(), assumes: true }, into)
    }

    /// Counts a draw that reuses an earlier result. Returns `false` if a swap or an eviction wants the holder to let
    /// go of it and resolve again.
    pub fn touch(&self, resolved: &Resolved) -> bool {
        let (cache, Some((_, plan)), Some(module)) = (&self.shared.cache, resolved.plan, &resolved.module) else {
            return false;
        };
        resolved.generation == self.shared.plugins.generation() && cache.touch(plan) && cache.touch(module.handle())
    }

    /// A shader that is current, with its plan and its module resident, needs no more than this.
    #[inline(always)]
    pub(super) fn serve(&self, mut request: Request<'_>, into: &mut Resolved) -> Result<(), Error> {
        let (cache, version) = (&self.shared.cache, request.shader.0.version.load());
        let is_current = version.generation >= self.shared.plugins.generation();
        let Some(plan) = version.plan.filter(|_| is_current).and_then(|handle| cache.pin(handle)) else {
            return self.serve_slowly(request, &version, None, into);
        };
        request.evaluate(&version, &plan, into)?;
        let served = version.module(request.draw.layout, into.resources.shapes());
        let held = into.module.as_ref().map(Pin::handle);
        if !served.is_some_and(|served| held == Some(served.handle) && cache.touch(served.handle)) {
            into.module = served.and_then(|served| cache.pin(served.handle));
        }
        if into.module.is_none() {
            return self.serve_slowly(request, &version, Some(plan), into);
        }
        into.generation = version.generation;
        Ok(())
    }

    /// Follows a swap, and loads or builds what is missing. A `plan` that is given has been evaluated already.
    #[cold]
    fn serve_slowly(
        &self,
        mut request: Request<'_>,
        version: &Version,
        mut plan: Option<Pin>,
        into: &mut Resolved,
    ) -> Result<(), Error> {
        let is_current =
            version.generation >= self.shared.plugins.generation() || self.follow_swap(request.shader, version);
        // The pin keeps the plan from being evicted, and built again, while a worker makes the module.
        if plan.is_none() {
            into.clear();
            let may_serve = is_current || !version.variants.is_empty();
            plan = may_serve.then(|| self.shared.find(&version.keys.plan, Purpose::Use)).flatten();
            plan.iter().try_for_each(|plan| request.evaluate(version, plan, into))?;
        }
        into.module = plan.as_ref().and_then(|_| self.find_module(&request, version, into));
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

        let (start, generation) = (Instant::now(), self.shared.plugins.generation());
        let built = self.build(&mut request, into);
        // Each further try could cost another stall, and another thread.
        if let Err(error @ Error::Plugin { .. }) = &built {
            request.shader.refuse(generation, error);
        }
        self.shared.tally.count_stall(start);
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
            self.queue(Priority::Background, shader, |attempt, shader| {
                let old = shader.0.version.load_full();
                let modules = old.variants.iter().map(|it| (it.variant.clone(), Purpose::Ahead)).collect();
                let wants = Wants { plan: Some(Purpose::Ahead), spirv: None, modules };
                if old.generation >= attempt.set.generation {
                    Ok(())
                } else {
                    attempt.prepare(shader, &wants).map(drop)
                }
            });
        }
        false
    }

    /// The module for the shapes in `resolved`, if it is resident or on disk. The shader remembers where it is.
    fn find_module(&self, request: &Request<'_>, version: &Version, resolved: &Resolved) -> Option<Pin> {
        let (layout, shapes) = (request.draw.layout, resolved.resources.shapes());
        let served = version.module(layout, shapes);
        let key =
            served.map_or_else(|| self.shared.kinds.module(&version.keys, &layout.with_shapes(shapes)), |it| it.key);
        let module = self.shared.find(&key, Purpose::Use)?;
        let (plan, handle) = (resolved.plan.map(|(_, handle)| handle), module.handle());
        if version.plan != plan || served.is_none_or(|it| it.handle != handle) {
            let variant = Variant { layout: layout.clone(), shapes: shapes.clone() };
            request.shader.publish(&Version {
                plan,
                variants: vec![Served { variant, key, handle }],
                ..version.clone()
            });
        }
        Some(module)
    }

    /// Has a worker get the plan, and then the module. A swap in between may change the plan, and so the shapes.
    #[cold]
    fn build(&self, request: &mut Request<'_>, into: &mut Resolved) -> Result<(), Error> {
        // What one round built stays pinned through the next.
        let mut _pinned: Prepared;
        loop {
            let variant = into
                .plan
                .map(|_| Variant { layout: request.draw.layout.clone(), shapes: into.resources.shapes().clone() });
            let wants = Wants {
                plan: Some(if variant.is_some() { Purpose::Ahead } else { Purpose::Use }),
                spirv: None,
                modules: variant.iter().map(|variant| (variant.clone(), Purpose::Use)).collect(),
            };
            let shader = request.shader.clone();
            let mut prepared = self.run(move |attempt| attempt.prepare(&shader, &wants))?;
            let version = &prepared.version;
            if let Some(plan) =
                prepared.plan.as_ref().filter(|_| into.plan.is_none_or(|(key, _)| key != version.keys.plan))
            {
                request.evaluate(version, plan, into)?;
            }
            let fits = variant.is_some_and(|variant| variant.shapes == *into.resources.shapes());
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
    #[inline(always)]
    fn evaluate(&mut self, version: &Version, entry: &Pin, into: &mut Resolved) -> Result<(), Error> {
        let Some(plan) = entry.object::<Plan>() else {
            into.clear();
            return Err(Error::Internal("a plan entry holds no plan".into()));
        };
        let (user_data, program_addresses) = (self.draw.user_data, self.shader.addresses());
        let inputs = Inputs { user_data, program_addresses, link: self.link, assumes: self.assumes };
        plan.resolve(&inputs, |address, bytes| self.memory.read(address, bytes), &mut into.resources);
        into.plan = Some((version.keys.plan, entry.handle()));
        Ok(())
    }
}
