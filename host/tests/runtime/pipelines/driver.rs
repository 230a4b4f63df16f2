//! A Vulkan driver that is a table of functions and nothing else. It keeps accounts, and misbehaves as it is told.
//!
//! Its pipelines are tags: word 6 of the module plus word 7 plus the first specialisation constant. It declares
//! `VK_KHR_pipeline_binary` for itself, so that a mistake in the store's declarations is not repeated here.
#![allow(unsafe_code)]
#![allow(clippy::undocumented_unsafe_blocks, reason = "each pointer is one that Vulkan requires to be valid")]

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::slice::from_raw_parts;
use std::sync::Arc;

use ash::vk::{self, Handle, Result as Code};
use hotshade::pipeline::{Settings, Store};
use hotshade::runtime::Runtime;
use hotshade::vulkan::Device;
use parking_lot::Mutex;

use crate::fakes::Gate;

const BINARIES: i32 = 1000483000;
const CAPTURE: u64 = 1 << 31;
/// The tag of the store's own empty shader, which is left out of the accounts.
pub const PRIMER: u32 = 1 + (3 << 16 | 14);
pub const DICTIONARY_BYTES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Global,
    Pipeline,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Fails,
    Overruns,
    ChangesType,
    ChangesNext,
    Sized(u32),
    /// Well formed, and the same whatever is asked.
    Constant,
    Crashes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    #[default]
    None,
    Key(Query, Answer),
    LacksFunction,
    CannotCapture,
    BinaryCount(u32),
    BinarySize(usize),
    NullBinary,
    KeepsNothing,
    ForeignHeader,
    /// It refuses stored data of an earlier generation. Otherwise it takes that, and compiles again.
    RefusesOldData,
    CrashesRestoring(u32),
    CrashesCompiling(u32),
    /// In the key query of this tag, and of those below it.
    CrashesQueryingUpTo(u32),
    FailsCompiling(u32),
}

#[derive(Clone, Default)]
pub struct Traits {
    pub model: u32,
    pub version: u32,
    /// Of its private cache, which stored data refers to.
    pub generation: u32,
    pub lacks_binaries: bool,
    pub lacks_feedback: bool,
    pub lacks_format: vk::Format,
    /// Seeds a large dictionary that comes with every pipeline, under a key that says nothing of its content.
    pub dictionary: Option<u8>,
    /// It takes a dictionary only from a `VkPipelineCache`, then uses no other, and without it refuses binaries.
    pub adopts_dictionary: bool,
    pub features: vk::PhysicalDeviceFeatures,
    pub fault: Fault,
    /// Compiles of these tags wait there.
    pub gate: Option<(Arc<Gate>, std::ops::Range<u32>)>,
}

enum Object {
    Plain,
    Module(u32),
    Cache(Vec<[u32; 2]>),
    Pipeline { tag: u32, is_captured: bool },
    Binary(Vec<u8>),
}

#[derive(Default)]
pub struct Accounts {
    pub compiled: Vec<u32>,
    pub restored: Vec<u32>,
    pub most_objects: usize,
    /// How often a dictionary was made into a binary.
    pub dictionaries: usize,
    adopted: Option<u8>,
    objects: HashMap<u64, Object>,
    last_handle: u64,
}

/// Every dispatchable handle is its address.
pub struct Gpu {
    traits: Traits,
    pub accounts: Mutex<Accounts>,
}

#[repr(C)]
struct Chained<T> {
    s_type: i32,
    p_next: *const c_void,
    rest: T,
}

#[repr(C)]
struct Pair<A, B>(A, B);
#[repr(C)]
struct Triple<A, B, C>(A, B, C);

type Key = Chained<Pair<u32, [u8; 32]>>;
type KeysAndData = Triple<u32, *const Key, *const Pair<usize, *const u8>>;

impl Gpu {
    pub fn new(traits: Traits) -> Box<Self> {
        Box::new(Self { traits, accounts: Mutex::default() })
    }

    /// The result must be closed before this is dropped.
    pub fn open_store(&self, runtime: &Runtime, settings: &Settings) -> Store {
        let binaries = Chained { s_type: BINARIES, p_next: null(), rest: vk::TRUE };
        let (extensions, mut info) = ([c"VK_KHR_pipeline_binary".as_ptr()], vk::DeviceCreateInfo::default());
        if !self.traits.lacks_binaries {
            info = vk::DeviceCreateInfo {
                p_next: (&raw const binaries).cast(),
                ..info.enabled_extension_names(&extensions)
            };
        }
        let (info, handle) = (info.enabled_features(&self.traits.features), std::ptr::from_ref(self).cast_mut().cast());
        let device = Device {
            instance: handle,
            physical_device: handle,
            device: handle,
            get_instance_proc_addr: find as _,
            get_device_proc_addr: find as _,
            create_info: (&raw const info).cast(),
            api_version: if self.traits.lacks_feedback { vk::API_VERSION_1_1 } else { vk::API_VERSION_1_3 },
            ..Default::default()
        };
        unsafe { Store::new(runtime, &device, settings) }.unwrap()
    }

    pub fn tag_of(&self, pipeline: u64) -> u32 {
        let Object::Pipeline { tag, is_captured: false } = self.accounts.lock().objects[&pipeline] else {
            panic!("no pipeline, or one whose captured data was not released")
        };
        tag
    }

    pub fn objects(&self) -> usize {
        self.accounts.lock().objects.len()
    }

    fn add(&self, object: Object) -> u64 {
        let accounts = &mut *self.accounts.lock();
        accounts.last_handle += 1;
        accounts.objects.insert(accounts.last_handle, object);
        accounts.most_objects = accounts.most_objects.max(accounts.objects.len());
        accounts.last_handle
    }

    fn with<T>(&self, handle: u64, look: impl FnOnce(&mut Object) -> Option<T>) -> T {
        self.accounts.lock().objects.get_mut(&handle).and_then(look).expect("a live handle of the right type")
    }

    fn tag(&self, info: &vk::ComputePipelineCreateInfo<'_>) -> u32 {
        let constant =
            unsafe { info.stage.p_specialization_info.as_ref().map(|it| it.p_data.cast::<u32>().read_unaligned()) };
        let tag =
            self.with(info.stage.module.as_raw(), |it| if let Object::Module(tag) = it { Some(*tag) } else { None });
        tag.wrapping_add(constant.unwrap_or(0))
    }

    fn dictionary(&self) -> Option<u8> {
        self.accounts.lock().adopted.or(self.traits.dictionary)
    }

    fn header(&self) -> [u32; 8] {
        [32, 1, 0x1234, self.traits.model, self.traits.version, 0, 0, 0]
    }

    /// Two of them, of lengths that need padding. The second may be the dictionary.
    fn binaries(&self, tag: u32, dictionary: Option<u8>) -> [Vec<u8>; 2] {
        let Traits { model, version, generation, features, .. } = self.traits;
        let words = [tag, generation, model, version, features.robust_buffer_access, features.shader_int64];
        let first = [&bytemuck::cast_slice(&words)[..21], dictionary.as_slice()].concat();
        [first, dictionary.map_or_else(|| tag.to_be_bytes().repeat(250), make_dictionary)]
    }

    fn answer(&self, query: Query, key: *mut Key, mut value: u32) -> Code {
        assert!(key.addr().is_multiple_of(64));
        let answer = match self.traits.fault {
            Fault::Key(faulty, answer) if faulty == query => Some(answer),
            _ => None,
        };
        value *= u32::from(answer != Some(Answer::Constant));
        unsafe {
            // What lies past the size means nothing, and may differ from call to call.
            (*key).rest = Pair(4, [fastrand::u8(..); 32]);
            (&raw mut (*key).rest.1).cast::<u32>().write(value);
            match answer {
                Some(Answer::Fails) => return Code::ERROR_OUT_OF_HOST_MEMORY,
                Some(Answer::Overruns) => key.add(1).cast::<u8>().add(63).write(0),
                Some(Answer::ChangesType) => (*key).s_type = 0,
                Some(Answer::ChangesNext) => (*key).p_next = key.cast(),
                Some(Answer::Sized(size)) => (*key).rest.0 = size,
                Some(Answer::Crashes) => std::process::abort(),
                Some(Answer::Constant) | None => {}
            }
        }
        Code::SUCCESS
    }

    fn restore(&self, tag: u32) {
        if self.traits.fault == Fault::CrashesRestoring(tag) {
            std::process::abort();
        }
        self.accounts.lock().restored.extend((tag != PRIMER).then_some(tag));
    }
}

fn make_dictionary(seed: u8) -> Vec<u8> {
    let mut bytes = vec![seed; DICTIONARY_BYTES];
    fastrand::Rng::with_seed(seed.into()).fill(&mut bytes[1..]);
    bytes
}

fn extension<T>(mut next: *const c_void, s_type: i32) -> Option<*mut T> {
    while let Some(link) = unsafe { next.cast::<Chained<()>>().as_ref() } {
        if link.s_type == s_type {
            return Some(unsafe { &raw mut (*next.cast::<Chained<T>>().cast_mut()).rest });
        }
        next = link.p_next;
    }
    None
}

extern "system" fn find(gpu: &Gpu, name: *const c_char) -> *const c_void {
    match unsafe { CStr::from_ptr(name) }.to_str().unwrap() {
        "vkGetPhysicalDeviceProperties" => properties as _,
        "vkGetPhysicalDeviceFormatProperties" => format_properties as _,
        "vkCreateGraphicsPipelines" => create_graphics_pipeline as _,
        "vkCreateShaderModule" => create_module as _,
        "vkCreateComputePipelines" => create_pipeline as _,
        "vkCreatePipelineCache" => create_cache as _,
        "vkGetPipelineCacheData" => cache_data as _,
        "vkGetPipelineKeyKHR" => pipeline_key as _,
        "vkCreatePipelineBinariesKHR" => create_binaries as _,
        "vkGetPipelineBinaryDataKHR" => binary_data as _,
        "vkReleaseCapturedPipelineDataKHR" if gpu.traits.fault != Fault::LacksFunction => release as _,
        name if name.starts_with("vkCreate") => create_plain as _,
        name if name.starts_with("vkDestroy") => destroy as _,
        _ => null(),
    }
}

extern "system" fn format_properties(gpu: &Gpu, format: vk::Format, properties: &mut vk::FormatProperties) {
    properties.optimal_tiling_features =
        vk::FormatFeatureFlags::from_raw(if format == gpu.traits.lacks_format { 0 } else { !0 });
}

extern "system" fn properties(gpu: &Gpu, properties: &mut vk::PhysicalDeviceProperties) {
    let [_, _, vendor, model, uuid @ ..] = gpu.header();
    (properties.vendor_id, properties.device_id, properties.pipeline_cache_uuid) =
        (vendor, model, bytemuck::cast(uuid));
    properties.api_version = vk::API_VERSION_1_3;
    (properties.limits.max_bound_descriptor_sets, properties.limits.max_push_constants_size) = (4, 128);
    properties.limits.framebuffer_color_sample_counts = vk::SampleCountFlags::TYPE_1;
}

extern "system" fn create_plain(gpu: &Gpu, _: usize, _: usize, made: &mut u64) -> Code {
    *made = gpu.add(Object::Plain);
    Code::SUCCESS
}

extern "system" fn destroy(gpu: &Gpu, handle: u64, _: usize) {
    assert!(handle == 0 || gpu.accounts.lock().objects.remove(&handle).is_some(), "an object is destroyed twice");
}

extern "system" fn create_module(gpu: &Gpu, info: &vk::ShaderModuleCreateInfo<'_>, _: usize, made: &mut u64) -> Code {
    let words = unsafe { from_raw_parts(info.p_code, info.code_size / 4) };
    *made = gpu.add(Object::Module(words[6].wrapping_add(words[7])));
    Code::SUCCESS
}

extern "system" fn create_cache(gpu: &Gpu, info: &vk::PipelineCacheCreateInfo<'_>, _: usize, made: &mut u64) -> Code {
    let mut held: Vec<[u32; 2]> = Vec::new();
    if info.initial_data_size > 0 {
        let mut data = unsafe { from_raw_parts(info.p_initial_data.cast::<u8>(), info.initial_data_size) }.to_vec();
        if data.len() > DICTIONARY_BYTES {
            let dictionary: Vec<_> = data.drain(36..36 + DICTIONARY_BYTES).collect();
            assert!(dictionary == make_dictionary(dictionary[0]), "a spoilt dictionary");
            if gpu.traits.adopts_dictionary {
                gpu.accounts.lock().adopted.get_or_insert(dictionary[0]);
            }
        }
        let words: Vec<_> = data.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        assert_eq!(words[..8], gpu.header(), "another driver's data");
        held.extend(words[8..].as_chunks().0.iter().filter(|[_, generation]| *generation == gpu.traits.generation));
        if held.is_empty() && gpu.traits.fault == Fault::RefusesOldData {
            return Code::ERROR_INITIALIZATION_FAILED;
        }
    }
    *made = gpu.add(Object::Cache(held));
    Code::SUCCESS
}

extern "system" fn cache_data(gpu: &Gpu, cache: u64, size: &mut usize, data: *mut u8) -> Code {
    let held = gpu.with(cache, |it| if let Object::Cache(held) = it { Some(held.concat()) } else { None });
    let mut words =
        [&gpu.header()[..], if gpu.traits.fault == Fault::KeepsNothing { &[0][..] } else { &held }].concat();
    words[3] += u32::from(gpu.traits.fault == Fault::ForeignHeader);
    let mut bytes = bytemuck::cast_slice(&words).to_vec();
    bytes.splice(36..36, gpu.dictionary().map(make_dictionary).unwrap_or_default());
    give(&bytes, size, data)
}

fn give(bytes: &[u8], size: &mut usize, data: *mut u8) -> Code {
    if !data.is_null() {
        assert!(*size >= bytes.len());
        unsafe { data.copy_from(bytes.as_ptr(), bytes.len()) };
    }
    *size = bytes.len();
    Code::SUCCESS
}

extern "system" fn create_pipeline(
    gpu: &Gpu,
    cache: u64,
    _: u32,
    info: &vk::ComputePipelineCreateInfo<'_>,
    _: usize,
    made: &mut u64,
) -> Code {
    let (Traits { fault, generation, .. }, mut is_captured) = (gpu.traits.clone(), false);
    let tag = if let Some(given) = extension::<Pair<u32, *const u64>>(info.p_next, BINARIES + 2) {
        let read = |&it: &u64| gpu.with(it, |it| if let Object::Binary(data) = it { Some(data.clone()) } else { None });
        let binaries: Vec<_> = unsafe { from_raw_parts((*given).1, (*given).0 as usize) }.iter().map(read).collect();
        let [tag, stored_generation]: [u32; 2] = bytemuck::pod_read_unaligned(&binaries[0][..8]);
        let lacks_dictionary = gpu.traits.adopts_dictionary && binaries[0].get(21).copied() != gpu.dictionary();
        if stored_generation != generation || lacks_dictionary {
            return Code::ERROR_UNKNOWN;
        }
        assert!(binaries == gpu.binaries(tag, binaries[0].get(21).copied()) && cache == 0, "another device's binaries");
        gpu.restore(tag);
        tag
    } else {
        let flags = extension::<u64>(info.p_next, vk::StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR.as_raw());
        is_captured = flags.is_some_and(|flags| unsafe { *flags } & CAPTURE != 0);
        let tag = gpu.tag(info);
        if fault == Fault::CrashesCompiling(tag) {
            std::process::abort();
        }
        if (is_captured && fault == Fault::CannotCapture) || fault == Fault::FailsCompiling(tag) {
            return Code::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        let look = |object: &mut Object| {
            let Object::Cache(held) = object else { return None };
            Some(std::mem::replace(held, vec![[tag, generation]]).contains(&[tag, generation]))
        };
        let is_hit = cache != 0 && gpu.with(cache, look);
        let feedback = vk::StructureType::PIPELINE_CREATION_FEEDBACK_CREATE_INFO.as_raw();
        if let Some(feedback) = extension::<*mut u32>(info.p_next, feedback) {
            assert!(!gpu.traits.lacks_feedback);
            unsafe { **feedback = 1 | u32::from(is_hit) << 1 };
        }
        if is_hit {
            gpu.restore(tag);
        } else {
            gpu.traits.gate.iter().filter(|(_, tags)| tags.contains(&tag)).for_each(|(gate, _)| gate.pass(tag, true));
            gpu.accounts.lock().compiled.extend((tag != PRIMER).then_some(tag));
        }
        tag
    };
    *made = gpu.add(Object::Pipeline { tag, is_captured });
    Code::SUCCESS
}

/// A graphics pipeline is its first stage.
fn as_compute<'a>(info: &vk::GraphicsPipelineCreateInfo<'a>) -> vk::ComputePipelineCreateInfo<'a> {
    vk::ComputePipelineCreateInfo { p_next: info.p_next, stage: unsafe { *info.p_stages }, ..Default::default() }
}

extern "system" fn create_graphics_pipeline(
    gpu: &Gpu,
    cache: u64,
    count: u32,
    info: &vk::GraphicsPipelineCreateInfo<'_>,
    allocator: usize,
    made: &mut u64,
) -> Code {
    let rendering = extension::<u32>(info.p_next, vk::StructureType::PIPELINE_RENDERING_CREATE_INFO.as_raw());
    assert_eq!(rendering.is_some(), info.render_pass.is_null(), "the chain has lost its attachments");
    create_pipeline(gpu, cache, count, &as_compute(info), allocator, made)
}

extern "system" fn pipeline_key(gpu: &Gpu, info: Option<&Chained<()>>, key: *mut Key) -> Code {
    match info {
        None => gpu.answer(Query::Global, key, gpu.traits.version),
        Some(info) => {
            let tag = match unsafe { *info.p_next.cast() } {
                vk::StructureType::COMPUTE_PIPELINE_CREATE_INFO => gpu.tag(unsafe { &*info.p_next.cast() }),
                _ => gpu.tag(&as_compute(unsafe { &*info.p_next.cast() })),
            };
            if matches!(gpu.traits.fault, Fault::CrashesQueryingUpTo(last) if tag <= last) {
                std::process::abort();
            }
            gpu.answer(Query::Pipeline, key, tag ^ gpu.traits.features.shader_int64 << 31)
        }
    }
}

extern "system" fn create_binaries(
    gpu: &Gpu,
    info: &Chained<Pair<Option<&KeysAndData>, u64>>,
    _: usize,
    handles: &mut Chained<Pair<u32, *mut u64>>,
) -> Code {
    let binaries = match info.rest {
        Pair(Some(_), _) if gpu.traits.fault == Fault::RefusesOldData => return Code::from_raw(BINARIES),
        Pair(Some(&Triple(count, keys, data)), _) => (0..count as usize)
            .map(|at| unsafe {
                let (Pair(size, key), Pair(length, bytes)) = (&(*keys.add(at)).rest, data.add(at).read());
                assert_eq!(key[..*size as usize], (length as u32).to_le_bytes(), "another binary's key");
                gpu.accounts.lock().dictionaries += usize::from(length == DICTIONARY_BYTES);
                from_raw_parts(bytes, length).to_vec()
            })
            .collect(),
        Pair(None, pipeline) => {
            let captured =
                |it: &mut _| if let Object::Pipeline { tag, is_captured: true } = it { Some(*tag) } else { None };
            gpu.binaries(gpu.with(pipeline, captured), gpu.dictionary()).to_vec()
        }
    };
    let Pair(count, array) = &mut handles.rest;
    if array.is_null() {
        *count = if let Fault::BinaryCount(count) = gpu.traits.fault { count } else { 2 };
        return Code::SUCCESS;
    }
    let (skipped, all) = (usize::from(gpu.traits.fault == Fault::NullBinary), binaries.len() as u32);
    for (at, binary) in binaries.into_iter().enumerate().take(*count as usize).skip(skipped) {
        unsafe { array.add(at).write(gpu.add(Object::Binary(binary))) };
    }
    if std::mem::replace(count, (*count).min(all)) < all { Code::INCOMPLETE } else { Code::SUCCESS }
}

extern "system" fn binary_data(gpu: &Gpu, info: &Chained<u64>, key: *mut Key, size: &mut usize, data: *mut u8) -> Code {
    let bytes = gpu.with(info.rest, |it| if let Object::Binary(bytes) = it { Some(bytes.clone()) } else { None });
    give(&bytes, size, data).result().unwrap();
    if let Fault::BinarySize(claimed) = gpu.traits.fault {
        *size = claimed;
    }
    gpu.answer(Query::Binary, key, bytes.len() as u32)
}

extern "system" fn release(gpu: &Gpu, info: &Chained<u64>, _: usize) -> Code {
    gpu.with(info.rest, |it| match it {
        Object::Pipeline { is_captured: is_captured @ true, .. } => Some(std::mem::take(is_captured)),
        _ => None,
    });
    Code::SUCCESS
}
