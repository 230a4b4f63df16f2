//! Tries a module in a helper process, so that one which crashes or hangs on loading never enters the game's.
//!
//! The helper is `hotshade plugin probe FILE`. Its verdict comes over a pipe, because a host that ignores SIGCHLD
//! gets no exit status. A shipped library runs whichever helper it finds, so that command and its lines are frozen.

use std::env::consts::EXE_SUFFIX;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Settings, library, maker};
use crate::platform;

/// Starts each of the helper's lines, to tell them from whatever the module prints.
const MARK: &str = "hotshade-probe: ";
const STARTED: &str = "started";
const ACCEPTED: &str = "accepted";
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

static OWN_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Says that this process is the `hotshade` program, and so its own helper whatever its file is called.
pub fn be_own_helper() {
    if let Ok(program) = std::env::current_exe() {
        OWN_PROGRAM.get_or_init(|| program);
    }
}

/// The program that tries modules, if there is one.
pub struct Helper {
    program: Option<PathBuf>,
    patience: Duration,
    on_thread_start: Option<super::ThreadHook>,
}

impl Helper {
    /// The program that the host named, or else ours beside this code's file or in the `bin` folder next to it.
    pub fn find(settings: &Settings) -> Self {
        let ours = || {
            let files = [platform::own_file(), std::env::current_exe().ok()];
            let folders = files.iter().flatten().filter_map(|file| file.parent());
            let places = folders.flat_map(|folder| [folder.to_owned(), folder.join("../bin")]);
            places.map(|place| place.join(format!("hotshade{EXE_SUFFIX}"))).find(|program| program.is_file())
        };
        let program = settings.helper.clone().or_else(|| OWN_PROGRAM.get().cloned()).or_else(ours);
        Self { program, patience: settings.patience, on_thread_start: settings.on_thread_start.clone() }
    }

    /// Fails if the module did. With no helper that works, the module passes, and the log says so.
    pub fn try_module(&self, module: &Path) -> Result<(), String> {
        let verdict = match &self.program {
            Some(program) => self.ask(program, module).map_err(|error| format!("{}: {error}", program.display())),
            None => Err("no hotshade program lies beside this library".to_owned()),
        };
        verdict.unwrap_or_else(|cause| {
            log::warn!("loading a module without trying it in a helper process first: {cause}");
            Ok(())
        })
    }

    /// The outer error is the helper's own.
    fn ask(&self, program: &Path, module: &Path) -> io::Result<Result<(), String>> {
        let (reader, writer) = io::pipe()?;
        let (sender, lines) = mpsc::channel();
        let on_start = self.on_thread_start.clone();
        std::thread::Builder::new().name("hotshade-probe".into()).spawn(move || {
            on_start.inspect(|on_start| on_start());
            let output = BufReader::new(reader.take(MAX_OUTPUT_BYTES)).split(b'\n').map_while(Result::ok);
            let mut ours = output.filter_map(|line| Some(String::from_utf8(line).ok()?.strip_prefix(MARK)?.to_owned()));
            ours.try_for_each(|line| sender.send(line))
        })?;
        let mut child = platform::unseen_command(program)
            .args(["plugin", "probe"])
            .arg(module)
            .stdin(Stdio::null())
            .stdout(writer)
            .stderr(Stdio::null())
            .spawn()?;

        let started = lines.recv_timeout(self.patience).is_ok_and(|line| line == STARTED);
        let verdict = started.then(|| lines.recv_timeout(self.patience));
        // Where the system reaps children by itself, the id of one that has ended may already be another's.
        if matches!(child.try_wait(), Ok(None)) && verdict != Some(Err(RecvTimeoutError::Disconnected)) {
            let _ = child.kill();
        }
        let ending = child.wait().map(|status| format!(" ({status})")).unwrap_or_default();
        Ok(match verdict.ok_or_else(|| io::Error::other("it does not answer as hotshade does"))? {
            Ok(line) if line == ACCEPTED => Ok(()),
            Ok(reason) => Err(reason),
            Err(RecvTimeoutError::Timeout) => Err(format!("it stalled for {:?} when it was tried", self.patience)),
            Err(RecvTimeoutError::Disconnected) => Err(format!("it crashed when it was tried{ending}")),
        })
    }
}

/// The helper's side: loads a module into this process, makes and drops an instance, and writes the verdict.
pub fn serve(module: &Path, mut out: impl Write) -> io::Result<()> {
    let mut say = |line: &str| writeln!(out, "\n{MARK}{}", line.replace('\n', " ")).and_then(|()| out.flush());
    platform::crash_quietly();
    say(STARTED)?;
    match library::open(module) {
        Ok((module, _)) => {
            // An error is no verdict: it may come from options or delegates that the host will have and we lack.
            maker::try_with_defaults(&module);
            say(ACCEPTED)
        }
        Err(reason) => say(&reason),
    }
}
