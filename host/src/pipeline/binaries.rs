//! Captures and restores pipelines through `VK_KHR_pipeline_binary`. An error here is a reason to fall back.
//!
//! An entry is a series of records: a key's size and 32 bytes, the size of some data, and that data, padded to 8. The
//! first has the driver's key for the pipeline, and a hash of the device's features. Each of the others is a binary,
//! or names the [part](super::parts) that holds one.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use super::create::Order;
use super::driver::Driver;
use super::guard::{DriverKey, call_saving_registers, checked_key};
use super::khr;
use super::parts::{PartId, Parts};

const MAX_BINARIES: u32 = 64;
const MAX_BINARY_BYTES: usize = 256 << 20;
/// Of a pipeline's several binaries, one this large is stored as a part.
const MIN_SHARED_BYTES: usize = 16 << 10;
const MAX_SHARED: usize = 8;
/// Set in the size of a record whose data is a part's key.
const IS_PART: u32 = 1 << 31;
const MALFORMED: &str = "the entry is malformed";

pub struct Binaries {
    driver: Arc<Driver>,
    device: vk::Device,
    features: [u8; 16],
    create: khr::CreatePipelineBinaries,
    destroy: khr::DestroyPipelineBinary,
    get_key: khr::GetPipelineKey,
    get_data: khr::GetPipelineBinaryData,
    release: khr::ReleaseCapturedPipelineData,
    /// The latest parts as binary objects, so that the driver is not given each again for every pipeline.
    shared: Mutex<Vec<(PartId, DriverKey, Arc<Handles>)>>,
}

struct Record<'a> {
    key: DriverKey,
    data: &'a [u8],
    is_part: bool,
}

/// Binary objects, which are destroyed with it.
struct Handles {
    driver: Arc<Driver>,
    destroy: khr::DestroyPipelineBinary,
    raw: Vec<khr::PipelineBinary>,
}

impl Drop for Handles {
    fn drop(&mut self) {
        for &handle in self.raw.iter().filter(|&&handle| handle != 0) {
            // SAFETY: the driver made the handle, and a pipeline does not need its binaries once it has been made.
            unsafe { (self.destroy)(self.driver.raw.handle(), handle, null()) };
        }
    }
}

fn succeeded(call: &str, result: vk::Result) -> Result<(), String> {
    result.result().map_err(|result| format!("{call} returned {result:?}"))
}

impl Binaries {
    pub fn load(driver: &Arc<Driver>) -> Result<Self, String> {
        let find = |name: &CStr| driver.function(name).ok_or_else(|| format!("it lacks {}", name.to_string_lossy()));
        type Found = unsafe extern "system" fn();
        // SAFETY: each function is given the type that Vulkan declares for its name.
        unsafe {
            use std::mem::transmute;
            Ok(Self {
                driver: driver.clone(),
                shared: Mutex::default(),
                device: driver.raw.handle(),
                features: driver.profile.hash_of_features(),
                create: transmute::<Found, khr::CreatePipelineBinaries>(find(c"vkCreatePipelineBinariesKHR")?),
                destroy: transmute::<Found, khr::DestroyPipelineBinary>(find(c"vkDestroyPipelineBinaryKHR")?),
                get_key: transmute::<Found, khr::GetPipelineKey>(find(c"vkGetPipelineKeyKHR")?),
                get_data: transmute::<Found, khr::GetPipelineBinaryData>(find(c"vkGetPipelineBinaryDataKHR")?),
                release: transmute::<Found, khr::ReleaseCapturedPipelineData>(find(
                    c"vkReleaseCapturedPipelineDataKHR",
                )?),
            })
        }
    }

    /// The driver's key for a pipeline, or its global key.
    pub fn key(&self, order: Option<&Order<'_>>) -> Result<DriverKey, String> {
        let info =
            order.map(|order| khr::PipelineCreateInfo { p_next: order.as_ptr(), ..khr::PipelineCreateInfo::new() });
        let info = info.as_ref().map_or(null(), std::ptr::from_ref);
        // SAFETY: the info is null or leads to a valid one, and the key has room.
        checked_key(|key| unsafe { call_saving_registers(self.get_key, self.device, info, key) })
            .map_err(|fault| format!("vkGetPipelineKeyKHR misbehaved: {fault}"))
    }

    /// Whether an entry comes from a device with these features. Our own key then covers all that the driver's does.
    pub fn has_features_of(&self, mut entry: &[u8]) -> bool {
        next_record(&mut entry).is_some_and(|first| first.data == self.features)
    }

    /// Makes a pipeline from an entry, with no compile. If a `key` is given, the entry must have it.
    pub fn restore(
        &self,
        order: &Order<'_>,
        key: Option<DriverKey>,
        mut entry: &[u8],
        parts: &Parts,
    ) -> Result<vk::Pipeline, String> {
        let first = next_record(&mut entry).ok_or(MALFORMED)?;
        if key.is_some_and(|key| key != first.key) {
            return Err("its key for the pipeline has changed with the device's features".into());
        }
        let mut records = Vec::new();
        while !entry.is_empty() || records.is_empty() {
            let record = next_record(&mut entry).filter(|_| records.len() < MAX_BINARIES as usize);
            records.push(record.ok_or(MALFORMED)?);
        }
        let shared = records.iter().filter(|it| it.is_part).map(|record| self.shared(record, parts));
        let shared = shared.collect::<Result<Vec<_>, _>>()?;
        let own: Vec<_> = records.iter().filter(|it| !it.is_part).map(|it| (it.key, it.data)).collect();
        let own = (!own.is_empty()).then(|| self.handles_from(&own)).transpose()?;

        let (mut of_shared, mut of_own) = (shared.iter().flat_map(|it| &it.raw), own.iter().flat_map(|it| &it.raw));
        let next = |record: &Record<'_>| if record.is_part { of_shared.next() } else { of_own.next() };
        let handles: Vec<_> = records.iter().filter_map(next).copied().collect();
        let mut info = khr::PipelineBinaryInfo::new(handles.len() as u32, handles.as_ptr());
        // SAFETY: the binaries are all of those that this create info gave, in their order.
        unsafe { order.create_with(vk::PipelineCache::null(), (&raw mut info).cast()) }.map_err(|it| it.to_string())
    }

    fn shared(&self, record: &Record<'_>, parts: &Parts) -> Result<Arc<Handles>, String> {
        let id: PartId = *record.data.as_array().ok_or(MALFORMED)?;
        parts.keep(id);
        if let Some((.., handles)) = self.shared.lock().iter().find(|it| (it.0, it.1) == (id, record.key)) {
            return Ok(handles.clone());
        }
        let handles = Arc::new(self.handles_from(&[(record.key, parts.load(id)?.bytes())])?);
        let mut shared = self.shared.lock();
        shared.insert(0, (id, record.key, handles.clone()));
        shared.truncate(MAX_SHARED);
        Ok(handles)
    }

    /// Lets go of what it keeps on the device.
    pub fn close(&self) {
        self.shared.lock().clear();
    }

    /// Compiles a pipeline whose binaries must then be [captured](Self::capture).
    pub fn compile(&self, order: &Order<'_>) -> Result<vk::Pipeline, String> {
        let flags = u64::from(order.flags) | khr::PIPELINE_CREATE_2_CAPTURE_DATA_BIT;
        let mut info =
            vk::PipelineCreateFlags2CreateInfoKHR::default().flags(vk::PipelineCreateFlags2KHR::from_raw(flags));
        // SAFETY: the extension brings this structure with it.
        unsafe { order.create_with(vk::PipelineCache::null(), (&raw mut info).cast()) }.map_err(|it| it.to_string())
    }

    /// The entry for a pipeline that has just been [compiled](Self::compile), and that nobody else has yet.
    pub fn capture(&self, pipeline: vk::Pipeline, key: DriverKey, parts: &Parts) -> Result<Vec<u8>, String> {
        let entry = self.read(pipeline, key, parts);
        // SAFETY: the pipeline was made to be captured, and this is its only release. A failure only costs memory.
        let _ = unsafe { (self.release)(self.device, &khr::ReleaseCapturedPipelineDataInfo::new(pipeline), null()) };
        entry
    }

    fn read(&self, pipeline: vk::Pipeline, key: DriverKey, parts: &Parts) -> Result<Vec<u8>, String> {
        let info = khr::PipelineBinaryCreateInfo::new(null(), pipeline, null());
        let mut counted = khr::PipelineBinaryHandlesInfo::new(0, null_mut());
        // SAFETY: with no array, the driver only counts.
        succeeded("vkCreatePipelineBinariesKHR", unsafe { (self.create)(self.device, &info, null(), &mut counted) })?;
        let mut entry = Vec::new();
        put_record(&mut entry, &Record { key, data: &self.features, is_part: false });
        let handles = self.handles(&info, counted.pipeline_binary_count)?;
        for &handle in &handles.raw {
            let (info, mut size) = (khr::PipelineBinaryDataInfo::new(handle), 0);
            let misbehaved = |fault| format!("vkGetPipelineBinaryDataKHR misbehaved: {fault}");
            let mut sized = vk::Result::SUCCESS;
            // The key need not be filled in until the data is.
            let _ = checked_key(|key| {
                // SAFETY: with no buffer, the driver only gives the size.
                sized = unsafe { (self.get_data)(self.device, &info, key, &mut size, null_mut()) };
                sized
            });
            succeeded("vkGetPipelineBinaryDataKHR", sized)?;
            if !(1..=MAX_BINARY_BYTES).contains(&size) {
                return Err(misbehaved(format!("its binary has {size} bytes")));
            }
            let mut data = vec![0u8; size];
            // SAFETY: the buffer is as long as `size` says.
            let ask = |key| unsafe { (self.get_data)(self.device, &info, key, &mut size, data.as_mut_ptr().cast()) };
            let key = checked_key(ask).map_err(misbehaved)?;
            let data = data.get(..size).filter(|data| !data.is_empty());
            let data = data.ok_or_else(|| misbehaved("its binary's size changed".into()))?;
            let id = (handles.raw.len() > 1 && data.len() >= MIN_SHARED_BYTES).then(|| parts.store(data));
            put_record(&mut entry, &Record { key, data: id.as_ref().map_or(data, |id| id), is_part: id.is_some() });
        }
        Ok(entry)
    }

    fn handles_from(&self, binaries: &[(DriverKey, &[u8])]) -> Result<Handles, String> {
        let describe = |(key, bytes): &(DriverKey, &[u8])| {
            let data = khr::PipelineBinaryData { data_size: bytes.len(), p_data: bytes.as_ptr().cast() };
            (khr::PipelineBinaryKey::new(key.size, key.bytes), data)
        };
        let (keys, data): (Vec<_>, Vec<_>) = binaries.iter().map(describe).unzip();
        let stored = khr::PipelineBinaryKeysAndData {
            binary_count: keys.len() as u32,
            p_pipeline_binary_keys: keys.as_ptr(),
            p_pipeline_binary_data: data.as_ptr(),
        };
        self.handles(&khr::PipelineBinaryCreateInfo::new(&stored, vk::Pipeline::null(), null()), stored.binary_count)
    }

    fn handles(&self, info: &khr::PipelineBinaryCreateInfo, count: u32) -> Result<Handles, String> {
        if !(1..=MAX_BINARIES).contains(&count) {
            return Err(format!("a pipeline has {count} binaries"));
        }
        let mut handles = Handles { driver: self.driver.clone(), destroy: self.destroy, raw: vec![0; count as usize] };
        let mut filled = khr::PipelineBinaryHandlesInfo::new(count, handles.raw.as_mut_ptr());
        // SAFETY: the array is as long as its count says, and what `info` points to outlives the call.
        succeeded("vkCreatePipelineBinariesKHR", unsafe { (self.create)(self.device, info, null(), &mut filled) })?;
        if filled.pipeline_binary_count != count || handles.raw.contains(&0) {
            return Err("vkCreatePipelineBinariesKHR left binaries out".into());
        }
        Ok(handles)
    }
}

fn put_record(entry: &mut Vec<u8>, Record { key, data, is_part }: &Record<'_>) {
    let size = data.len() as u32 | if *is_part { IS_PART } else { 0 };
    for field in [&key.size.to_le_bytes()[..], &key.bytes, &size.to_le_bytes(), data] {
        entry.extend_from_slice(field);
    }
    entry.resize(entry.len().next_multiple_of(8), 0);
}

fn next_record<'a>(entry: &mut &'a [u8]) -> Option<Record<'a>> {
    let number = |bytes: &[u8]| bytes.as_array().copied().map(u32::from_le_bytes);
    let key_size = number(entry.split_off(..4)?)? as usize;
    let key = DriverKey::new(entry.split_off(..khr::MAX_PIPELINE_BINARY_KEY_SIZE)?.get(..key_size)?)?;
    let flagged = number(entry.split_off(..4)?)?;
    let size = (flagged & !IS_PART) as usize;
    let data = &entry.split_off(..size.next_multiple_of(8))?[..size];
    (size > 0).then_some(Record { key, data, is_part: flagged & IS_PART != 0 })
}
