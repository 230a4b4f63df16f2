//! `cache warm` and `cache merge`, and the pipeline store on a real device that is not ours.
#![allow(unsafe_code)]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ash::vk::{self, Handle};
use e2e::{failure, hotshade, json, succeed, without_vulkan};
use hotshade::pipeline::*;
use hotshade::runtime::{Config, Runtime};
use serde_json::Value;
use tempfile::tempdir;

use crate::{draws, jobs};

fn cache(task: &str, folders: &[&Path]) -> Command {
    let mut command = hotshade();
    command.args(["cache", task]).args(folders);
    command
}

fn warm(folder: &Path) -> Command {
    let mut command = cache("warm", &[folder]);
    command.arg("--validate");
    command
}

/// Registers some shaders, and draws with the first three.
fn demo(shaders: &str, folder: &Path) -> Command {
    let mut command = hotshade();
    command.args(["demo", "--validate", "--gallery", "--frames", "3", "--shaders", shaders, "--cache"]).arg(folder);
    command
}

fn counts<const N: usize>(report: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| report[key].as_u64().unwrap())
}

#[test]
fn after_a_change_of_plugins_and_a_warm_the_title_builds_nothing() {
    let (folder, plugins) = (tempdir().unwrap(), tempdir().unwrap());
    let (folder, keys) = (folder.path(), ["total", "done", "skipped", "builds"]);
    assert_eq!(json(&mut demo("16", folder))["builds"], 16);
    assert_eq!(counts(&json(&mut warm(folder)), keys), [3 + 16, 3 + 16, 0, 0]);

    fs::write(plugins.path().join("hotshade.toml"), "passes = ['fold', 'dce']").unwrap();
    let changed = |mut command: Command| json(command.arg("--plugins").arg(plugins.path()));
    assert_eq!(counts(&changed(warm(folder)), keys), [3 + 16, 3 + 16, 0, 16]);
    let stats = json(&mut cache("verify", &[folder]));
    assert_eq!(counts(&changed(demo("16", folder)), ["builds", "mismatches"]), [0, 0]);
    assert_eq!(json(&mut cache("verify", &[folder]))["entries"], stats["entries"], "the title added an entry");
}

#[test]
fn a_dispatch_and_a_draw_both_go_through_the_store_from_one_process_to_the_next() {
    let dispatch = jobs::job(jobs::DOUBLE_AND_ADD, [4, 2, 256, jobs::RAW_BUFFER]);
    for (job, shaders) in [(dispatch, 1), (draws::job(), 2)] {
        let folder = tempdir().unwrap();
        let run = || json(jobs::on(&folder, "run", &job).args(["--validate", "--cache", "cache"]));
        let (first, warmed, second) = (run(), json(&mut warm(&folder.path().join("cache"))), run());
        // lavapipe gives nothing to store.
        let stored = u64::from(warmed["method"] != "none");
        assert_eq!(counts(&warmed, ["total", "skipped", "builds", "restored"]), [1 + shaders, 0, 0, stored]);
        let builds = [&first, &second].map(|report| counts(report, ["builds", "driver_builds"]));
        assert_eq!((builds, &first["read"]), ([[shaders, 1], [0, 1 - stored]], &second["read"]));
    }
}

#[test]
fn a_warm_names_once_why_it_skips() {
    let folder = tempdir().unwrap();
    json(&mut demo("16", folder.path()));
    json(cache("prune", &[folder.path()]).args(["--max-size", "0"]));
    let log = String::from_utf8(succeed(&mut warm(folder.path())).stderr).unwrap();
    assert_eq!(log.matches("its recipe is no longer stored").count(), 1, "{log}");
}

#[test]
fn a_merge_adds_what_is_missing_once_and_leaves_its_source_alone() {
    let top = tempdir().unwrap();
    let [small, large, joined] = ["small", "large", "new/joined"].map(|name| top.path().join(name));
    json(demo("17", &small).arg("--interpret"));
    json(&mut demo("20", &large));
    let files = || Vec::from_iter(fs::read_dir(&large).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap()));
    let (before, merged) = (files(), json(&mut cache("merge", &[&joined, &small, &large])));
    let again = json(&mut cache("merge", &[&joined, &large, &joined]));
    assert_eq!(counts(&again, ["entries", "bytes"]), counts(&merged, ["entries", "bytes"]));
    assert!(files() == before);
    assert_eq!(json(&mut cache("verify", &[&joined]))["entries"], merged["entries"]);
    assert_eq!(counts(&json(&mut warm(&joined)), ["total", "skipped", "builds"]), [3 + 20, 0, 0]);
    assert_eq!(json(&mut demo("20", &joined))["builds"], 0);
    assert_eq!(json(demo("17", &joined).arg("--interpret"))["builds"], 0);
}

#[test]
fn what_cannot_be_warmed_or_merged_is_named() {
    let folder = tempdir().unwrap();
    let (folder, absent, new) = (folder.path(), &folder.path().join("absent"), &folder.path().join("new"));
    assert!(failure(&mut warm(absent)).contains("absent"));
    assert!(failure(&mut cache("merge", &[new, absent])).contains("absent"));
    assert!(failure(without_vulkan(&mut warm(folder))).contains("no Vulkan device"));
    assert!(String::from_utf8_lossy(&succeed(&mut warm(folder)).stdout).contains("nothing to warm"));
    assert!(!absent.exists() && !new.exists());
}

/// A module of one execution model that does nothing, and declares 64-bit integers, which need a feature.
fn empty_module(model: u32) -> Spirv {
    let header = [0x0723_0203, 0x10000, 0, 5, 0, 2 << 16 | 17, 1, 2 << 16 | 17, 11, 3 << 16 | 14, 0, 1];
    let entry = [5 << 16 | 15, model, 1, u32::from_le_bytes(*b"main"), 0];
    let origin: &[u32] = if model == 4 { &[3 << 16 | 16, 1, 7] } else { &[] };
    let function =
        [2 << 16 | 19, 2, 3 << 16 | 33, 3, 2, 5 << 16 | 54, 2, 1, 0, 3, 2 << 16 | 248, 4, 1 << 16 | 253, 1 << 16 | 56];
    Spirv::new([&header, &entry[..], origin, &function].concat()).unwrap()
}

fn kinds_of_state() -> Vec<Graphics> {
    let (color, depth) = (vk::Format::R8G8B8A8_UNORM.as_raw(), vk::Format::D32_SFLOAT_S8_UINT.as_raw());
    let blend =
        Blend { source: vk::BlendFactor::SRC_ALPHA.as_raw(), destination: vk::BlendFactor::ONE.as_raw(), op: 0 };
    let colors = [None, Some([blend; 2])].map(|blend| ColorAttachment {
        format: color,
        write_mask: 0,
        blend,
        ..Default::default()
    });
    let face = StencilFace { compare_op: vk::CompareOp::EQUAL.as_raw(), compare_mask: 1, ..StencilFace::default() };
    let rich = Graphics {
        vertex_bindings: vec![VertexBinding { binding: 0, stride: 4, instance_divisor: Some(1) }],
        vertex_attributes: vec![VertexAttribute { format: color, ..VertexAttribute::default() }],
        topology: vk::PrimitiveTopology::TRIANGLE_STRIP.as_raw(),
        primitive_restart: true,
        raster: Raster {
            depth_clamp: true,
            depth_clip: Some(true),
            depth_bias: Some([1.0, 0.0, 1.0]),
            ..Raster::default()
        },
        multisample: Multisample { samples: 4, mask: 0b101, ..Multisample::default() },
        depth_stencil: DepthStencil {
            depth_format: depth,
            stencil_format: depth,
            depth_test: Some(vk::CompareOp::GREATER.as_raw()),
            stencil_test: Some([face; 2]),
            ..DepthStencil::default()
        },
        colors: colors.to_vec(),
        dynamic_states: vec![vk::DynamicState::STENCIL_REFERENCE.as_raw(), vk::DynamicState::SCISSOR.as_raw()],
        ..Graphics::default()
    };
    let counted = Graphics { viewports: 0, ..Graphics::default() };
    vec![Graphics::default(), counted, Graphics { uses_render_pass: true, ..rich.clone() }, rich]
}

/// The validation layer hears of each kind of state from `cache warm`, whose device must have the emulator's features.
#[test]
fn an_emulators_own_pipelines_are_warmed_on_a_device_like_its_own() {
    let (folder, mut config) = (tempdir().unwrap(), Config::default());
    config.cache.folder = Some(folder.path().to_owned());
    let (runtime, api_version) = (Runtime::new(config).unwrap(), vk::API_VERSION_1_3);
    let application = vk::ApplicationInfo::default().api_version(api_version);
    let features = vk::PhysicalDeviceFeatures::default().shader_int64(true).depth_clamp(true).independent_blend(true);
    let mut rendering = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let mut clipping = vk::PhysicalDeviceDepthClipEnableFeaturesEXT::default().depth_clip_enable(true);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let extensions = [ash::ext::depth_clip_enable::NAME.as_ptr()];
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
    let info = info.enabled_features(&features).push_next(&mut rendering).push_next(&mut clipping);
    // SAFETY: the structures outlive the calls, and the device and the library are never unloaded.
    let store = unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None).unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let device = hotshade::vulkan::Device {
            instance: instance.handle().as_raw() as _,
            physical_device: physical.as_raw() as _,
            device: instance.create_device(physical, &info, None).unwrap().handle().as_raw() as _,
            get_instance_proc_addr: entry.static_fn().get_instance_proc_addr as _,
            get_device_proc_addr: instance.fp_v1_0().get_device_proc_addr as _,
            create_info: (&raw const info).cast(),
            api_version,
            ..Default::default()
        };
        Store::new(&runtime, &device, &Settings::default()).unwrap()
    };
    let code = [empty_module(0), empty_module(4)];
    let stages = [vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT]
        .map(|it| Stage { stage: it.as_raw(), ..Stage::default() });
    let programs = [0, 1].map(|at| Program::Own { stage: &stages[at], code: &code[at] });
    for graphics in kinds_of_state() {
        store.get(&Description { graphics: Some(graphics), ..Description::default() }, &programs).unwrap();
    }
    assert!(runtime.shutdown(Duration::from_secs(300)));

    let [done, skipped, compiled, restored] =
        counts(&json(&mut warm(folder.path())), ["done", "skipped", "driver_builds", "restored"]);
    assert_eq!([done, skipped, compiled + restored], [4, 0, 4]);
}
