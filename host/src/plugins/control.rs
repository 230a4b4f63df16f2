//! Steers a host from another process, by editing `hotshade.toml` and reading the status file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use toml_edit::DocumentMut;

use super::config::{self, Config};
use super::directory::{Listing, replace_file};
use super::registry::Registry;
use super::{Error, Settings, Status, status_file};

const EDIT_LOCK_NAME: &str = ".hotshade.edit";
const POLL: Duration = Duration::from_millis(5);
/// How long a host may take to obey. It may be waiting out several modules that stall.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a status is held back for a host that is catching up.
const GRACE: Duration = Duration::from_secs(1);

/// The control files of one plugin directory.
#[derive(Clone, Debug)]
pub struct Control {
    dir: PathBuf,
}

impl Control {
    /// Touches nothing yet.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self { dir: dir.as_ref().to_owned() }
    }

    /// Whether a host is watching the directory.
    pub fn host_is_running(&self) -> bool {
        status_file::host_is_running(&self.dir)
    }

    /// What the running host says. It is given a moment to deal with files that have just changed.
    pub fn status(&self) -> Result<Status, Error> {
        let not_running = || Error::new(&self.dir, "no host is running on this plugin directory");
        self.wait_for_host(GRACE)?.ok_or_else(not_running)
    }

    /// The status once the host has dealt with every file as it now is. With no host running, this process loads the
    /// directory to learn what one would do.
    pub fn settled_status(&self) -> Result<Status, Error> {
        Listing::read(&self.dir)?;
        self.wait_for_host(PATIENCE)?.map_or_else(|| Ok(self.foresee()), Ok)
    }

    /// Changes `hotshade.toml`, keeping its comments, and returns the [settled status](Self::settled_status).
    pub fn edit(&self, change: impl FnOnce(&mut DocumentMut)) -> Result<Status, Error> {
        let change = |document: &mut DocumentMut, _: &Config| {
            change(document);
            Ok(())
        };
        self.try_edit(change, |_| Ok(()))
    }

    /// Like [`edit`](Self::edit), but the file is left as it was if `change` fails, or `accept` rejects the outcome.
    pub(super) fn try_edit(
        &self,
        change: impl FnOnce(&mut DocumentMut, &Config) -> Result<(), Error>,
        accept: impl FnOnce(&Status) -> Result<(), Error>,
    ) -> Result<Status, Error> {
        let path = self.dir.join(config::FILE_NAME);
        // Two commands must not each write what they read before the other wrote.
        let lock = status_file::open_lock(&self.dir.join(EDIT_LOCK_NAME)).and_then(|lock| lock.lock().map(|()| lock));
        let _lock = lock.map_err(|error| Error::new(&self.dir, error))?;

        let before = config::read(&self.dir)?;
        let config = Config::parse(&self.dir, &before)?;
        let mut document = before.parse().map_err(|error: toml_edit::TomlError| Error::new(&path, error.message()))?;
        change(&mut document, &config)?;
        let mut after = document.to_string();
        if before.contains("\r\n") {
            after = after.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        Config::parse(&self.dir, &after)?;

        // Through a link, as an editor would.
        let target = path.canonicalize().unwrap_or_else(|_| path.clone());
        let write = |text: &str| replace_file(&target, text.as_bytes()).map_err(|error| Error::new(&path, error));
        write(&after)?;
        let outcome = self.settled_status().and_then(|status| accept(&status).map(|()| status));
        if outcome.is_err() {
            write(&before)?;
            self.wait_for_host(GRACE).ok();
        }
        outcome
    }

    pub(super) fn error(&self, cause: String) -> Error {
        Error::new(&self.dir, cause)
    }

    /// `None` if no host is running. Past [`GRACE`], a host that has not caught up is an error.
    fn wait_for_host(&self, patience: Duration) -> Result<Option<Status>, Error> {
        self.dir.metadata().map_err(|error| Error::new(&self.dir, error))?;
        let start = Instant::now();
        while self.host_is_running() {
            let seen = Listing::read(&self.dir).ok().map(|listing| listing.fingerprint());
            let late = start.elapsed() > patience;
            match status_file::read(&self.dir)? {
                Some(status) if seen.as_ref() == Some(&status.seen) || (late && patience <= GRACE) => {
                    return Ok(Some(status));
                }
                _ if start.elapsed() > PATIENCE => {
                    return Err(Error::new(&self.dir, format!("the host has not answered for {PATIENCE:?}")));
                }
                _ => std::thread::sleep(POLL),
            }
        }
        Ok(None)
    }

    fn foresee(&self) -> Status {
        let registry = Registry::new(&Settings::default(), Some(self.dir.clone()));
        // The status carries the error.
        let _ = registry.scan(&HashSet::new());
        registry.reporter.status()
    }
}
