//! Callers inside a game's process: small stacks, a changed floating-point state, and guest memory that fails.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, System};
use std::cell::Cell;
use std::thread;

use hotshade::job::Memory;
use hotshade::runtime::{Draw, Error, GuestMemory, Layout, Resolved, Schedule};

use crate::fakes::{CALL, END, checksum};
use crate::harness::*;

struct Counting;

thread_local!(pub static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        crate::watched::allocated(unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: std::alloc::Layout) {
        crate::watched::freed(pointer);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_warm_draw_allocates_nothing_and_reports_what_it_read() {
    let emulator = Emulator::start("");
    let shader = emulator.register(&[END], Schedule::Now).unwrap();
    let (memory, layout, mut resolved) = (table(0), Layout::default(), Resolved::default());
    let mut draw = || {
        emulator.runtime.resolve(&shader, &Draw { user_data: &USER_DATA, layout: &layout }, &mut &memory, &mut resolved)
    };
    (0..2).try_for_each(|_| draw()).unwrap();
    let before = ALLOCATIONS.get();
    (0..5000).try_for_each(|_| draw()).unwrap();
    assert_eq!(ALLOCATIONS.get(), before);

    assert_eq!((resolved.reads().len(), &resolved.reads()[0]), (1, &(TABLE..TABLE + 16)));
    let [buffer] = resolved.buffers() else { panic!("the shader has one buffer") };
    assert_eq!((buffer.address, buffer.size, buffer.usage.written, buffer.usage.read), (BUFFER, Some(64), true, false));
}

#[test]
fn a_whole_session_fits_in_64_kib_of_stack_cold_and_warm() {
    let folder = tempfile::tempdir().unwrap();
    let words = [&[3; 200_000][..], &[END]].concat();
    let session = || {
        let emulator = Emulator::with_cache("", folder.path());
        let shader = emulator.register(&words, Schedule::Background).unwrap();
        assert_eq!(emulator.draw(&shader).unwrap().checksum, checksum(&words));
        emulator.runtime.end_frame();
        emulator.settle();
        let builds = emulator.work().0;
        emulator.stop();
        builds
    };
    let small = thread::Builder::new().stack_size(64 << 10);
    assert_eq!(
        thread::scope(|scope| small.spawn_scoped(scope, || [session(), session()]).unwrap().join().unwrap()),
        [1, 0]
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_caller_that_flushes_denormals_changes_no_result_and_keeps_its_state() {
    const FLUSHING: u32 = 0x1F80 | 1 << 15 | 1 << 6;
    const STICKY_FLAGS: u32 = 0x3F;
    let guest = thread::spawn(|| {
        // SAFETY: this thread computes with floats only to see the effect, and ends afterwards.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &FLUSHING) };
        assert_eq!((std::hint::black_box(f32::MIN_POSITIVE) / 2.0).to_bits(), 0);
        assert_eq!(Emulator::start("").show(&[END]).checksum, checksum(&[END]));
        let mut after = 0u32;
        // SAFETY: this stores four bytes into `after`.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut after) };
        after & !STICKY_FLAGS
    });
    assert_eq!(guest.join().unwrap(), FLUSHING);
}

#[test]
fn code_is_followed_to_the_last_mapped_word_and_into_what_it_calls() {
    let emulator = Emulator::start("");
    for (address, length) in [(CODE, 0), (CODE + 4092, 1), (CODE + 8, 1021), (CODE + 8, 1022), (CODE, 7777)] {
        let words = [vec![1; length], vec![END]].concat();
        let shader = emulator.register_at(address, None, &[], Schedule::Deferred, &mut &code(address, &words)).unwrap();
        assert_eq!(emulator.draw(&shader).unwrap().checksum, checksum(&words), "the code has been replaced by now");
    }

    let mut memory = Memory::new([CODE..CODE + 12, 0x500..0x508]);
    memory.write(CODE, bytemuck::cast_slice(&[CALL, 0x500, END])).unwrap();
    memory.write(0x500, bytemuck::cast_slice(&[9, END])).unwrap();
    let shader = emulator.register_at(CODE, Some(12), &[], Schedule::Now, &mut &memory).unwrap();
    assert_eq!(emulator.draw(&shader).unwrap().checksum, checksum(&[CALL, 0x500, END, 9, END]));
    assert_eq!(shader.addresses(), [CODE, 0x500]);
}

#[test]
fn code_that_cannot_be_read_is_an_error_with_its_address() {
    let emulator = Emulator::start("");
    let needs =
        |size, words: &[u32]| match emulator.register_at(CODE, size, &[], Schedule::Now, &mut &code(CODE, words)) {
            Err(Error::Refused { refusal, .. }) => refusal.address(),
            other => panic!("{other:?}"),
        };
    assert_eq!(needs(None, &[1, 2, 3]), Some(CODE + 12));
    assert_eq!(needs(Some(8), &[1, 2, END]), Some(CODE + 8), "a size is a bound");
    assert_eq!(needs(None, &[CALL, 0x500, END]), Some(0x500));

    let failed = emulator.register_at(CODE, None, &[], Schedule::Now, &mut |_, _: &mut [u8]| false);
    assert!(matches!(failed, Err(Error::Memory { address: CODE, .. })));
    let endless = emulator.register_at(CODE, None, &[], Schedule::Now, &mut |_, _: &mut [u8]| true);
    let expected = "needs the code at 0x1100000, which lies past the program's size or cannot be read (toy)";
    assert_eq!(endless.unwrap_err().to_string(), expected);
}

#[test]
fn a_failed_read_at_a_draw_is_reported_and_the_callback_may_call_back() {
    let emulator = Emulator::start("");
    let shader = emulator.register(&[END], Schedule::Now).unwrap();
    let (draw, mut resolved) = (Draw { user_data: &USER_DATA, layout: &Layout::default() }, Resolved::default());
    emulator.runtime.resolve(&shader, &draw, &mut |_, _: &mut [u8]| false, &mut resolved).unwrap();
    assert_eq!((&resolved.failed_reads()[0], resolved.buffers()[0].size), (&(TABLE..TABLE + 16), Some(0)));

    let mut reentrant = |address, bytes: &mut [u8]| {
        emulator.resolve(&shader, &Layout::default(), 12).is_ok() && (&table(4)).read(address, bytes)
    };
    emulator.runtime.resolve(&shader, &draw, &mut reentrant, &mut resolved).unwrap();
    assert_eq!((resolved.failed_reads().len(), spelled(&resolved).stride), (0, 4));
}
