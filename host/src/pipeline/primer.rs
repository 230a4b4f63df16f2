//! Carries from one session to the next what a driver keeps apart from any one pipeline.
//!
//! NVIDIA's driver compresses pipelines with the dictionary that it makes after a few thousand compiles. A later process
//! cannot restore those until it has that dictionary, takes it only from a `VkPipelineCache`, and keeps the first that
//! it gets. So the primer, a cache that holds one empty shader, is shown to the driver before anything else.

use std::sync::Arc;
use std::time::Duration;

use hotshade_cache::Key;
use parking_lot::Mutex;

use super::blueprint::{Blueprint, Code};
use super::create::{Modules, with_order};
use super::driver::Driver;
use super::vk_cache::{self, Outcome};
use super::{Description, Pipeline, Stage};
use crate::runtime::{Error, Purpose, Services};

/// The driver is looked at again once it has handed out this much more, and an eighth of all so far.
const MIN_INTERVAL: u64 = 4 << 20;
/// A primer is replaced only by one that is longer by more than this.
const NOISE_BYTES: u64 = 1024;
/// Every device takes workgroups this wide.
const WIDTHS: u64 = 128;

pub struct Primer {
    pub key: Key,
    /// How often the driver has been looked at, and at how many bytes it next is.
    looks: Mutex<(u64, u64)>,
}

impl Primer {
    pub fn new(services: &Services, identity: &[u8]) -> Self {
        Self { key: services.kinds().pipeline.key(&[b"primer", identity]), looks: Mutex::new((0, MIN_INTERVAL)) }
    }

    /// The entry is the shader's width as a `u32`, and then the cache's data.
    pub fn show(&self, driver: &Arc<Driver>, entry: &[u8]) {
        let parsed = entry.split_first_chunk().map(|(width, data)| (u32::from_le_bytes(*width), data));
        if let Some((width, data)) = parsed.filter(|(width, _)| (1..=WIDTHS).contains(&u64::from(*width))) {
            let _ = make(driver, width, Some(data)).inspect_err(|cause| log::debug!("the primer failed: {cause}"));
        }
    }

    /// Stores a new one, if it is time to look and the driver has gained something.
    pub fn renew(&self, services: &Services, driver: &Arc<Driver>, handed_out: u64) {
        let Some(mut looks) = self.looks.try_lock().filter(|looks| handed_out >= looks.1) else { return };
        *looks = (looks.0 + 1, handed_out + MIN_INTERVAL.max(handed_out / 8));
        // A new width each time, so that the driver compiles afresh.
        let width = (1 + looks.0 % WIDTHS) as u32;
        if let Ok(Outcome::Compiled(Ok(data))) = make(driver, width, None)
            && data.len() as u64 > services.cache().size(&self.key).map_or(0, |size| size + NOISE_BYTES)
        {
            services.cache().remove(&self.key);
            services.put(&self.key, [&width.to_le_bytes()[..], &data].concat(), Purpose::Ahead, Duration::ZERO);
        }
    }
}

fn make(driver: &Arc<Driver>, width: u32, stored: Option<&[u8]>) -> Result<Outcome, Error> {
    let description = Description::default();
    let mut blueprint = Blueprint::new(&description);
    blueprint.add_own(&Stage::default(), [0; 32], Code::Own(empty_shader(width).into()));
    let (whole, layouts) = (blueprint.finish()?, driver.layouts(&description)?);
    let (raw, outcome) =
        with_order(driver, &whole, layouts.pipeline, Modules::Given, |order| vk_cache::make(driver, order, stored))?;
    drop(Pipeline::new(raw, layouts));
    Ok(outcome)
}

fn empty_shader(width: u32) -> Vec<u32> {
    let (main, void, signature, label) = (1, 2, 3, 4);
    let instructions: [(u32, &[u32]); 10] = [
        (17, &[1]),                                        // OpCapability Shader
        (14, &[0, 1]),                                     // OpMemoryModel Logical GLSL450
        (15, &[5, main, u32::from_le_bytes(*b"main"), 0]), // OpEntryPoint GLCompute
        (16, &[main, 17, width, 1, 1]),                    // OpExecutionMode LocalSize
        (19, &[void]),                                     // OpTypeVoid
        (33, &[signature, void]),                          // OpTypeFunction
        (54, &[void, main, 0, signature]),                 // OpFunction
        (248, &[label]),                                   // OpLabel
        (253, &[]),                                        // OpReturn
        (56, &[]),                                         // OpFunctionEnd
    ];
    let mut words = vec![0x0723_0203, 0x10000, 0, label + 1, 0];
    for (opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    words
}

// Under Wine there is no `spirv-val`.
#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn its_shader_is_valid() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytemuck::cast_slice(&super::empty_shader(128))).unwrap();
        let mut validator = std::process::Command::new("spirv-val");
        assert!(validator.args(["--target-env", "vulkan1.0"]).arg(file.path()).status().unwrap().success());
    }
}
