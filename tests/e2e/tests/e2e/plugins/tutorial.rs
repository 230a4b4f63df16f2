//! Follows `docs/tutorial.md` in an empty folder, as its reader would.

use std::process::{Child, Stdio};

use super::*;

const TUTORIAL: &str = include_str!("../../../../../docs/tutorial.md");

struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_tutorial_leads_from_an_empty_folder_to_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let control = Control::new(folder.path().join("live"));
    let thrifty = || control.status().ok()?.plugins.into_iter().find(|plugin| plugin.name == "thrifty");
    let mut running = Vec::new();
    for block in TUTORIAL.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language.trim() == "rust" {
            let first = e2e::wait_for("the first build", thrifty);
            fs::write(folder.path().join("thrifty/src/lib.rs"), text).unwrap();
            e2e::wait_for("the build on save", || thrifty().filter(|now| now.hash != first.hash));
            continue;
        }
        for line in text.lines() {
            let mut command = e2e::hotshade();
            let arguments = line.strip_prefix("hotshade ").unwrap().trim_end_matches('&');
            command.args(arguments.split_whitespace()).current_dir(&folder);
            // The build is shared with the templates' tests, and is not optimised.
            command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("templates"));
            command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_NET_OFFLINE", "true");
            if line.ends_with('&') {
                running.push(Background(command.stdout(Stdio::null()).spawn().unwrap()));
                e2e::wait_for("a lap", || control.status().ok().filter(|status| status.frame > 120));
            } else {
                e2e::succeed(&mut command);
            }
        }
    }
    assert_contains(&fs::read_to_string(folder.path().join("report.html")).unwrap(), "thrifty is better");
    assert_eq!(thrifty().unwrap().state, State::Active);
    for Background(process) in &mut running {
        e2e::interrupt(process);
        assert!(process.wait().unwrap().success());
    }
}
