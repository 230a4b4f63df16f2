//! Rescans the plugin directory whenever something in it changes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant, SystemTime};

use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::config;
use super::directory::is_module;
use super::registry::Registry;
use crate::platform;

/// Time for a writer to finish. One that takes longer causes another scan when it closes the file.
const SETTLE: Duration = Duration::from_millis(50);
/// Events miss the target of a link, some file systems, and a directory that has been deleted and made again.
const POLL: Duration = Duration::from_millis(150);

pub enum Message {
    /// A module or the configuration, by its file's name.
    Touched(OsString),
    Stop,
}

pub struct Watcher {
    dir: PathBuf,
    messages: Receiver<Message>,
    /// Without events from the system, polling alone serves.
    events: Option<RecommendedWatcher>,
    /// Tells the watched directory from a later one of the same name.
    armed_on: Option<(Option<SystemTime>, u64)>,
}

impl Watcher {
    /// A watcher, and the way to stop it.
    pub fn new(dir: &Path) -> (Self, Sender<Message>) {
        let (sender, messages) = mpsc::channel();
        let forward = sender.clone();
        let on_event = move |event: notify::Result<Event>| {
            let paths = event.iter().flat_map(|event| &event.paths);
            let ours = paths.filter(|path| is_module(path) || path.ends_with(config::FILE_NAME));
            for name in ours.filter_map(|path| path.file_name()) {
                let _ = forward.send(Message::Touched(name.to_owned()));
            }
        };
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let events = RecommendedWatcher::new(on_event, config)
            .inspect_err(|error| log::info!("polling {}, since it cannot be watched: {error}", dir.display()));
        let mut watcher = Self { dir: dir.to_owned(), messages, events: events.ok(), armed_on: None };
        watcher.arm();
        (watcher, sender)
    }

    /// A watch ends with its directory, so one that has been replaced is watched anew.
    fn arm(&mut self) {
        let identify = |metadata: Metadata| (metadata.created().ok(), platform::file_version(&self.dir, &metadata)[0]);
        let present = self.dir.metadata().ok().map(identify);
        if let Some(events) = self.events.as_mut().filter(|_| present != self.armed_on) {
            if let Err(error) = events.watch(&self.dir, RecursiveMode::NonRecursive) {
                log::debug!("cannot watch {}: {error}", self.dir.display());
            }
            self.armed_on = present;
        }
    }

    /// The thread's work.
    pub fn run(mut self, registry: &Registry) {
        while let Some(touched) = self.wait() {
            self.arm();
            // The registry logs a failure, and shows it in the status.
            let _ = registry.scan(&touched);
        }
    }

    /// Waits until it is time to scan, and returns the files that events named. `None` means stop.
    fn wait(&self) -> Option<HashSet<OsString>> {
        let mut touched = HashSet::new();
        let mut deadline = Instant::now() + POLL;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.messages.recv_timeout(left) {
                Ok(Message::Touched(name)) => {
                    if touched.is_empty() {
                        deadline = Instant::now() + SETTLE;
                    }
                    touched.insert(name);
                }
                Err(RecvTimeoutError::Timeout) => break,
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        Some(touched)
    }
}
