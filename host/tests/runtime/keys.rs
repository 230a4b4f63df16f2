//! What is shared, what is kept apart, and what a second start has to build.

use std::fs::{self, File};
use std::time::SystemTime;

use hotshade::runtime::{Layout, Schedule};
use hotshade_plugin_api::compile::{BindingRole, Feature, Register, Target};

use crate::fakes::{END, MODE, checksum};
use crate::harness::*;

#[test]
fn padding_load_address_and_idle_register_bits_make_no_new_entry() {
    let emulator = Emulator::start("");
    let mode = |value| Register { id: MODE, value };
    let other = Register { id: 0xB900, value: 9 };
    let requests = [
        (CODE, None, vec![1, END], vec![mode(0x01)]),
        (CODE, Some(16), vec![1, END, 0xBAD, 0xBAD], vec![mode(0x01)]),
        (0x7_0000_0FFC, None, vec![1, END, 5], vec![other, mode(0xFF01)]),
    ];
    for (address, size, words, registers) in requests {
        let shader =
            emulator.register_at(address, size, &registers, Schedule::Now, &mut &code(address, &words)).unwrap();
        assert_eq!(emulator.draw(&shader).unwrap().checksum, checksum(&[1, END]) ^ 1);
    }
    assert_eq!(emulator.work(), (1, 1));
}

#[test]
fn a_late_word_a_register_bit_or_the_target_makes_a_new_entry() {
    let emulator = Emulator::start("");
    for last in [1, 2] {
        let words = [&[3; 5000][..], &[last, END]].concat();
        assert_eq!(emulator.show(&words).checksum, checksum(&words));
    }
    assert_eq!(emulator.work().0, 2);

    let shader = emulator.register(&[END], Schedule::Deferred).unwrap();
    let again = |registers: &[Register], target| {
        emulator.draw(&emulator.runtime.register_again(&shader, registers, &target, Schedule::Now).unwrap()).unwrap()
    };
    assert_eq!(again(&[Register { id: MODE, value: 4 }], Target::desktop()).checksum, checksum(&[END]) ^ 4);
    assert_eq!(again(&[], Target::desktop()), again(&[], Target::desktop().with(Feature::EXACT_FLOATS, 1)));
    assert_eq!(emulator.work().0, 5);
}

#[test]
fn a_new_layout_or_shape_needs_a_module_and_no_compile() {
    let emulator = Emulator::start("");
    let shader = emulator.register(&[END], Schedule::Now).unwrap();
    let moved = Layout::new([(BindingRole::BUFFERS, 2, 7)], 32..64).unwrap();
    for _ in 0..2 {
        for (layout, push_offset, place) in [(&Layout::default(), 0, (0, 0)), (&moved, 32, (2, 7))] {
            // More shapes than a shader remembers.
            for stride in 0..20 {
                let resolved = emulator.resolve(&shader, layout, stride).unwrap();
                assert_eq!((spelled(&resolved).push_offset, spelled(&resolved).stride), (push_offset, stride));
                let binding = resolved.modules().next().unwrap().bindings().next().unwrap();
                assert_eq!((binding.set, binding.binding), place);
            }
        }
        assert_eq!(emulator.work(), (1, 40));
    }
    let clash = Layout::new([(BindingRole::RANGE_TABLE, 0, 1), (BindingRole::BUFFERS, 0, 1)], 0..0).unwrap_err();
    assert_eq!(clash.to_string(), "the layout has buffers at set 0, binding 1, and range-table at set 0, binding 1");
}

#[test]
fn an_update_rebuilds_once_and_a_loaded_entry_equals_a_built_one() {
    let folder = tempfile::tempdir().unwrap();
    let session = |options| {
        let emulator = Emulator::with_cache(options, folder.path());
        let resolved = emulator.resolve(&emulator.register(&[1, END], Schedule::Now).unwrap(), &Layout::default(), 4);
        let work = emulator.work();
        emulator.stop();
        (resolved.unwrap(), work)
    };
    let ((built, cold), (loaded, warm)) = (session(""), session(""));
    assert_eq!((cold, warm), ((1, 1), (0, 0)));
    assert!(built.modules().eq(loaded.modules()));
    assert_eq!((built.buffers(), built.draw_words()), (loaded.buffers(), loaded.draw_words()));

    assert_eq!(session("policy.residency = 'keep-all'").1, (0, 0), "policies are in no key");
    for update in ["options.toy.flavour = 1", "options.second.flavour = 1", "options.spell.flavour = 1"] {
        assert_eq!([session(update).1, session(update).1], [(1, 1), (0, 0)], "{update}");
    }
    let unchanged = session("options.second.flavour = 1").0;
    assert_eq!(unchanged.modules().next().unwrap().hash(), built.modules().next().unwrap().hash());
}

#[test]
fn a_copied_cache_with_other_file_times_builds_nothing() {
    let (original, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let first = Emulator::with_cache("", original.path());
    let expected = first.show(&[1, END]);
    first.stop();
    for file in fs::read_dir(original.path()).unwrap().map(Result::unwrap).filter(|file| file.path().is_file()) {
        let path = copy.path().join(file.file_name());
        fs::write(&path, fs::read(file.path()).unwrap()).unwrap();
        File::options().write(true).open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    let second = Emulator::with_cache("", copy.path());
    assert_eq!((second.show(&[1, END]), second.work()), (expected, (0, 0)));
}

#[test]
fn entries_that_are_evicted_with_no_folder_are_built_again() {
    let emulator = Emulator::start_with("", |config| config.cache.memory_budget = 1);
    let shaders = [1, 2, 3].map(|tag| emulator.register(&[tag, END], Schedule::Now).unwrap());
    for (tag, shader) in (1..).zip(&shaders).cycle().take(9) {
        assert_eq!(emulator.draw(shader).unwrap().checksum, checksum(&[tag, END]));
    }
    assert_eq!(emulator.work(), (3 + 9, 9), "one compile serves a whole draw");
}
