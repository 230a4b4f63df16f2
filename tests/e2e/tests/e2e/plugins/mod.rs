//! Loading, swapping and steering plugins, with the modules of `tests/modules`.

mod bisect;
mod checks;
mod commands;
mod refusals;
mod running;
mod swaps;
mod templates;
// Its commands are for a Unix shell.
#[cfg(unix)]
mod tutorial;
mod verdicts;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hotshade::internal::plugins::{Active, Control, PluginStatus, Plugins, Settings, State, Status};
use hotshade_plugin_api::compile::{Pass, Properties, Target};
use hotshade_plugin_api::ir::{Function, Stage};
use tempfile::TempDir;

/// What the test modules are called.
const NAME: &str = "subject-0";
/// A host takes any of the three extensions, so one name serves on every system.
const FILE: &str = "libsubject.so";

/// Wine's Vulkan loader offers no layers.
const VALIDATE: bool = cfg!(unix);

/// The content of a test module with a behaviour.
fn variant(target: &str, behaviour: &str) -> Vec<u8> {
    let mark = |word: &str| format!("behaviour:{word:30}");
    patched(fs::read(e2e::module(target)).unwrap(), &mark(""), &mark(behaviour))
}

fn pass(behaviour: &str) -> Vec<u8> {
    variant("test-pass", behaviour)
}

fn patched(mut module: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let places: Vec<_> = memchr::memmem::find_iter(&module, old).collect();
    assert!(!places.is_empty(), "{old:?} is not in the module");
    places.into_iter().for_each(|start| module[start..start + old.len()].copy_from_slice(new.as_bytes()));
    module
}

/// Puts a file in place in one step, as a linker does.
fn land(dir: &Path, name: &str, content: impl AsRef<[u8]>) {
    fs::write(dir.join(".draft"), content).unwrap();
    // Windows may refuse for as long as a host is reading the old file.
    let is_busy = |error: &std::io::Error| cfg!(windows) && error.kind() == std::io::ErrorKind::PermissionDenied;
    let rename = || fs::rename(dir.join(".draft"), dir.join(name));
    e2e::wait_for("the rename", || Some(rename()).filter(|result| !result.as_ref().is_err_and(is_busy))).unwrap();
}

/// An empty plugin directory, whatever the umask.
fn directory() -> TempDir {
    cfg_select! {
        unix => {
            use std::os::unix::fs::PermissionsExt;
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap()
        }
        _ => tempfile::tempdir().unwrap(),
    }
}

/// `hotshade ARGUMENTS --plugins DIR`.
fn command(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = e2e::hotshade();
    command.args(arguments).arg("--plugins").arg(dir);
    command
}

/// The demo with few enough shaders that a swap soon reaches them all.
fn small_demo() -> e2e::Demo {
    e2e::Demo::start_with(|command, _| {
        command.args(["--shaders", "32"]).args(VALIDATE.then_some("--validate"));
    })
}

fn settings(dir: &Path) -> Settings {
    let helper = Some(PathBuf::from(e2e::hotshade().get_program()));
    Settings { dir: Some(dir.into()), watch: true, helper, patience: Duration::from_secs(120), ..Settings::default() }
}

/// A host in this process, whose one pass is the test module, once that arrives.
struct Host {
    plugins: Plugins,
    dir: TempDir,
}

impl Host {
    fn start() -> Self {
        Self::start_with(|_| ())
    }

    fn start_with(change: impl FnOnce(&mut Settings)) -> Self {
        let dir = directory();
        land(dir.path(), "hotshade.toml", format!("passes = [\"{NAME}\"]\n"));
        let mut settings = settings(dir.path());
        change(&mut settings);
        Self { plugins: Plugins::open(settings).unwrap(), dir }
    }

    /// Lands a file, and waits until the host has dealt with it.
    fn land(&self, name: &str, content: impl AsRef<[u8]>) -> Status {
        land(self.dir.path(), name, content);
        self.settle()
    }

    fn settle(&self) -> Status {
        Control::new(&self.dir).settled_status().unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        command(self.dir.path(), arguments)
    }

    fn pass(&self) -> Active<dyn Pass> {
        self.plugins.current().passes.first().expect("a pass is active").clone()
    }

    /// The behaviour of the active build.
    fn build(&self) -> String {
        ask(&self.pass()).behaviour
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.plugins.shutdown();
    }
}

/// What the test pass says of itself.
struct Answer {
    behaviour: String,
    level: i64,
    address: usize,
}

fn question(pass: &Active<dyn Pass>) -> String {
    let mut function = Function::new(Stage(u32::MAX), Properties::new());
    pass.run(&mut function, &Target::new()).unwrap_err().message().to_owned()
}

fn ask(pass: &Active<dyn Pass>) -> Answer {
    let answer = question(pass);
    let words: Vec<_> = answer.split(' ').collect();
    Answer { behaviour: words[0].into(), level: words[1].parse().expect(&answer), address: words[2].parse().unwrap() }
}

/// Why the one refused plugin was refused.
#[track_caller]
fn reason(status: &Status) -> String {
    let refused: Vec<&PluginStatus> = status.plugins.iter().filter(|plugin| plugin.state == State::Refused).collect();
    assert_eq!(refused.len(), 1, "{:#?}", status.plugins);
    refused[0].reason.clone().unwrap()
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
