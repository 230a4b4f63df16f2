//! Prewarms a cache with no title running, on a device that is made like the one that will use it.

use hotshade_plugin_api::compile::Feature;

use super::adapter::Adapter;
use super::device::Device;
use super::instance::Instance;
use super::pipeline::SHUTDOWN_LIMIT;
use super::{DeviceInfo, Error, Settings};
use crate::pipeline::history::History;
use crate::pipeline::{self, Counters, Prewarm, Scope, Store};
use crate::runtime::Runtime;

/// A device that is busy with nothing but a prewarm. Dropping it cancels that.
pub struct Warmer {
    store: Store,
    prewarm: Prewarm,
    device: std::sync::Arc<Device>,
}

impl Warmer {
    /// Starts to make and store every pipeline that the cache's history names, and then to build the other shaders
    /// whose sources it holds. The prewarm's progress counts both.
    ///
    /// A driver's binaries depend on the features that are enabled. So where an emulator has run on this GPU, or has
    /// used only its own compiler, the device gets the features of that emulator's.
    pub fn start(runtime: &Runtime, settings: &Settings) -> Result<Self, Error> {
        let instance = Instance::new(settings.validate)?;
        let adapter = Adapter::choose(&instance, settings.device.as_deref())?;
        let machines = History::of_cache(runtime.cache()).machines;
        let model = machines.iter().find(|it| it.gpu == adapter.gpu);
        let model = model.or(machines.first().filter(|it| it.target.is_empty())).filter(|it| !it.is_ours);
        let (target, device) = match model {
            Some(machine) => {
                let unlike = |cause| Error::Unsupported(format!("cannot open a device like the emulator's: {cause}"));
                (machine.target(), Device::like(instance, adapter, &machine.profile).map_err(unlike)?)
            }
            None => {
                let floats = machines.iter().find_map(|it| it.target()).map_or(0, |it| it.get(Feature::EXACT_FLOATS));
                (Some(adapter.info.target.clone().with(Feature::EXACT_FLOATS, floats)), Device::on(instance, adapter)?)
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let settings = pipeline::Settings { prewarm_threads: cores, live_pipelines: 1, ..settings.pipelines.clone() };
        let store = device.open_store(runtime, &settings)?;
        Ok(Self { prewarm: store.start_prewarm(target.as_ref(), Scope::Everything)?, store, device })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &DeviceInfo {
        &self.device.adapter.info
    }

    /// The prewarm.
    pub fn prewarm(&self) -> &Prewarm {
        &self.prewarm
    }

    /// What the driver has done so far.
    pub fn counters(&self) -> Counters {
        self.store.counters()
    }

    /// How many warnings and errors the Vulkan validation layer has given, if it is on.
    pub fn validation_messages(&self) -> u64 {
        self.device.instance.messages().load(std::sync::atomic::Ordering::Relaxed)
    }
}

impl Drop for Warmer {
    fn drop(&mut self) {
        self.store.shutdown(SHUTDOWN_LIMIT);
    }
}
