//! `run`, `compile` and `doctor` on small jobs of real RDNA code, on the device and on the interpreter.

use std::fs;
use std::process::{Command, Stdio};

use e2e::{failure, hotshade, json, succeed, without_vulkan};
use serde_json::{Value, json};
use tempfile::TempDir;

/// With `i = 32 * group + lane`, sets `buffer[i] = 2 * buffer[i] + i`. The descriptor is in s[0:3].
pub const DOUBLE_AND_ADD: &str = "
    000046d7 040a0104  82000234  001030e0 01020080  703f8cbf  020046d7 02030104  001070e0 01020080  000081bf";
/// Stores each lane's id through the pointer in s[0:1].
const STORE_THROUGH_POINTER: &str = "82000234  008070dc 01000000  000081bf";
/// `s_cmp_eq_u32 s0, s1`, and `s_cbranch_scc1` back to it.
const SPIN: &str = "000106bf feff85bf 000081bf";
/// `v_lshlrev_b32`, then `image_bvh_intersect_ray`.
pub const TRACE_A_RAY: &str = "82000234  019f98f1 09040100  000081bf";

const DATA: u64 = 0x2_0000_0004;
pub const RAW_BUFFER: u32 = 0x3101_6FAC;

pub fn hex(words: impl IntoIterator<Item = u32>) -> String {
    words.into_iter().map(|word| format!("{:08x}", word.swap_bytes())).collect()
}

/// Two workgroups of 32 lanes, over 70 words that all hold 100.
pub fn job(code: &str, user_data: [u32; 4]) -> Value {
    json!({
        "format": "hotshade-job/1",
        "memory": [{"address": "0x1000", "hex": code}, {"address": DATA, "hex": hex([100; 70])}],
        "registers": {
            "COMPUTE_PGM_RSRC2": 4 << 1 | 1 << 7, "COMPUTE_DISPATCH_INITIATOR": "0x8001",
            "COMPUTE_NUM_THREAD_X": 32, "COMPUTE_NUM_THREAD_Y": 1, "COMPUTE_NUM_THREAD_Z": 1,
            "COMPUTE_USER_DATA_0": user_data[0], "COMPUTE_USER_DATA_1": user_data[1],
            "COMPUTE_USER_DATA_2": user_data[2], "COMPUTE_USER_DATA_3": user_data[3],
        },
        "shaders": [{"stage": "compute", "address": "0x1000"}],
        "dispatch": [2, 1, 1],
        "read": [{"address": DATA, "size": 280}, {"address": DATA + 1, "size": 3}],
    })
}

/// `hotshade COMMAND job.json`, in a folder that holds the job.
pub fn on(folder: &TempDir, command: &str, job: &Value) -> Command {
    fs::write(folder.path().join("job.json"), job.to_string()).unwrap();
    let mut hotshade = hotshade();
    hotshade.current_dir(folder).args([command, "job.json"]);
    hotshade
}

#[test]
fn the_device_and_the_interpreter_run_a_job_and_keep_to_the_buffers_size() {
    let folder = tempfile::tempdir().unwrap();
    let job = job(DOUBLE_AND_ADD, [4, 2, 4 * 50, RAW_BUFFER]);
    let expected = hex((0..70).map(|index| if index < 50 { 200 + index } else { 100 }));
    let read = json!([{"address": "0x200000004", "hex": expected}, {"address": "0x200000005", "hex": "000000"}]);
    for flags in [&[][..], &["--passes", "none"], &["--float", "native"]] {
        let report = json(on(&folder, "run", &job).arg("--validate").args(flags));
        assert_eq!(
            (&report["read"], &report["builds"], &report["fault"]),
            (&read, &json!(1), &Value::Null),
            "{flags:?}"
        );
    }
    assert_eq!(json(without_vulkan(&mut on(&folder, "run", &job)).arg("--interpret"))["read"], read);
    let text = String::from_utf8(succeed(&mut on(&folder, "run", &job)).stdout).unwrap();
    assert!(text.starts_with("0x000200000004  000000c8 000000c9 "), "{text}");
}

#[test]
fn an_access_outside_guest_memory_is_dropped_and_reported() {
    let folder = tempfile::tempdir().unwrap();
    // Only the last lane's word lies past the region.
    let job = job(STORE_THROUGH_POINTER, [4 + 4 * 39, 2, 0, 0]);
    for flag in ["--validate", "--interpret"] {
        let report = json(on(&folder, "run", &job).arg(flag));
        assert_eq!(report["read"][0]["hex"], hex([100; 39].into_iter().chain(0..31)), "{flag}");
        assert_eq!(report["fault"], format!("{:#x}", DATA + 280), "{flag}");
    }
}

#[test]
fn a_descriptor_that_reaches_past_guest_memory_is_reported_only_if_an_access_does() {
    let folder = tempfile::tempdir().unwrap();
    // The 64 lanes stay within memory, pass its end, or miss it.
    for (base, changed, outside) in [(4, 0..64, 0..0), (4 + 4 * 60, 60..70, 284..500), (0x1000, 0..0, 0x1000..0x1100)] {
        for flag in ["--validate", "--interpret"] {
            let report = json(on(&folder, "run", &job(DOUBLE_AND_ADD, [base, 2, !3, RAW_BUFFER])).arg(flag));
            let expected = (0..70u32).map(|it| if changed.contains(&it) { 200 + it - changed.start } else { 100 });
            assert_eq!(report["read"][0]["hex"], hex(expected), "{base} {flag}");
            let fault = report["fault"].as_str().map(|text| u64::from_str_radix(&text[2..], 16).unwrap() - (2 << 32));
            assert!(fault.map_or(outside.is_empty(), |it| outside.contains(&it)), "{base} {flag}: {fault:?}");
        }
    }
}

#[test]
fn a_second_command_on_one_cache_builds_nothing() {
    let (folder, job) = (tempfile::tempdir().unwrap(), job(DOUBLE_AND_ADD, [4, 2, 256, RAW_BUFFER]));
    for (command, flags) in [("run", &[][..]), ("compile", &["--out", "out"])] {
        let [mut first, mut second] =
            [(); 2].map(|()| json(on(&folder, command, &job).args(flags).args(["--cache", "cache é"])));
        assert_eq!((first["builds"].take(), second["builds"].take()), (json!(1), json!(0)), "{command}");
        // Whether a driver stores anything is its own affair.
        [&mut first, &mut second].into_iter().for_each(|report| report["driver_builds"] = Value::Null);
        assert_eq!(first, second);
    }
}

#[test]
fn compile_needs_no_device_no_dispatch_and_no_descriptor() {
    let folder = tempfile::tempdir().unwrap();
    let compiled = |job: &Value| {
        json(without_vulkan(&mut on(&folder, "compile", job)).args(["--out", "new/out", "--ir"]));
        fs::read(folder.path().join("new/out/compute.spv")).unwrap()
    };
    let mut bare = job(DOUBLE_AND_ADD, [0; 4]);
    bare.as_object_mut().unwrap().retain(|field, _| field != "dispatch" && field != "read");
    let assumed = compiled(&bare);
    succeed(Command::new("spirv-val").args(["--target-env", "vulkan1.2", "new/out/compute.spv"]).current_dir(&folder));
    assert!(fs::read_to_string(folder.path().join("new/out/compute.ir")).unwrap().starts_with("function compute"));
    assert_eq!(assumed, compiled(&job(DOUBLE_AND_ADD, [16, 2, 256, RAW_BUFFER])), "a plain raw buffer is assumed");
    assert_ne!(assumed, compiled(&job(DOUBLE_AND_ADD, [16, 2 | 8 << 16, 32, 0xFAC])), "one that is there is used");
}

#[test]
fn each_failure_ends_in_one_line_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let run = |job: &Value, flags: &[&str]| failure(on(&folder, "run", job).args(flags));
    let mut good = job(DOUBLE_AND_ADD, [4, 2, 256, RAW_BUFFER]);

    let unsupported = run(&job(TRACE_A_RAY, [0; 4]), &[]);
    assert!(unsupported.starts_with("error: job.json: compute shader: at +0x4: "), "{unsupported}");
    assert!(unsupported.contains("image_bvh_intersect_ray"), "{unsupported}");
    assert!(run(&job("82000234", [0; 4]), &[]).starts_with("error: job.json: compute shader: "));
    assert!(run(&job(SPIN, [0; 4]), &["--interpret", "--timeout", "0.2"]).ends_with("it may never end"));
    assert!(
        run(&good, &["--device", "abacus"]).starts_with("error: cannot use the Vulkan device \"abacus\": the drivers")
    );
    assert!(run(&good, &["--float", "sloppy"]).starts_with("error: invalid value 'sloppy' for '--float"));
    assert!(run(&good, &["--plugins", "nowhere"]).contains("nowhere: cannot be the plugin directory"));
    assert!(failure(without_vulkan(&mut on(&folder, "run", &good))).ends_with("install a driver, or pass --interpret"));
    assert!(
        failure(on(&folder, "compile", &good).args(["--out", "job.json"])).starts_with("error: job.json: cannot make")
    );

    good["dispatch"] = json!([1, 1, u32::MAX]);
    assert!(run(&good, &[]).contains("workgroups are more than the device's"));
    // Minutes of work, which the command must not wait for, not even as it exits.
    good["dispatch"] = json!([65535, 65535, 1]);
    assert!(
        run(&good, &["--timeout", "0.5"]).ends_with("the device did not finish within 500ms; the shader may never end")
    );
    good["dispatch"] = Value::Null;
    assert_eq!(run(&good, &[]), "error: job.json: dispatch: missing, as is a draw, so there is nothing to run");
}

#[test]
fn a_reader_that_goes_away_is_no_failure() {
    let folder = tempfile::tempdir().unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    succeed(on(&folder, "run", &job(DOUBLE_AND_ADD, [0; 4])).arg("--interpret").stdout(Stdio::from(writer)));
}

#[test]
fn doctor_reports_a_device_or_why_there_is_none() {
    let report = json(hotshade().arg("doctor"));
    assert_eq!(report["device"], report["devices"][0]["name"].as_str().expect("the tests need a Vulkan device"));
    assert_eq!(report["devices"][0]["features"]["bufferDeviceAddress"], true);
    let report = json(without_vulkan(hotshade().arg("doctor")));
    assert_eq!((&report["device"], &report["devices"]), (&Value::Null, &json!([])));
    assert!(report["problem"].as_str().unwrap().starts_with("no Vulkan device: "));
}

#[test]
fn the_manuals_job_gives_what_the_manual_shows() {
    let page = fs::read_to_string(e2e::root().join("docs/jobs.md")).unwrap();
    let block = |language: &str| page.split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    let (folder, job) = (tempfile::tempdir().unwrap(), serde_json::from_str(block("json")).unwrap());
    let printed = String::from_utf8(succeed(&mut on(&folder, "run", &job)).stdout).unwrap();
    assert_eq!(printed.lines().next().unwrap(), block("console").lines().last().unwrap());
}
