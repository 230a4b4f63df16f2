//! Both executors keep many dispatches and writes in order. The device's test fails where there is no device.

use std::time::Duration;

use hotshade::internal::executor::gpu::{DeviceExecutor, Settings};
use hotshade::internal::executor::{Executor, Interpreter};
use hotshade::job::Memory;
use hotshade::runtime::{Code, Config, Registration, Runtime, Schedule};
use hotshade_plugin_api::compile::{Register, Role, register};

use crate::jobs::{DOUBLE_AND_ADD, RAW_BUFFER};

const CODE: u64 = 0x1000;
/// More than the device's staging memory holds, at an odd address.
const DATA: std::ops::Range<u64> = 0x2_0000_0003..0x2_0090_0001;

fn memory() -> Memory {
    let mut memory = Memory::new([CODE..CODE + 256, DATA]);
    let words = DOUBLE_AND_ADD.split_whitespace().map(|word| u32::from_str_radix(word, 16).unwrap());
    memory.write(CODE, &words.flat_map(u32::to_be_bytes).collect::<Vec<_>>()).unwrap();
    memory.get_mut(DATA.start + (1 << 20), 7 << 20).unwrap().fill(0x11);
    memory
}

fn play(executor: &mut dyn Executor) {
    let runtime = Runtime::new(Config::default()).unwrap();
    let registers = [
        (register::COMPUTE_PGM_RSRC2, 4 << 1 | 1 << 7),
        (register::COMPUTE_DISPATCH_INITIATOR, 0x8001),
        (register::COMPUTE_NUM_THREAD_X, 32),
        (register::COMPUTE_NUM_THREAD_Y, 1),
        (register::COMPUTE_NUM_THREAD_Z, 1),
    ];
    let registration = Registration {
        programs: &[Code { role: Role::COMPUTE, address: CODE, size: None }],
        registers: &registers.map(|(id, value)| Register { id, value }),
        target: executor.target(),
    };
    let shader = runtime.register(&registration, Schedule::Background, &mut executor.memory()).unwrap();

    // More dispatches than one submission takes, on windows that overlap, so that any change of order shows.
    let mut expected = memory();
    for step in 0..700u32 {
        let base = DATA.start + 1 + u64::from(step % 3) * (4 << 20) + u64::from(step % 23) * 4;
        if step % 7 == 0 {
            executor.write(base + 9, &[step as u8; 5]).unwrap();
            expected.write(base + 9, &[step as u8; 5]).unwrap();
        }
        executor.dispatch(&runtime, &shader, &[base as u32, 2, 128, RAW_BUFFER], [1; 3]).unwrap();
        for (lane, word) in (0..).zip(expected.get_mut(base, 128).unwrap().as_chunks_mut().0) {
            *word = (u32::from_le_bytes(*word) << 1).wrapping_add(lane).to_le_bytes();
        }
    }
    executor.dispatch(&runtime, &shader, &[4, 2, 128, RAW_BUFFER], [1, 0, 1]).unwrap();
    assert_eq!(executor.finish(&[DATA]).unwrap(), None);
    assert!(*executor.memory() == expected);
    let outside = executor.write(DATA.end - 1, &[0; 2]).unwrap_err();
    assert_eq!(outside.to_string(), "2 bytes at 0x200900000 are not all in guest memory");
    assert!(runtime.shutdown(Duration::from_secs(300)));
}

#[test]
fn on_the_device_with_a_silent_validation_layer() {
    let settings = Settings { validate: true, timeout: Duration::from_secs(300), ..Settings::default() };
    let mut device = DeviceExecutor::new(&settings, memory()).unwrap();
    play(&mut device);
    assert_eq!(device.validation_messages(), 0);
    assert!((1..=2).contains(&device.driver_builds()), "one pipeline for each alignment of the base");
}

#[test]
fn on_the_interpreter() {
    play(&mut Interpreter::new(memory()));
}
