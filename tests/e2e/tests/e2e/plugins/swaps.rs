//! A module replaces its predecessor, however it arrives, while other threads are inside the old one.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use hotshade_plugin_api::policy::Slot;

use super::*;

#[test]
fn each_module_is_its_own_plugin() {
    let host = Host::start();
    host.land("a.so", pass("first"));
    host.land("b.so", patched(pass("second"), NAME, "subject-1"));
    host.land("hotshade.toml", "passes = [\"subject-1\", \"subject-0\"]");
    let builds: Vec<_> = host.plugins.current().passes.iter().map(|pass| ask(pass).behaviour).collect();
    assert_eq!(builds, ["second", "first"]);
}

#[test]
fn writing_over_a_loaded_file_swaps_it_and_leaves_the_old_code_working() {
    let host = Host::start();
    host.land(FILE, pass("old"));
    let old = host.pass();
    // As `cp` does it: the same file, emptied and then filled in parts.
    let mut file = fs::File::create(host.dir.path().join(FILE)).unwrap();
    let new = pass("new");
    file.write_all(&new[..new.len() / 2]).unwrap();
    assert_contains(&reason(&host.settle()), "cut short");
    assert_eq!(host.build(), "old");
    file.write_all(&new[new.len() / 2..]).unwrap();
    drop(file);

    assert!(host.settle().plugins.iter().all(|plugin| plugin.state != State::Refused));
    assert_eq!((host.build(), ask(&old).behaviour), ("new".into(), "old".into()));
    assert_ne!(host.pass().identity, old.identity);
}

#[test]
fn the_same_content_is_loaded_once_and_swapping_back_restores_the_key() {
    let host = Host::start();
    host.land(FILE, pass("one"));
    let (address, chain) = (ask(&host.pass()).address, host.plugins.current().chain);
    let generation = host.plugins.generation();
    host.land(FILE, pass("one"));
    assert_eq!(host.plugins.generation(), generation);

    host.land(FILE, pass("two"));
    assert_ne!((ask(&host.pass()).address, host.plugins.current().chain), (address, chain));
    host.land("another.so", pass("one"));
    assert_eq!((ask(&host.pass()).address, host.plugins.current().chain), (address, chain));
    assert_eq!(host.plugins.swaps(), 3);
}

#[test]
fn an_earlier_build_can_be_had_by_its_hash() {
    let host = Host::start();
    let hash = host.land(FILE, pass("one")).plugins[0].hash.clone().unwrap();
    host.land(FILE, pass("two"));
    let build = |name: &str| host.plugins.instance::<dyn Pass>(name, &[("level", "3")]).map(|pass| ask(&pass));
    let earlier = build(&format!("{NAME}@{}", &hash[..8])).unwrap();
    assert_eq!((earlier.behaviour.as_str(), earlier.level), ("one", 3));
    assert_eq!(build(NAME).unwrap().behaviour, "two");
    assert_contains(&build("subject-0@x").err().unwrap(), "it has no such build");
}

// Only Linux says how much of a mapping is resident, and Wine trims nothing.
#[cfg(target_os = "linux")]
#[test]
fn retired_code_gives_its_pages_back() {
    let resident_kib = |address: usize| {
        let maps = fs::read_to_string("/proc/self/smaps").unwrap();
        let holds_it = |line: &&str| {
            let bounds = line.split(['-', ' ']).take(2).map(|bound| usize::from_str_radix(bound, 16).ok());
            matches!(bounds.collect::<Vec<_>>()[..], [Some(start), Some(end)] if (start..end).contains(&address))
        };
        let line = maps.lines().skip_while(|line| !holds_it(line)).find(|line| line.starts_with("Rss:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    for (behaviour, passes) in [("retiring", format!("{NAME:?}")), ("never-active", String::new())] {
        let host = Host::start();
        host.land("hotshade.toml", format!("passes = [{passes}]"));
        host.land(FILE, pass(behaviour));
        let old = host.plugins.instance::<dyn Pass>(NAME, &[]).unwrap();
        let address = ask(&old).address;
        host.land(FILE, pass("successor"));
        // The host drops its own instance after the swap, which runs some of the code again.
        host.land(FILE, pass("third"));
        e2e::wait_for("the pages to go", || (resident_kib(address) <= 8).then_some(()));
        assert_eq!(ask(&old).behaviour, behaviour);
    }
}

#[test]
fn threads_that_are_inside_a_module_outlive_its_replacement() {
    let host = Host::start();
    host.land(FILE, pass("0"));
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut latest = 0;
                while !done.load(Ordering::Relaxed) {
                    let build = host.build().parse().unwrap();
                    assert!(build >= latest, "build {build} came after {latest}");
                    latest = build;
                    std::thread::yield_now();
                }
            });
        }
        let land_all = scope.spawn(|| (1..=10).for_each(|build| drop(host.land(FILE, pass(&build.to_string())))));
        let landed = land_all.join();
        done.store(true, Ordering::Relaxed);
        landed.unwrap();
    });
    assert_eq!(host.build(), "10");
}

// On Wine and on older Windows, a directory cannot go while a file in it is open.
#[cfg(unix)]
#[test]
fn the_watcher_follows_a_directory_that_is_deleted_and_made_again() {
    let host = Host::start();
    host.land(FILE, pass("before"));
    // The host may write its status between the emptying and the removal.
    e2e::wait_for("the removal", || fs::remove_dir_all(host.dir.path()).ok());
    e2e::wait_for("the pass to go", || (!host.plugins.status().passes.contains(&NAME.into())).then_some(()));

    std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(host.dir.path()).unwrap();
    e2e::wait_for("the status to return", || Control::new(&host.dir).status().ok());
    land(host.dir.path(), FILE, pass("after"));
    host.land("hotshade.toml", format!("passes = [\"{NAME}\"]"));
    assert_eq!(host.build(), "after");
}

#[test]
fn a_module_replaces_the_built_in_of_its_name_until_it_is_removed() {
    let host = Host::start();
    let residency = || host.plugins.current().policy(Slot::RESIDENCY).map(|policy| (policy.name, policy.identity));
    let lru =
        |status: &Status| status.plugins.iter().filter(|plugin| plugin.name == "lru").cloned().collect::<Vec<_>>();
    let built_in = residency();

    let status = host.land("mine.so", fs::read(e2e::module("policy-lru")).unwrap());
    assert!(matches!(&lru(&status)[..], [only] if only.state == State::Active && only.file.is_some()));
    assert_ne!(residency(), built_in);
    fs::remove_file(host.dir.path().join("mine.so")).unwrap();
    assert!(matches!(&lru(&host.settle())[..], [only] if only.state == State::Active && only.file.is_none()));
    assert_eq!(residency(), built_in);
}

#[test]
fn a_plugin_follows_the_one_that_it_delegates_to() {
    let host = Host::start();
    let inner = |behaviour| patched(pass(behaviour), NAME, "subject-1");
    host.land(FILE, pass("outer"));
    let config = "passes = [\"subject-0\"]\noptions.subject-0.inner = \"subject-1\"\n";
    assert_contains(&host.land("hotshade.toml", config).unmet[NAME], "its delegate subject-1: no module");

    host.land("inner.so", inner("first"));
    let first = host.pass().identity;
    assert_eq!(host.build(), "first");
    host.land("inner.so", inner("second"));
    assert_eq!(host.build(), "second");
    assert_ne!(host.pass().identity, first);
    host.land("hotshade.toml", format!("{config}options.subject-1.level = 7"));
    assert_eq!(ask(&host.pass()).level, 7);

    let status = host.land("hotshade.toml", format!("{config}options.subject-1.inner = \"subject-0\""));
    assert_contains(&status.unmet[NAME], "it would delegate to itself");
}

#[test]
fn a_broken_configuration_changes_nothing() {
    let host = Host::start();
    host.land(FILE, pass("good"));
    let generation = host.plugins.generation();
    assert_contains(&host.land("hotshade.toml", "passes = [\n").error.unwrap(), "hotshade.toml: line 1, column");
    assert_eq!(host.plugins.generation(), generation);
    assert_contains(&Plugins::open(settings(host.dir.path())).err().unwrap().to_string(), "hotshade.toml: line 1");
    assert_eq!(host.land("hotshade.toml", "passes = []").error, None);
    assert!(host.plugins.current().passes.is_empty());
}

#[test]
fn listeners_hear_of_a_set_before_the_status_shows_it() {
    let host = Host::start();
    let (sender, heard) = mpsc::channel();
    host.plugins.on_change(move |set| sender.send(set.passes.len()).unwrap());
    host.land(FILE, pass("good"));
    assert_eq!(heard.try_recv(), Ok(1));
}

#[test]
fn reading_once_leaves_no_file_and_insists_on_what_is_asked_for() {
    let dir = directory();
    let open = || Plugins::open(Settings { watch: false, ..settings(dir.path()) });
    land(dir.path(), "hotshade.toml", format!("passes = [\"{NAME}\"]"));
    assert_contains(&open().err().unwrap().to_string(), "hotshade.toml: cannot use subject-0: no module");
    land(dir.path(), FILE, pass("good"));
    let plugins = open().unwrap();
    assert_eq!(ask(&plugins.current().passes[0]).behaviour, "good");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);
}
