//! `hotshade doctor`: what this machine supports. Having no device is a finding, not a failure.

use std::fmt::Write;

use anyhow::Result;
use hotshade::internal::executor::gpu::{self, DeviceInfo};
use hotshade::internal::plugins::{Plugins, Settings};
use hotshade_plugin_api::compile::Feature;
use serde_json::{Map, Value, json};

use crate::Output;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, output: &Output) -> Result<()> {
    let (version, cores) = (env!("CARGO_PKG_VERSION"), std::thread::available_parallelism().map_or(1, usize::from));
    let mut text =
        format!("hotshade {version} on {} {}, {cores} cores\n", std::env::consts::OS, std::env::consts::ARCH);
    let built_in: Vec<_> = Plugins::open(Settings::default())?.status().plugins.into_iter().map(|it| it.name).collect();
    writeln!(text, "built-in plugins: {}", built_in.join(", "))?;
    let has_layer = gpu::has_validation_layer();
    writeln!(text, "Vulkan validation layer: {}", if has_layer { "usable" } else { "not usable" })?;

    let devices = gpu::devices().unwrap_or_default();
    for (index, device) in devices.iter().enumerate() {
        writeln!(
            text,
            "\ndevice {index}: {} ({}, Vulkan {}, {})",
            device.name, device.kind, device.vulkan, device.driver
        )?;
        for (feature, value) in features(device) {
            writeln!(text, "  {feature:<44}{value}")?;
        }
        if let Some(lacks) = device.lacks {
            writeln!(text, "  cannot be used: it lacks {lacks}")?;
        } else if let Some(lacks) = device.lacks_for_draws {
            writeln!(text, "  cannot draw: it lacks {lacks}")?;
        }
    }
    let chosen = gpu::device("");
    match &chosen {
        Ok(device) => write!(text, "\nshaders run on {}", device.name)?,
        Err(error) => write!(text, "\n{error}\n`compile` and `run --interpret` work without one")?,
    }

    let describe = |device: &DeviceInfo| {
        let features: Map<_, _> = features(device).collect();
        let DeviceInfo { name, kind, vulkan, driver, lacks, lacks_for_draws, .. } = device;
        json!({
            "name": name, "kind": kind, "vulkan": vulkan, "driver": driver,
            "lacks": lacks, "lacks_for_draws": lacks_for_draws, "features": features,
        })
    };
    let report = json!({
        "version": version,
        "cores": cores,
        "plugins": built_in,
        "validation_layer": has_layer,
        "devices": devices.iter().map(describe).collect::<Vec<_>>(),
        "device": chosen.as_ref().ok().map(|device| &device.name),
        "problem": chosen.as_ref().err().map(ToString::to_string),
    });
    output.result(&report, text)
}

/// Every feature that a device can have, those that it lacks included.
fn features(device: &DeviceInfo) -> impl Iterator<Item = (String, Value)> {
    let known = (0..).map(Feature).take_while(|feature| feature.name().is_some());
    known.filter(|&feature| feature != Feature::EXACT_FLOATS).map(|feature| {
        let value = device.target.get(feature);
        let value = match feature {
            Feature::SUBGROUP_SIZES => (0..8).map(|bit| 1 << bit).filter(|size| value & size != 0).collect(),
            Feature::SHARED_BYTES | Feature::BOUND_BUFFERS | Feature::BUFFER_ALIGNMENT => value.into(),
            Feature::BOUND_IMAGES | Feature::BOUND_SAMPLERS => value.into(),
            _ => (value != 0).into(),
        };
        (feature.to_string(), value)
    })
}
