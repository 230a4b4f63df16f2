//! Commands, flags, JSON keys and the built-in plugins' options.

use std::collections::BTreeSet;
use std::fs;

use e2e::{Demo, json, succeed};
use serde_json::Value;

use crate::{hotshade, snapshot, with_stored};

/// A command, and below it each flag, each value that one can take, each variable, and each subcommand.
fn describe(command: &str, lines: &mut Vec<String>) {
    let help = succeed(&mut hotshade(".", &format!("{command} -h"))).stdout;
    let mut section = "";
    lines.push(format!("hotshade {command}").trim().into());
    for line in std::str::from_utf8(&help).unwrap().lines() {
        let Some(item) = line.strip_prefix("  ").and_then(|item| item.trim().split("  ").next()) else {
            section = line;
            continue;
        };
        if section == "Commands:" && item != "help" {
            describe(format!("{command} {item}").trim(), lines);
        } else if section == "Options:" && !item.contains("--help") {
            let flag = format!("hotshade {command} {}", item.split(" <").next().unwrap()).replace("  ", " ");
            let between = |start, end| line.split_once(start).and_then(|(_, rest)| rest.split(end).next());
            let values = between("[possible values: ", ']').into_iter().flat_map(|values| values.split(", "));
            lines.extend(values.map(|value| format!("{flag} {value}")));
            lines.extend(between("[env: ", '=').map(|variable| format!("{flag}, or {variable}")));
            lines.push(flag);
        }
    }
}

#[test]
fn no_command_or_flag_goes() {
    let mut lines = Vec::new();
    describe("", &mut lines);
    for flag in ["--method", "--metric"] {
        let refusal = hotshade(".", &format!("ab lru lru {flag} ?")).output().unwrap().stderr;
        let values = std::str::from_utf8(&refusal).unwrap().split("there are ").nth(1).unwrap().lines().next().unwrap();
        lines.extend(values.split(", ").map(|value| format!("hotshade ab {flag} {value}")));
    }
    snapshot::hold("commands.txt", lines);
}

/// Objects whose keys are data, or depend on the machine.
const MAPS: [&str; 5] = ["context", "features", "ignored", "options", "unmet"];

fn add_keys(path: &str, value: &Value, keys: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, keys)),
        Value::Object(fields) if !MAPS.iter().any(|map| path.ends_with(map)) => {
            for (key, value) in fields {
                keys.insert(format!("{path}.{key}"));
                add_keys(&format!("{path}.{key}"), value, keys);
            }
        }
        _ => {}
    }
}

#[test]
fn no_json_key_or_option_goes() {
    let (folder, mut keys) = (with_stored(), BTreeSet::new());
    for (name, arguments) in [
        ("run", "dispatch.json"),
        ("compile", "draw.json --out spirv"),
        ("disasm", "dispatch.json"),
        ("bisect", "dispatch.json"),
        ("coverage", "s_endpgm"),
        ("doctor", ""),
        ("replay", "play.jsonl --sweep"),
        ("cache stats", "own-cache"),
        ("cache verify", "own-cache"),
        ("cache compact", "own-cache"),
        ("cache prune", "own-cache"),
        ("cache warm", "own-cache"),
        ("cache merge", "merged own-cache"),
        ("plugin new", "mine --kind pass --out mine"),
    ] {
        add_keys(&format!("{name} "), &json(&mut hotshade(&folder, &format!("{name} {arguments}"))), &mut keys);
    }
    for file in fs::read_dir(folder.path().join("demo-cache")).unwrap() {
        fs::write(file.unwrap().path(), [7; 100]).unwrap();
    }
    let damaged = hotshade(&folder, "cache verify demo-cache --json").output().unwrap();
    add_keys("cache verify ", &serde_json::from_slice(&damaged.stdout).unwrap(), &mut keys);
    let marked = fs::read_to_string(folder.path().join("play.jsonl")).unwrap().replacen(
        r#""event":"frame""#,
        r#""event":"mark","name":"here""#,
        1,
    );
    fs::write(folder.path().join("marked.jsonl"), marked).unwrap();
    add_keys("ab ", &json(&mut hotshade(&folder, "ab lru keep-all --trace marked.jsonl")), &mut keys);
    add_keys("plugin check ", &json(hotshade(&folder, "plugin check").arg(e2e::module("policy-lru"))), &mut keys);

    let mut demo = Demo::start_with(|command, _| {
        command.args(["--shaders", "16"]);
    });
    demo.play(30);
    let status = json(&mut demo.command(&["status"]));
    add_keys("status ", &status, &mut keys);
    add_keys("use ", &json(&mut demo.command(&["use", "prefetch"])), &mut keys);
    for arms in [["lru", "keep-all"], ["none", "dce"]] {
        add_keys("ab ", &json(demo.command(&["ab", "--seconds", "0"]).args(arms)), &mut keys);
    }
    let experiment = "[experiment]\narms = ['lru', 'lru']\nmethod = 'shadow'\nmetric = 'stall'\nseconds = 0";
    fs::write(demo.plugins().join("hotshade.toml"), experiment).unwrap();
    let ended = demo.wait_until("the report", |status| status["experiment"]["outcome"].is_object());
    add_keys("status .experiment", &ended["experiment"], &mut keys);
    add_keys("demo ", &demo.stop(), &mut keys);
    snapshot::hold("json-keys.txt", keys);

    let items = |list: &Value| list.as_array().unwrap().clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |plugin: Value| {
        let name = format!("{} {}", text(&plugin["kind"]), text(&plugin["name"]));
        let options = items(&plugin["options"]).into_iter().map(|option| format!("{name}: {}", text(&option["name"])));
        [options.collect(), vec![name]].concat()
    };
    snapshot::hold("plugins.txt", items(&status["plugins"]).into_iter().flat_map(describe));
}
