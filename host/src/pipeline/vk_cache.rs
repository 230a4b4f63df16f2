//! Stores a pipeline as the data of a `VkPipelineCache` that holds nothing else, so that it is an entry by itself.
#![allow(unsafe_code)]

use ash::vk;

use super::create::Order;
use super::driver::{Driver, failed};
use crate::runtime::Error;

const HEADER_BYTES: usize = 32;
const MAX_BYTES: usize = 256 << 20;

pub enum Outcome {
    Restored,
    /// With the cache's data, which is empty if the driver keeps nothing in it.
    Compiled(Result<Vec<u8>, String>),
}

/// Whether data begins with this device's header. Drivers must check that themselves, and some have crashed instead.
fn is_for(driver: &Driver, data: &[u8]) -> bool {
    let ids = [1, driver.properties.vendor_id, driver.properties.device_id].map(u32::to_le_bytes);
    data.get(4..HEADER_BYTES) == Some(&[ids.as_flattened(), &driver.properties.pipeline_cache_uuid].concat())
}

pub fn make(driver: &Driver, order: &Order<'_>, stored: Option<&[u8]>) -> Result<(vk::Pipeline, Outcome), Error> {
    let stored = stored.filter(|data| is_for(driver, data));
    let mut info = vk::PipelineCacheCreateInfo::default();
    if let Some(data) = stored {
        info = info.initial_data(data);
    }
    // SAFETY: the data is what this driver gave, going by its header and our checksum.
    let cache = unsafe { driver.raw.create_pipeline_cache(&info, None) }.map_err(failed("vkCreatePipelineCache"))?;

    let (mut whole, mut stages) = (vk::PipelineCreationFeedback::default(), vec![Default::default(); order.stages]);
    let mut feedback = vk::PipelineCreationFeedbackCreateInfo::default()
        .pipeline_creation_feedback(&mut whole)
        .pipeline_stage_creation_feedbacks(&mut stages);
    let extra = if driver.gives_feedback { (&raw mut feedback).cast() } else { std::ptr::null_mut() };
    // SAFETY: the cache is ours, and the device knows the structure if it is passed.
    let made = unsafe { order.create_with(cache, extra) }.map(|pipeline| {
        use vk::PipelineCreationFeedbackFlags as Flags;
        if stored.is_some() && whole.flags.contains(Flags::VALID | Flags::APPLICATION_PIPELINE_CACHE_HIT) {
            return (pipeline, Outcome::Restored);
        }
        let data = read(driver, cache);
        // With no word from the driver, a cache that has not changed held the pipeline.
        let is_restored = !whole.flags.contains(Flags::VALID) && stored.is_some() && data.as_deref().ok() == stored;
        (pipeline, if is_restored { Outcome::Restored } else { Outcome::Compiled(data) })
    });
    // SAFETY: no call that uses the cache is running.
    unsafe { driver.raw.destroy_pipeline_cache(cache, None) };
    made
}

fn read(driver: &Driver, cache: vk::PipelineCache) -> Result<Vec<u8>, String> {
    let get = |size: &mut usize, data: *mut u8| {
        // SAFETY: `data` is null, or as long as `size` says.
        let result =
            unsafe { (driver.raw.fp_v1_0().get_pipeline_cache_data)(driver.raw.handle(), cache, size, data.cast()) };
        result.result().map_err(|result| format!("vkGetPipelineCacheData returned {result:?}"))
    };
    let mut size = 0;
    get(&mut size, std::ptr::null_mut())?;
    if size > MAX_BYTES {
        return Err(format!("its VkPipelineCache has {size} bytes"));
    }
    let mut data = vec![0; size];
    get(&mut size, data.as_mut_ptr())?;
    data.truncate(size);
    // Mesa's header is followed by a count.
    if data.iter().skip(HEADER_BYTES).all(|&byte| byte == 0) {
        return Ok(Vec::new());
    }
    if is_for(driver, &data) { Ok(data) } else { Err("its VkPipelineCache has another device's header".into()) }
}
