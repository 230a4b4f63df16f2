//! What the tests share.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hotshade_cache::{Cache, Config, Folder, Key, Kind, KindSpec, Pin};
use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Policy, Slot, View};
use hotshade_plugin_api::{Options, Plugin};
use parking_lot::Mutex;

/// As good as for ever, and yet a test that hangs ends.
pub const LONG: Duration = Duration::from_secs(120);

/// Settings under which a loaded machine changes no count.
pub fn patient(folder: Option<&Path>, memory_budget: u64) -> Config {
    let (folder, policy_wait, policy_stall, write_wait) = (folder.map(Path::to_owned), LONG, LONG, 100 * LONG);
    Config { folder, memory_budget, policy_wait, policy_stall, write_wait, ..Config::default() }
}

/// A cache with one kind, `spirv`, whose entries are numbered.
pub struct Title {
    pub cache: Cache,
    pub kind: Kind,
}

/// An entry's bytes follow from its key.
pub fn content(key: &Key, len: usize) -> Vec<u8> {
    key.as_bytes().repeat(len.div_ceil(16))[..len].to_vec()
}

impl Title {
    pub fn new(config: Config) -> Title {
        Title::of_kind(config, KindSpec::new("spirv", 1))
    }

    pub fn of_kind(config: Config, spec: KindSpec) -> Title {
        let cache = Cache::open(config).unwrap();
        Title { kind: cache.define(spec).unwrap(), cache }
    }

    pub fn at(folder: &Path) -> Title {
        Title::new(patient(Some(folder), u64::MAX))
    }

    pub fn key(&self, number: u64) -> Key {
        self.kind.key(&[&number.to_le_bytes()])
    }

    /// Uses an entry, building it if need be, and checks its bytes.
    pub fn draw_sized(&self, number: u64, len: usize) -> Pin {
        let key = self.key(number);
        let pin = self.cache.get_or_build(&key, |built| succeed(|| built.put(&key, content(&key, len)))).unwrap();
        assert!(pin.bytes() == content(&key, len), "entry {number} is wrong");
        pin
    }

    pub fn draw(&self, number: u64) -> Pin {
        self.draw_sized(number, 1000)
    }

    /// Publishes these entries together.
    pub fn put(&self, entries: &[(u64, &[u8])]) {
        let mut transaction = self.cache.transaction();
        entries.iter().for_each(|&(number, bytes)| transaction.put(&self.key(number), bytes));
        transaction.commit().unwrap();
    }

    /// Draws each, and returns how many had to be built.
    pub fn builds(&self, numbers: impl IntoIterator<Item = u64>) -> u64 {
        let before = self.cache.counters().builds;
        numbers.into_iter().for_each(|number| drop(self.draw(number)));
        self.cache.counters().builds - before
    }

    pub fn end(self) {
        self.cache.shutdown(LONG).unwrap();
    }
}

/// A whole session that draws these entries. Returns how many it built.
pub fn session(folder: &Path, numbers: impl IntoIterator<Item = u64>) -> u64 {
    let title = Title::at(folder);
    let builds = title.builds(numbers);
    title.end();
    builds
}

pub fn succeed(build: impl FnOnce()) -> Result<(), Infallible> {
    build();
    Ok(())
}

pub fn wait_for(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < LONG, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The files whose names end so, oldest pack first.
pub fn files(folder: &Path, suffix: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths.sort();
    paths
}

pub fn damage(folder: &Path) -> usize {
    Folder::open(folder).unwrap().verify(&mut |_, _| {}).unwrap().damage.len()
}

pub fn plugin<P: Plugin + Policy>(options: &[(&str, &str)]) -> Box<dyn Policy> {
    Box::new(P::new(&Options::resolve(&P::options(), options.iter().copied()).unwrap()).unwrap())
}

pub type Log = Arc<Mutex<Vec<Event>>>;

struct Scripted<F>(Interest, F, Log);

impl<F: FnMut(&Event, &View<'_>, &mut Advice) + Send> Policy for Scripted<F> {
    fn serves(&self, _: Slot) -> bool {
        true
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        self.0
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        self.2.lock().extend(events);
        events.iter().for_each(|event| (self.1)(event, view, advice));
    }
}

/// A policy that takes these events at once, and the log of them.
pub fn scripted(
    kinds: &[EventKind],
    react: impl FnMut(&Event, &View<'_>, &mut Advice) + Send + 'static,
) -> (Box<dyn Policy>, Log) {
    let log = Log::default();
    (Box::new(Scripted(Interest::NONE.at_once(kinds), react, log.clone())), log)
}

/// The textbook's LRU over bytes.
pub struct TextbookLru {
    pub budget: u64,
    pub entries: Vec<(u64, u64)>,
}

impl TextbookLru {
    pub fn is_hit(&mut self, number: u64, bytes: u64) -> bool {
        let found = self.entries.iter().position(|entry| entry.0 == number).map(|at| self.entries.remove(at));
        self.entries.push((number, bytes));
        while self.entries.iter().map(|entry| entry.1).sum::<u64>() > self.budget {
            self.entries.remove(0);
        }
        found.is_some()
    }
}
