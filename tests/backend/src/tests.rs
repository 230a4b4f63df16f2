//! IR through `backend-spirv` and a Vulkan device, judged by the interpreter, `spirv-val` and the validation layer.

mod device;
mod files;
mod flow;
mod helpers;
mod ops;
mod random;

use hotshade_plugin_api::ir::interpreter::Region;
use random_ir::Case;

/// The seeds that a test tries. `HOTSHADE_SEEDS=100..900` gives others, for a longer hunt.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("HOTSHADE_SEEDS") else { return 0..count };
    let (start, end) = range.split_once("..").expect("HOTSHADE_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

/// A program from text, for two workgroups. User data 0 and 1 point to 16 KiB of seeded bytes.
fn case_of(text: &str, seed: u64) -> Case {
    let mut memory = Region { address: 0x3_0000_0000, bytes: vec![0; 16 << 10] };
    fastrand::Rng::with_seed(seed).fill(&mut memory.bytes);
    let function = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
    Case { function, user_data: [0, 3, seed as u32, 5], groups: [2, 1, 1], memory }
}
