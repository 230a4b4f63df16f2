//! What the end-to-end tests share: the built `hotshade` and plugin modules, and ways to run them as a user would.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// How long anything may take. It is only ever reached by a failing test, so it allows for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(300);

/// The profile's target folder, once every program and module in it is up to date.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let test = std::env::current_exe().expect("the test's own path");
    let profile = test.ancestors().nth(2).expect("tests run from PROFILE/deps");
    // A test that was built on another system cannot start that system's Cargo.
    if std::env::var_os("HOTSHADE_TEST_ALL_BUILT").is_some() {
        return profile.to_owned();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args(["build", "--workspace", "--lib", "--bins", "--examples"]);
    succeed(cargo.args(profile.ends_with("release").then_some("--release")));
    profile.to_owned()
});

/// The checkout's top folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("e2e lies two folders below the root")
}

/// The folder that has the `hotshade` program and the C library.
pub fn built() -> &'static Path {
    &BUILT
}

/// The `hotshade` program, with no arguments yet.
pub fn hotshade() -> Command {
    Command::new(BUILT.join(format!("hotshade{EXE_SUFFIX}")))
}

/// The dynamic module that the workspace's `cdylib` example called `target` builds.
pub fn module(target: &str) -> PathBuf {
    BUILT.join("examples").join(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", target.replace('-', "_")))
}

/// Hides every Vulkan driver from a command.
pub fn without_vulkan(command: &mut Command) -> &mut Command {
    command.env("VK_ICD_FILENAMES", "no-such-driver.json").env("VK_DRIVER_FILES", "no-such-driver.json")
}

/// Runs a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    output
}

/// Runs a command with `--json`, and returns the object that it printed last.
#[track_caller]
pub fn json(command: &mut Command) -> Value {
    last_json(&succeed(command.arg("--json")).stdout)
}

/// Runs a command that must fail without a panic, and returns the cause: its last line of standard error.
#[track_caller]
pub fn failure(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{command:?}: {}\n{errors}", output.status);
    errors.lines().last().unwrap_or_default().to_owned()
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
fn last_json(stdout: &[u8]) -> Value {
    let text = String::from_utf8_lossy(stdout);
    serde_json::from_str(text.lines().last().unwrap_or_default()).unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// `hotshade demo` running in the background on a plugin directory of its own. Dropping it ends the process.
pub struct Demo {
    process: Child,
    folder: TempDir,
}

impl Demo {
    /// Starts the title, cut to one shader for each program, with an empty
    /// plugin directory, and waits for its first frame.
    pub fn start() -> Self {
        Self::start_with(|_, _| ())
    }

    /// Like [`Demo::start`], after `prepare` has seen the command and the plugin directory.
    pub fn start_with(prepare: impl FnOnce(&mut Command, &Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let plugins = folder.path().join("plugins");
        fs::create_dir(&plugins).unwrap();
        let mut command = hotshade();
        // The limit ends the title even if the test is killed.
        command.args(["demo", "--json", "--seconds", "1200", "--shaders", "119", "--plugins"]).arg(&plugins);
        command.stdout(File::create(folder.path().join("stdout")).unwrap());
        command.stderr(File::create(folder.path().join("stderr")).unwrap());
        prepare(&mut command, &plugins);
        let mut demo = Self { process: command.spawn().unwrap(), folder };
        demo.wait_until("the first frame", |status| status["frame"].as_u64() > Some(0));
        demo
    }

    /// The title's process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The plugin directory.
    pub fn plugins(&self) -> PathBuf {
        self.folder.path().join("plugins")
    }

    /// `hotshade ARGUMENTS --plugins DIR`, aimed at this title.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = hotshade();
        command.args(arguments).arg("--plugins").arg(self.plugins());
        command
    }

    /// Polls `hotshade status` until it satisfies `condition`, and returns it. The title must keep running.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            assert!(self.process.try_wait().unwrap().is_none(), "the title ended before {what}:\n{}", self.log());
            let output = self.command(&["status", "--json"]).output().unwrap();
            output.status.success().then(|| last_json(&output.stdout)).filter(&condition)
        })
    }

    /// Waits until the title has played `count` more frames.
    pub fn play(&mut self, count: u64) {
        let start = self.wait_until("a status", |_| true)["frame"].as_u64().unwrap();
        self.wait_until("more frames", |status| status["frame"].as_u64() >= Some(start + count));
    }

    /// What the title has written to standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("stderr")).unwrap()).into_owned()
    }

    /// Stops the title as Ctrl-C would, requires that no frame was wrong, and returns its summary.
    #[track_caller]
    pub fn stop(mut self) -> Value {
        interrupt(&self.process);
        let status = wait_for("the title to stop", || self.process.try_wait().unwrap());
        assert!(status.success(), "the title ended with {status}:\n{}", self.log());
        let summary = last_json(&fs::read(self.folder.path().join("stdout")).unwrap());
        assert_eq!(summary["mismatches"], 0, "{summary}");
        summary
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Does to a process what Ctrl-C does.
#[cfg(unix)]
pub fn interrupt(process: &Child) {
    succeed(Command::new("sh").args(["-c", "kill -INT $0", &process.id().to_string()]));
}

/// Does to a process what Ctrl-C does: a console starts a thread in it at `CtrlRoutine`, with event 0.
#[cfg(windows)]
#[allow(unsafe_code)]
pub fn interrupt(process: &Child) {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::ptr::{null, null_mut};

    use windows_sys::Win32::Foundation::FARPROC;
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
    use windows_sys::Win32::System::Threading::{CreateRemoteThread, LPTHREAD_START_ROUTINE};

    // SAFETY: the names end in a zero. The routine is a thread's, and lies at the same address in every process.
    unsafe {
        let routine = GetProcAddress(GetModuleHandleA(c"kernel32".as_ptr().cast()), c"CtrlRoutine".as_ptr().cast());
        let routine = std::mem::transmute::<FARPROC, LPTHREAD_START_ROUTINE>(routine);
        assert!(routine.is_some(), "kernel32 has no CtrlRoutine");
        let thread = CreateRemoteThread(process.as_raw_handle(), null(), 0, routine, null(), 0, null_mut());
        assert!(!thread.is_null(), "{}", std::io::Error::last_os_error());
        drop(OwnedHandle::from_raw_handle(thread));
    }
}

/// The manual's examples in Rust.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/cache.md")]
    struct Cache;

    #[doc = include_str!("../../../docs/embedding.md")]
    struct Embedding;

    #[doc = include_str!("../../../docs/pipelines.md")]
    struct Pipelines;

    #[doc = include_str!("../../../docs/plugins.md")]
    struct Plugins;

    #[doc = include_str!("../../../docs/policies.md")]
    struct Policies;
}
