//! Tells the rest of the host about each new set, and then tells the command line, through the status file.
//!
//! It has a thread of its own because a swap can start anywhere: in a policy's panic, say, with the cache's locks
//! held, where a listener could not run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::status_file::StatusFile;
use super::{PluginSet, Status};

/// How often the status file follows the frame count.
const INTERVAL: Duration = Duration::from_millis(200);

type Listener = Arc<dyn Fn(&Arc<PluginSet>) + Send + Sync>;
type Section = Arc<dyn Fn() -> serde_json::Value + Send + Sync>;

#[derive(Default)]
pub struct Reporter {
    pub frame: AtomicU64,
    news: Mutex<News>,
    wake: Condvar,
}

#[derive(Default)]
struct News {
    set: Arc<PluginSet>,
    status: Status,
    fresh: bool,
    stopped: bool,
    listeners: Vec<Listener>,
    sections: BTreeMap<String, Section>,
}

impl Reporter {
    pub fn publish(&self, set: Arc<PluginSet>, status: Status) {
        let mut news = self.news.lock();
        (news.set, news.status, news.fresh) = (set, status, true);
        self.wake.notify_one();
    }

    pub fn listen(&self, listener: Listener) {
        self.news.lock().listeners.push(listener);
    }

    pub fn add_section(&self, key: &str, section: Section) {
        self.news.lock().sections.insert(key.to_owned(), section);
    }

    pub fn swaps(&self) -> u64 {
        self.news.lock().status.swaps
    }

    pub fn status(&self) -> Status {
        let status = self.news.lock().status.clone();
        self.complete(status)
    }

    fn complete(&self, status: Status) -> Status {
        let sections = self.news.lock().sections.clone();
        Status {
            frame: self.frame.load(Ordering::Relaxed),
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            sections: sections.into_iter().map(|(key, section)| (key, section())).collect(),
            ..status
        }
    }

    pub fn stop(&self) {
        let mut news = self.news.lock();
        news.stopped = true;
        self.wake.notify_one();
        // They may own the very handle that is stopping us, so they are dropped outside the lock.
        let callbacks = (std::mem::take(&mut news.listeners), std::mem::take(&mut news.sections));
        drop(news);
        drop(callbacks);
    }

    /// The thread's work. Listeners know of generation `told` already.
    pub fn run(&self, mut told: u64, mut file: Option<StatusFile>) {
        loop {
            let mut news = self.news.lock();
            let idle = |news: &mut News| !news.fresh && !news.stopped;
            match file {
                Some(_) => drop(self.wake.wait_while_for(&mut news, idle, INTERVAL)),
                None => self.wake.wait_while(&mut news, idle),
            }
            if news.stopped {
                return;
            }
            news.fresh = false;
            let (set, status, listeners) = (news.set.clone(), news.status.clone(), news.listeners.clone());
            drop(news);

            if std::mem::replace(&mut told, set.generation) != set.generation {
                listeners.iter().for_each(|listener| listener(&set));
            }
            if let Some(file) = &mut file {
                file.write(&self.complete(status));
            }
        }
    }
}
