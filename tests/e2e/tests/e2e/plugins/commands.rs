//! `hotshade status` and `hotshade use`.

use e2e::{failure, json, succeed};
use serde_json::{Value, json as object};

use super::*;

fn entry(host: &Host, name: &str) -> Value {
    let status = json(&mut host.command(&["status"]));
    status["plugins"].as_array().unwrap().iter().find(|plugin| plugin["name"] == name).unwrap().clone()
}

#[test]
fn status_shows_the_frame_and_each_plugin() {
    let host = Host::start();
    host.plugins.set_frame(41);
    host.plugins.status_section("extra", || object!({"answer": 42}));
    host.land(FILE, pass("one"));
    host.land("libbroken.so", "");
    let status = json(&mut host.command(&["status"]));
    assert_eq!((&status["frame"], &status["extra"]["answer"]), (&object!(41), &object!(42)));

    let (active, refused) = (entry(&host, NAME), entry(&host, "broken"));
    assert_eq!([&active["kind"], &active["state"], &active["version"]], ["pass", "active", "1.2.3"]);
    assert_eq!(active["file"], host.dir.path().join(FILE).to_str().unwrap());
    assert_eq!(active["reason"], Value::Null);
    assert_eq!(refused["state"], "refused");
    assert_contains(refused["reason"].as_str().unwrap(), "it is empty");
    assert_eq!(entry(&host, "keep-all")["state"], "loaded");
    host.land(FILE, pass("two"));
    assert_ne!(entry(&host, NAME)["hash"], active["hash"]);

    let text = String::from_utf8(succeed(&mut host.command(&["status", "--verbose"])).stdout).unwrap();
    assert_contains(&text, "level = 1: Not negative (a whole number; default 1)");
}

#[test]
fn status_is_not_fooled_by_what_a_dead_host_left() {
    let (host, left) = (Host::start(), directory());
    for name in ["hotshade.status.json", ".hotshade.host"] {
        fs::copy(host.dir.path().join(name), left.path().join(name)).unwrap();
    }
    assert_contains(&failure(&mut command(left.path(), &["status"])), "no host is running");
    host.plugins.shutdown();
    assert_contains(&failure(&mut host.command(&["status"])), "no host is running");
}

#[test]
fn a_second_host_obeys_too_and_takes_over_the_status() {
    let host = Host::start();
    let second = Plugins::open(settings(host.dir.path())).unwrap();
    second.set_frame(2);
    assert_eq!(host.land(FILE, pass("good")).frame, 0);
    e2e::wait_for("the second host", || (second.current().passes.len() == 1).then_some(()));
    host.plugins.shutdown();
    assert_eq!(e2e::wait_for("its status", || Control::new(&host.dir).status().ok()).frame, 2);
    second.shutdown();
}

#[test]
fn use_returns_once_the_plugin_is_active() {
    let host = Host::start();
    host.land("hotshade.toml", "# Mine.\r\npasses = []\r\n");
    // No wait between the file and the command.
    land(host.dir.path(), FILE, pass("good"));
    succeed(&mut host.command(&["use", NAME, "--set", "level=5"]));
    assert_eq!(ask(&host.pass()).level, 5);
    succeed(&mut host.command(&["use", "Keep-All"]));
    assert_eq!(host.plugins.status().policies["residency"], "keep-all");

    succeed(&mut host.command(&["use", NAME, "--off"]));
    succeed(&mut host.command(&["use", "keep-all", "--off"]));
    assert!(host.plugins.current().passes.is_empty());
    assert_eq!(host.plugins.status().policies["residency"], "lru");
    let text = fs::read_to_string(host.dir.path().join("hotshade.toml")).unwrap();
    assert_eq!(text, "# Mine.\r\npasses = []\r\n\r\n[options.subject-0]\r\nlevel = 5\r\n\r\n[policy]\r\n");
}

#[test]
fn after_a_bad_rebuild_the_build_before_it_can_still_be_used() {
    let (host, whole) = (Host::start(), variant("test-policy", ""));
    host.land(FILE, &whole);
    let status = host.land(FILE, &whole[..4096]);
    let states: Vec<_> = status.plugins.iter().filter(|plugin| plugin.name == NAME).map(|it| it.state).collect();
    assert_eq!(states, [State::Refused, State::Loaded]);
    land(host.dir.path(), "hotshade.toml", "");
    let warnings = e2e::succeed(&mut host.command(&["use", NAME])).stderr;
    assert_contains(&String::from_utf8_lossy(&warnings), "cut short");
    assert_eq!(host.settle().policies["residency"], NAME);
}

#[test]
fn a_refused_use_says_why_and_changes_nothing() {
    let host = Host::start();
    host.land(FILE, pass("good"));
    let file = || fs::read_to_string(host.dir.path().join("hotshade.toml")).unwrap();
    let before = (file(), host.plugins.generation());
    for (arguments, expected) in [
        (&["use", "nothing"][..], "cannot use nothing: there is no plugin of that name; there are subject-0, "),
        (&["use", NAME, "--set", "depth=2"], "there is no option \"depth\"; it has level, inner"),
        (&["use", NAME, "--set", "level=high"], "option level is \"high\", but must be a whole number"),
        (&["use", NAME, "--set", "level=-1"], "cannot use subject-0: level is negative"),
        (&["use", NAME, "--before", "nothing"], "nothing is not among the other passes"),
        (&["use", "lru", "--slot", "prepare"], "it does not serve the prepare slot"),
        (&["use", "lru", "--off"], "it is the default"),
    ] {
        assert_contains(&failure(&mut host.command(arguments)), expected);
        assert_eq!((file(), host.plugins.generation()), before, "{arguments:?}");
    }
}

#[test]
fn use_with_no_host_prepares_the_next_one() {
    let dir = directory();
    land(dir.path(), FILE, pass("good"));
    assert_eq!(json(&mut command(dir.path(), &["use", NAME]))["running"], false);
    let plugins = Plugins::open(Settings { watch: false, ..settings(dir.path()) }).unwrap();
    assert_eq!(plugins.current().passes.last().unwrap().name, NAME);
    let missing = dir.path().join("absent").metadata().unwrap_err();
    assert_contains(&failure(&mut command(&dir.path().join("absent"), &["use", "lru"])), &format!("absent: {missing}"));
}

#[test]
fn commands_at_the_same_time_lose_no_edit() {
    let host = Host::start();
    let names = ["subject-1", "subject-2", "subject-3"];
    names.iter().for_each(|name| land(host.dir.path(), &format!("{name}.so"), patched(pass(""), NAME, name)));
    std::thread::scope(|scope| {
        for mut command in names.map(|name| host.command(&["use", name])) {
            scope.spawn(move || succeed(&mut command));
        }
    });
    let mut active = host.plugins.status().passes;
    active.sort();
    assert_eq!(active, names);
}
