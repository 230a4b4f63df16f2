//! The executor's pipelines. It asks the store as an emulator would, and keeps the answers in a table of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, Handle};
use hotshade_cache::Key;

use super::Error;
use super::device::Device;
use crate::job::MAX_TARGETS;
use crate::pipeline::{self, ColorAttachment, Description, Graphics, Program, Store};
use crate::runtime::{self, Layout, Resolved, Runtime, Shader};

/// Past this many, the table is emptied and fills again from the store.
const MAX_PIPELINES: usize = 4096;
/// How long the end waits for a driver that is compiling.
pub const SHUTDOWN_LIMIT: Duration = Duration::from_secs(60);

/// One stage of a pipeline, which has one module. Its bindings all lie in the set that has its position.
pub struct StageCode<'a> {
    pub shader: &'a Shader,
    pub layout: &'a Layout,
    pub resolved: &'a Resolved,
}

/// All the fixed-function state that differs between draws. The viewport is dynamic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GraphicsState {
    /// The format of each colour target, and the components that are written. Those after the last are `UNDEFINED`.
    pub targets: [(vk::Format, u8); MAX_TARGETS],
    /// `UNDEFINED` if there is no depth test.
    pub depth: vk::Format,
}

/// The shaders count too, since the store must hear of each to prewarm it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PipelineKey {
    stages: [Option<([u8; 32], Key)>; 2],
    graphics: Option<GraphicsState>,
}

pub struct Pipelines {
    device: Arc<Device>,
    settings: pipeline::Settings,
    /// In the cache of the runtime that was last used.
    store: Option<Store>,
    made: HashMap<PipelineKey, Arc<Pipeline>>,
    /// What the driver compiled for earlier stores.
    earlier_builds: u64,
}

pub struct Pipeline {
    device: Arc<Device>,
    stored: pipeline::Pipeline,
    pub raw: vk::Pipeline,
    pub point: vk::PipelineBindPoint,
    pub layout: vk::PipelineLayout,
    /// One of each for each stage.
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    pub push: Vec<vk::PushConstantRange>,
}

impl Pipelines {
    pub fn new(device: &Arc<Device>, settings: &pipeline::Settings) -> Self {
        Self {
            device: device.clone(),
            settings: settings.clone(),
            store: None,
            made: HashMap::new(),
            earlier_builds: 0,
        }
    }

    pub fn store(&mut self, runtime: &Runtime) -> Result<&Store, runtime::Error> {
        if let Some(earlier) = self.store.take_if(|store| !store.serves(runtime)) {
            earlier.shutdown(SHUTDOWN_LIMIT);
            self.earlier_builds += earlier.counters().driver_builds;
            self.made.clear();
        }
        let store = self.store.take().map_or_else(|| self.device.open_store(runtime, &self.settings), Ok)?;
        Ok(self.store.insert(store))
    }

    pub fn counters(&self) -> pipeline::Counters {
        let mut counters = self.store.as_ref().map(Store::counters).unwrap_or_default();
        counters.driver_builds += self.earlier_builds;
        counters
    }

    /// The pipeline of a compute stage; or with `graphics`, of a vertex and a pixel stage.
    pub fn get(
        &mut self,
        runtime: &Runtime,
        stages: &[StageCode<'_>],
        graphics: Option<GraphicsState>,
    ) -> Result<Arc<Pipeline>, Error> {
        let identify = |stage: &StageCode<'_>| Some((stage.resolved.modules().next()?.hash(), stage.shader.identity()));
        let key = PipelineKey { stages: [0, 1].map(|index| stages.get(index).and_then(identify)), graphics };
        if self.store.as_ref().is_some_and(|store| store.serves(runtime))
            && let Some(pipeline) = self.made.get(&key)
        {
            return Ok(pipeline.clone());
        }
        if self.made.len() == MAX_PIPELINES {
            self.made.clear();
        }
        let sets = vec![Default::default(); stages.len()];
        let description = Description { sets, graphics: graphics.map(describe), ..Description::default() };
        let programs: Vec<_> = stages
            .iter()
            .map(|&StageCode { shader, layout, resolved }| Program::Resolved { shader, layout, resolved })
            .collect();
        let stored = self.store(runtime)?.get(&description, &programs)?;

        let (point, flags) = match graphics {
            Some(_) => {
                (vk::PipelineBindPoint::GRAPHICS, &[vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT][..])
            }
            None => (vk::PipelineBindPoint::COMPUTE, &[vk::ShaderStageFlags::COMPUTE][..]),
        };
        let push = stages.iter().zip(flags).map(|(stage, &stage_flags)| {
            let range = stage.layout.push_range();
            vk::PushConstantRange { stage_flags, offset: range.start, size: range.end - range.start }
        });
        let pipeline = Pipeline {
            device: self.device.clone(),
            raw: vk::Pipeline::from_raw(stored.handle()),
            point,
            layout: vk::PipelineLayout::from_raw(stored.layout()),
            set_layouts: stored.set_layouts().map(vk::DescriptorSetLayout::from_raw).collect(),
            push: push.collect(),
            stored,
        };
        Ok(self.made.entry(key).or_insert(Arc::new(pipeline)).clone())
    }
}

/// There is no vertex input, since the guest's shader fetches its own.
fn describe(state: GraphicsState) -> Graphics {
    let targets = state.targets.iter().take_while(|(format, _)| *format != vk::Format::UNDEFINED);
    let attachment = |&(format, mask): &(vk::Format, u8)| ColorAttachment {
        format: format.as_raw(),
        write_mask: mask.into(),
        blend: None,
        ..Default::default()
    };
    let mut graphics = Graphics { colors: targets.map(attachment).collect(), ..Graphics::default() };
    if state.depth != vk::Format::UNDEFINED {
        let depth = &mut graphics.depth_stencil;
        (depth.depth_format, depth.depth_write) = (state.depth.as_raw(), true);
        depth.depth_test = Some(vk::CompareOp::LESS.as_raw());
    }
    graphics
}

impl Drop for Pipelines {
    fn drop(&mut self) {
        self.store.iter().for_each(|store| _ = store.shutdown(SHUTDOWN_LIMIT));
    }
}

impl Drop for Pipeline {
    /// Work that never finished may still use it, and waiting could hang.
    fn drop(&mut self) {
        if self.device.is_working() {
            std::mem::forget(self.stored.clone());
        }
    }
}
