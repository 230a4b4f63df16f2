//! The manual's examples that are not Rust or C, and its links.

use std::fs;

use e2e::{Demo, json};
use hotshade::internal::plugins::{Plugins, Settings};
use hotshade_plugin_api::compile::Pass;
use hotshade_plugin_api::ir::interpreter::{Dispatch, Interpreter, Region};
use hotshade_plugin_api::ir::testing::check_file;

fn page(name: &str) -> String {
    fs::read_to_string(e2e::root().join("docs").join(name)).unwrap()
}

fn examples(name: &str, language: &str) -> Vec<String> {
    page(name).split("```").filter_map(|block| block.strip_prefix(&format!("{language}\n"))).map(String::from).collect()
}

#[test]
fn the_ir_doubles_one_until_it_passes_a_hundred_and_the_pass_test_passes() {
    let [doubling, test] = &examples("ir.md", "text")[..] else { panic!("the page has two examples") };
    let mut memory = Region { address: 0x1000, bytes: vec![0; 256] };
    Interpreter::new(doubling.parse().unwrap()).unwrap().run(&Dispatch::default(), &mut memory).unwrap();
    assert_eq!(memory.bytes, [vec![0; 16], 128f32.to_le_bytes().repeat(60)].concat());

    let dce = Plugins::open(Settings::default()).unwrap().instance::<dyn Pass>("dce", &[]).unwrap();
    check_file(test, &[("dce", &*dce)]).unwrap();
}

#[test]
fn the_trace_replays() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("play.jsonl"), &examples("traces.md", "json")[0]).unwrap();
    let report = json(e2e::hotshade().current_dir(&folder).args(["replay", "play.jsonl"]));
    assert_eq!([&report["arms"][0]["uses"], &report["trace"]["frames"]], [1, 1], "{report:#}");
}

#[test]
fn the_stated_defaults_change_nothing_and_the_experiment_runs() {
    let mut demo = Demo::start_with(|command, _| {
        command.args(["--shaders", "16"]);
    });
    let experiment = examples("experiments.md", "toml")[0].replace("seconds = 10", "seconds = 0");
    demo.play(60);
    fs::write(demo.plugins().join("hotshade.toml"), examples("configuration.md", "toml").concat() + &experiment)
        .unwrap();
    let status = demo.wait_until("the report", |status| status["experiment"]["outcome"].is_object());
    assert_eq!(status["experiment"]["outcome"]["report"]["arms"][1]["name"], "spirv-eviction", "{status:#}");
    assert!(status["swaps"] == 0 && status["error"].is_null(), "{status:#}");
    demo.stop();
}

#[test]
fn every_link_leads_to_a_page_and_a_heading_and_the_readme_lists_every_page() {
    let names = fs::read_dir(e2e::root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let pages: Vec<_> = names.filter_map(|name| name.into_string().ok()).filter(|it| it.ends_with(".md")).collect();
    let anchor = |heading: &str| heading.trim().to_lowercase().replace(' ', "-").replace(['.', ',', '`', '\''], "");
    for name in pages.iter().map(String::as_str).chain(["../README.md"]) {
        let text = page(name).replace("](docs/", "](");
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { name } else { file };
            assert!(e2e::root().join("docs").join(file).exists(), "{name}: {link}");
            let has_heading = || page(file).lines().any(|line| anchor(line.trim_start_matches('#')) == wanted);
            assert!(wanted.is_empty() || has_heading(), "{name}: {link}");
        }
    }
    let readme = page("../README.md");
    pages.iter().for_each(|name| assert!(readme.contains(&format!("](docs/{name})")), "{name} is not listed"));
}
