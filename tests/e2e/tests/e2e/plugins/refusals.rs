//! A module that is cut short, foreign, of another ABI or faulty is turned away with its reason, and the host goes on.

use hotshade_plugin_api::policy::{Advice, Memory, Slot, View};

use super::*;

/// Lands each module over a good one, which must stay active.
#[track_caller]
fn assert_refused(host: &Host, cases: impl IntoIterator<Item = (Vec<u8>, &'static str)>) {
    host.land(FILE, pass("good"));
    for (module, expected) in cases {
        assert_contains(&reason(&host.land(FILE, module)), expected);
        assert_eq!(host.build(), "good");
    }
}

#[test]
fn a_module_cut_short_or_with_a_blank_tail_is_refused_without_a_helper() {
    let host = Host::start_with(|settings| settings.helper = Some("no-such-program".into()));
    let whole = pass("other");
    let lengths = [64, 4096, whole.len() / 10, whole.len() / 2, whole.len() - 1];
    let cut = lengths.into_iter().chain([0]).map(|length| whole[..length].to_vec());
    let blank = lengths[..4].iter().map(|&length| [&whole[..length], &vec![0; whole.len() - length]].concat());
    assert_refused(&host, cut.chain(blank).map(|module| (module, "cut short or damaged")));
}

#[test]
fn a_foreign_file_is_refused() {
    let mut other_machine = pass("other");
    // The header's machine becomes EM_RISCV, or IMAGE_FILE_MACHINE_ARM64.
    let (offset, machine, foreign) = match cfg!(windows) {
        false => (18, 243u16, "built for another system: Elf on Riscv64"),
        true => (usize::from(other_machine[0x3c]) + 4, 0xaa64, "built for another system: Pe on Aarch64"),
    };
    other_machine[offset..offset + 2].copy_from_slice(&machine.to_le_bytes());
    let no_entry_point = patched(pass("other"), "root_bmodule_bloader", "root_bmodule_bloadex");
    let cases = [
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "not a library for this system"),
        (other_machine, foreign),
        (no_entry_point, "not a hotshade plugin"),
        (patched(pass("other"), NAME, "sub\nect-0"), "is no name for a plugin"),
    ];
    assert_refused(&Host::start(), cases);
}

#[test]
fn a_module_of_another_abi_is_refused() {
    let cases = [
        (fs::read(e2e::module("test-no-layout")).unwrap(), "another ABI: it carries no layout"),
        (fs::read(e2e::module("test-other-root")).unwrap(), "another ABI: the layout of its entry point differs"),
        (patched(pass("other"), "abi stable library", "abi stable LIBRARY"), "another version of abi_stable"),
        (patched(pass("other"), "hotshade.pass/1", "hotshade.pass/9"), "another ABI: this host knows no table"),
        // A field of a type that the pass's table reaches only through `&mut Function`.
        (patched(pass("other"), "phi_sources", "phi_origins"), "another ABI: the layout of hotshade.pass/1 differs"),
    ];
    assert_refused(&Host::start(), cases);
}

#[test]
fn a_module_that_fails_as_it_loads_never_enters_the_host() {
    let whole = pass("other");
    let hollow = [&whole[..whole.len() / 50], &vec![0; whole.len() / 2], &whole[whole.len() / 50 + whole.len() / 2..]];
    let cases = [
        (pass("crash-in-load"), "it crashed when it was tried"),
        (pass("crash-in-new"), "it crashed when it was tried"),
        (pass("panic-in-load"), "panicked at tests/modules/src/lib.rs"),
        (hollow.concat(), ""),
    ];
    let host = Host::start();
    assert_refused(&host, cases);
    host.land(FILE, pass("print-in-load"));
    assert_eq!(host.build(), "print-in-load");
}

#[test]
fn a_module_that_stalls_is_given_up_on() {
    // Loaded now, it needs no helper below, where a busy machine could outlast the short patience.
    Host::start().land(FILE, pass("good"));
    let host = Host::start_with(|settings| settings.patience = Duration::from_secs(10));
    assert_refused(&host, [(pass("stall-in-load"), "it stalled for 10s when it was tried")]);
    let status = host.land("hotshade.toml", format!("passes = [\"{NAME}\"]\noptions.{NAME}.level = 999"));
    assert_eq!(status.unmet[NAME], "it stalled for 10s in new");
    assert_eq!(ask(&host.pass()).level, 1);
}

// Windows has no SIGCHLD.
#[cfg(unix)]
#[test]
fn a_host_that_ignores_sigchld_still_gets_the_verdict() {
    let dir = directory();
    let in_such_a_host = || {
        let inner = command(dir.path(), &["use", NAME]);
        let mut outer = Command::new("env");
        outer.arg("--ignore-signal=CHLD").arg(inner.get_program()).args(inner.get_args());
        outer
    };
    land(dir.path(), "libsubject_0.so", pass("crash-in-load"));
    // With no exit status to quote.
    assert!(e2e::failure(&mut in_such_a_host()).ends_with("it crashed when it was tried"));
    land(dir.path(), "libsubject_0.so", pass("good"));
    assert_eq!(String::from_utf8_lossy(&e2e::succeed(&mut in_such_a_host()).stderr), "");
}

#[test]
fn a_renamed_command_is_still_its_own_helper() {
    let (dir, elsewhere) = (directory(), directory());
    let (inner, renamed) = (command(dir.path(), &["use", NAME]), elsewhere.path().join("hotshade-x86_64.exe"));
    // A copy written by this process could still be open in a child that another test is starting.
    #[cfg(unix)]
    e2e::succeed(Command::new("cp").arg(inner.get_program()).arg(&renamed));
    #[cfg(windows)]
    fs::copy(inner.get_program(), &renamed).unwrap();
    land(dir.path(), "libsubject_0.so", pass("crash-in-load"));
    assert_contains(&e2e::failure(Command::new(renamed).args(inner.get_args())), "it crashed when it was tried");
}

#[test]
fn loading_stops_before_thread_local_keys_run_out() {
    let dir = directory();
    land(dir.path(), "a.so", pass("hog-keys-in-load"));
    land(dir.path(), "libsubject_1.so", patched(pass("good"), NAME, "subject-1"));
    let cause = e2e::failure(&mut command(dir.path(), &["use", "subject-1"]));
    assert_contains(&cause, "nearly out of thread-local keys");
}

#[test]
fn a_pass_that_panics_is_set_aside_and_its_predecessor_returns() {
    let host = Host::start();
    host.land(FILE, pass("good"));
    host.land(FILE, pass("panic-in-run"));
    assert_contains(&question(&host.pass()), "the plugin panicked at tests/modules/src/lib.rs");
    assert_eq!(host.build(), "good");
    assert!(reason(&host.plugins.status()).ends_with(": as asked"));

    // The same content is not given another chance, and a fix is.
    host.land(FILE, pass("panic-in-run"));
    assert_eq!(host.build(), "good");
    host.land(FILE, pass("fixed"));
    assert_eq!(host.build(), "fixed");
    assert!(host.plugins.set_aside(host.pass().identity, "it stalled"));
    assert_eq!(host.build(), "good");
}

#[test]
fn a_policy_that_panics_gives_its_slot_back() {
    let host = Host::start();
    host.land(FILE, variant("test-policy", "panic-in-run"));
    host.land("hotshade.toml", "policy.residency = \"keep-all\"");
    host.land("hotshade.toml", format!("policy.residency = \"{NAME}\""));
    let mut policy = host.plugins.current().policy(Slot::RESIDENCY).unwrap().create().unwrap();
    policy.advise(&[], &View::new(0, Memory::default(), "", &[]), &mut Advice::default());
    assert_eq!(host.plugins.current().policy(Slot::RESIDENCY).unwrap().name, "keep-all");
    assert!(!policy.serves(Slot::RESIDENCY), "it is not called again");
}

#[test]
fn a_panic_prints_nothing_and_a_log_record_reaches_the_host() {
    let dir = directory();
    let errors = |behaviour| {
        land(dir.path(), FILE, pass(behaviour));
        let mut command = command(dir.path(), &["use", NAME]);
        String::from_utf8(command.env("RUST_BACKTRACE", "1").env("HOTSHADE_LOG", "info").output().unwrap().stderr)
            .unwrap()
    };
    let panicked = errors("panic-in-new");
    assert_contains(panicked.lines().last().unwrap(), "as asked");
    let ours = |line: &str| ["info: ", "warn: ", "error: "].iter().any(|level| line.starts_with(level));
    assert!(panicked.lines().all(ours), "{panicked}");
    assert_contains(&errors("log-in-new"), "info: hello from new\n");
}

#[cfg(windows)]
#[test]
fn a_copy_that_an_earlier_run_left_is_deleted_at_a_later_load() {
    let (dir, temporary) = (directory(), directory());
    let load = || e2e::succeed(command(dir.path(), &["use", NAME]).env("TMP", temporary.path()));
    let copies = || fs::read_dir(&temporary).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    land(dir.path(), FILE, pass("good"));
    load();
    let [left] = copies().try_into().unwrap();
    let yesterday = std::time::SystemTime::now() - Duration::from_secs(86_400);
    fs::File::options().write(true).open(&left).unwrap().set_modified(yesterday).unwrap();
    load();
    assert!(copies().len() == 1 && !left.exists(), "{:?}", copies());
}

// The access lists of Windows have their tests beside the code that reads them.
#[cfg(unix)]
#[test]
fn what_other_users_can_write_is_refused() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let chmod = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    let dir = directory();
    // Any group but root's may be the user's private one.
    let for_the_group = (dir.path().metadata().unwrap().gid() == 0).then_some(0o770);
    for mode in [0o777, 0o1777, 0o703].into_iter().chain(for_the_group) {
        chmod(dir.path(), mode);
        let error = Plugins::open(settings(dir.path())).err().unwrap();
        assert_contains(&error.to_string(), &format!("{}: other users can write to it", dir.path().display()));
    }

    let host = Host::start();
    host.land(FILE, pass("good"));
    chmod(&host.dir.path().join(FILE), 0o666);
    assert_contains(&reason(&host.settle()), "other users can write to it");
    chmod(host.dir.path(), 0o777);
    land(host.dir.path(), FILE, pass("other"));
    assert_contains(&e2e::wait_for("the refusal", || host.plugins.status().error), "other users can write to it");
    assert_eq!(host.build(), "good");
}

// On Windows a pipe cannot lie in a directory.
#[cfg(unix)]
#[test]
fn a_pipe_with_a_modules_name_hangs_nothing() {
    let host = Host::start();
    e2e::succeed(Command::new("mkfifo").arg(host.dir.path().join(FILE)));
    assert_eq!(reason(&host.settle()), "it is not a regular file");
}
