//! The programs in `files/`. Each says in its name whether its lanes may run alone, and in its first line why.

use hotshade_plugin_api::compile::{BindingRole, Feature, Mapping};

use crate::case_of;
use crate::device::{GENERAL, Setup, USUAL, check, roles, run};

/// Gives each thread a place of 64 bytes, `%out`, and the two words `%a` and `%b` that it holds.
const PROLOGUE: &str = "start:
  %high = user_data [1]
  %group = group_id [0]
  %thread = local_id [0]
  %first = shl %group, 7
  %id = iadd %first, %thread
  %offset = shl %id, 6
  %buffer = descriptor 0, %high, 16384, 0x30000000
  %out = element %buffer, 0, %offset, 0
  %pair = load %out, true [bytes=8]
  %a = extract %pair [0]
  %b = extract %pair [1]
";

fn program(body: &str, wave: u32, threads: u32) -> String {
    let sizes = format!("wave-size={wave} group-size-x={threads} group-size-y=1 group-size-z=1");
    format!(
        "function compute {sizes} shared-bytes=512 private-bytes=4\n{PROLOGUE}{}",
        body.replace("LAST_HALF", &(wave / 32 - 1).to_string())
    )
}

/// The files whose name starts so, at both wave sizes. A workgroup is one wave, unless a file gives its `threads:`.
fn programs(prefix: &str) -> Vec<(String, String)> {
    let mut programs = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/files")).unwrap() {
        let (name, path) = entry.map(|entry| (entry.file_name().into_string().unwrap(), entry.path())).unwrap();
        let body = std::fs::read_to_string(path).unwrap();
        let threads = body.lines().find_map(|line| line.strip_prefix("; threads: ")?.parse().ok());
        for wave in [32, 64].into_iter().filter(|_| name.starts_with(prefix)) {
            programs.push((format!("{name} at wave{wave}"), program(&body, wave, threads.unwrap_or(wave))));
        }
    }
    assert!(!programs.is_empty());
    programs
}

#[test]
fn lanes_run_alone_where_that_is_right() {
    for (name, text) in programs("alone-") {
        assert_eq!(check(&name, &case_of(&text, 1), USUAL), Mapping::ONE_LANE, "{name}");
        assert_ne!(check(&name, &case_of(&text, 2), GENERAL), Mapping::ONE_LANE, "{name}");
    }
}

#[test]
fn lanes_see_each_other() {
    for (name, text) in programs("together-") {
        assert_ne!(check(&name, &case_of(&text, 3), USUAL), Mapping::ONE_LANE, "{name}");
    }
}

#[test]
fn a_host_without_subgroups_carries_a_whole_wave_on_one_invocation() {
    for (name, text) in programs("together-lane-access") {
        let setup = Setup { features: &[(Feature::SUBGROUP_SIZES, 0)], ..USUAL };
        assert_eq!(check(&name, &case_of(&text, 4), setup), Mapping::SEVERAL_LANES);
    }
}

#[test]
fn wide_atomics_need_no_workspace_where_the_lds_has_them() {
    for (name, text) in programs("alone-lds-wide-atomics") {
        for has_them in [false, true] {
            let setup = Setup { features: &[(Feature::SHARED_INT64_ATOMICS, has_them.into())], ..USUAL };
            assert_eq!(roles(&case_of(&text, 8), setup).contains(&BindingRole::WORKSPACE), !has_them, "{name}");
        }
    }
}

#[test]
fn an_access_outside_guest_memory_is_dropped_and_reported() {
    let body = "%address = pack 16376, %high\n%edge = global %address\n%words = load %edge, true [bytes=16]
        store %out, %words, true [bytes=16]\nend";
    let case = case_of(&program(body, 32, 1), 5);
    let outcome = run(&case, USUAL).unwrap();
    assert_eq!(outcome.fault, Some(case.memory.address + 16384));
    assert_eq!(outcome.memory[..16], [&case.memory.bytes[16376..], &[0; 8]].concat());
}

#[test]
fn a_missing_feature_names_the_instruction_that_wants_it() {
    let body = "%wide = u32_to_f64 %a @0x40\n%top = high %wide\nstore %out, %top, true\nend";
    let setup = Setup { features: &[(Feature::FLOAT64, 0)], ..USUAL };
    let error = run(&case_of(&program(body, 32, 1), 6), setup).err().unwrap();
    let cause = "at +0x40: u32_to_f64 needs shaderFloat64, which the target lacks; enable it on the Vulkan device";
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_wide_atomic_on_an_image_is_refused_at_its_instruction() {
    let body = "%image = image 0, 0, 0, 0, 0, 0, 0, 0\n%texel = texel %image, %a, %b, 0, 0 [2d]
        %old = atomic %texel, 1L, 1L, true [umax] @0x40\nend";
    let error = run(&case_of(&program(body, 32, 1), 9), USUAL).err().unwrap();
    assert!(error.contains("at +0x40: 64-bit atomics on images are not supported"), "{error}");
}

#[test]
fn lanes_that_contend_for_a_word_each_get_another_old_value() {
    let body = "%counter = element %buffer, 0, 16380, 0\n%old = atomic %counter, -1, -1, true [inc]
        store %out, %old, true\nend";
    let mut case = case_of(&program(body, 32, 32), 7);
    case.groups = [1; 3];
    case.memory.bytes[16380..].fill(0);
    let mut tickets: Vec<u8> = run(&case, USUAL).unwrap().memory.into_iter().step_by(64).take(32).collect();
    tickets.sort_unstable();
    assert_eq!(tickets, Vec::from_iter(0..32));
}
