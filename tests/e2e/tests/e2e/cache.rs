//! `hotshade cache`, and the demo on a cache folder that is mistreated while it plays.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::{failure, hotshade, json};
use serde_json::Value;

fn cache(arguments: &[&str], folder: &Path) -> Command {
    let mut command = hotshade();
    command.arg("cache").args(arguments).arg(folder);
    command
}

fn builds(folder: &Path) -> Value {
    json(hotshade().args(["demo", "--interpret", "--shaders", "16", "--frames", "3", "--cache"]).arg(folder))["builds"]
        .clone()
}

fn packs(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "pack" || extension == "open")).collect()
}

#[test]
fn a_cache_is_counted_checked_compacted_mended_and_pruned() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_eq!(builds(folder), 16);
    let stats = json(&mut cache(&["stats"], folder));
    assert_eq!(stats["bytes"], packs(folder).iter().map(|pack| pack.metadata().unwrap().len()).sum::<u64>());
    assert!(stats["kinds"].as_array().unwrap().iter().any(|kind| kind["name"] == "spirv" && kind["entries"] == 16));
    assert_eq!(json(&mut cache(&["verify"], folder))["entries"], stats["entries"]);

    let compacted = json(&mut cache(&["compact"], folder));
    assert_eq!(compacted["entries"], stats["entries"]);
    assert!(compacted["bytes"].as_u64().unwrap() * 2 < stats["bytes"].as_u64().unwrap(), "{compacted}");
    assert_eq!(builds(folder), 0);

    let (pack, entries) = (packs(folder).remove(0), stats["entries"].as_u64().unwrap());
    let mut bytes = fs::read(&pack).unwrap();
    bytes[70] ^= 1;
    fs::write(&pack, &bytes).unwrap();
    let cause = failure(&mut cache(&["verify"], folder));
    assert!(cause.contains(pack.to_str().unwrap()) && cause.contains("fails its checksum"), "{cause}");
    assert_eq!(fs::read(&pack).unwrap(), bytes);
    assert_eq!(json(&mut cache(&["compact"], folder))["entries"], entries - 1);
    assert_eq!(json(&mut cache(&["verify"], folder))["faults"], 0);

    assert_eq!(json(&mut cache(&["prune"], folder))["entries"], entries - 1);
    let pruned = json(&mut cache(&["prune", "--max-size", "10 KB"], folder));
    assert!((1..=10_000).contains(&pruned["bytes"].as_u64().unwrap()), "{pruned}");
}

#[test]
fn a_folder_that_is_missing_is_named_and_an_empty_one_stays_empty() {
    let folder = tempfile::tempdir().unwrap();
    for task in ["stats", "verify", "compact", "prune"] {
        assert!(failure(&mut cache(&[task], &folder.path().join("absent"))).contains("absent"));
        assert_eq!(json(&mut cache(&[task], folder.path()))["entries"], 0);
    }
    assert!(failure(&mut cache(&["prune", "--max-size", "big"], folder.path())).contains("expected a size"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[cfg(target_os = "linux")]
mod mistreated {
    #![allow(unsafe_code)]

    use std::os::unix::fs::{FileExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    use e2e::{Demo, succeed, wait_for};

    use super::*;

    /// Makes permissions bind the title even if the test runs as root, and makes a limit on file sizes fail its writes
    /// as a full disk would, instead of ending it.
    fn make_ordinary(command: &mut Command) {
        const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
        // SAFETY: both calls are safe between fork and exec. The first fails for a user who has nothing to drop.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
                Ok(())
            });
        }
    }

    fn each_pack(folder: &Path, harm: impl Fn(&fs::File, u64)) {
        for file in packs(folder).iter().filter_map(|pack| fs::File::options().write(true).open(pack).ok()) {
            harm(&file, file.metadata().unwrap().len());
        }
    }

    /// Waits for one of the cache's counters to rise, doing `meanwhile` before each look.
    fn until_rise(demo: &mut Demo, counter: &str, meanwhile: impl Fn()) {
        let read = |status: &Value| status.pointer(&format!("/cache/{counter}")).unwrap().as_u64();
        let before = read(&demo.wait_until("a status", |_| true));
        meanwhile();
        demo.wait_until(counter, |status| read(status) > before || (meanwhile(), false).1);
        demo.play(3);
    }

    #[test]
    fn the_demo_stays_right_while_its_folder_is_damaged_filled_made_read_only_and_deleted() {
        let parent = tempfile::tempdir().unwrap();
        let folder = &parent.path().join("cache");
        let mut demo = Demo::start_with(|command, _| {
            make_ordinary(command.args(["--shaders", "16", "--memory-budget", "20000", "--cache"]).arg(folder));
        });
        let scribble = || each_pack(folder, |file, len| file.write_all_at(&vec![0x5a; len as usize], 0).unwrap());
        let cut = || each_pack(folder, |file, len| file.set_len(len / 3).unwrap());
        until_rise(&mut demo, "misses/damaged", scribble);

        let limit = |demo: &Demo, bytes: &str| {
            succeed(Command::new("prlimit").arg(format!("--pid={}", demo.id())).arg(format!("--fsize={bytes}:")));
        };
        limit(&demo, "32768");
        until_rise(&mut demo, "write_failures", scribble);
        limit(&demo, "unlimited");
        until_rise(&mut demo, "bytes_written", scribble);

        fs::set_permissions(folder, fs::Permissions::from_mode(0o555)).unwrap();
        until_rise(&mut demo, "writes_dropped", cut);
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        until_rise(&mut demo, "bytes_written", || ());

        until_rise(&mut demo, "misses/deleted", || _ = fs::remove_dir_all(folder));
        wait_for("the folder to come back", || packs(folder).pop());
        let log = demo.log();
        for cause in ["is damaged", "cannot write to", "deleted"] {
            assert_eq!(log.matches(cause).count(), 1, "{cause}:\n{log}");
        }
        demo.stop();
        assert_eq!(json(&mut cache(&["verify"], folder))["faults"], 0);
    }
}
