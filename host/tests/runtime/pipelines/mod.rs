//! The pipeline store on a fake driver. Each session checks that every pipeline is the right one, and that none leaks.

mod driver;
mod faults;
mod graphics;
mod prewarm;
mod store;

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use hotshade::pipeline::{Counters, Description, Pipeline, Program, Progress, Settings, Spirv, Stage, Store};
use hotshade::runtime::{Config, Error, Layout, Schedule};
use hotshade_plugin_api::compile::Target;
use parking_lot::Mutex;

use self::driver::{Gpu, Traits};
use crate::fakes::END;
use crate::harness::{Emulator, PATIENCE, spelled};

type Warnings = Arc<Mutex<Vec<String>>>;

thread_local! {
    /// Those of the session that this thread belongs to.
    static WARNINGS: RefCell<Warnings> = RefCell::default();
}

struct Listener;

impl log::Log for Listener {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let _ = WARNINGS.try_with(|warnings| warnings.borrow().lock().push(record.args().to_string()));
    }

    fn flush(&self) {}
}

/// How a session is set up.
#[derive(Clone)]
struct Machine {
    gpu: Traits,
    settings: Settings,
    options: &'static str,
    disk_budget: u64,
}

impl Default for Machine {
    fn default() -> Self {
        let settings = Settings { prewarm_threads: 1, workers: 2, ..Settings::default() };
        Self { gpu: Traits::default(), settings, options: "", disk_budget: u64::MAX }
    }
}

struct Session {
    store: Store,
    emulator: Emulator,
    gpu: Box<Gpu>,
    warnings: Warnings,
}

/// What the driver did, by its own accounts, and what was logged.
#[derive(Debug)]
struct Outcome {
    compiled: Vec<u32>,
    restored: Vec<u32>,
    warnings: Vec<String>,
    counters: Counters,
}

impl Machine {
    fn with(change: impl FnOnce(&mut Traits)) -> Self {
        Self::default().but(|machine| change(&mut machine.gpu))
    }

    /// One that stores through binaries, and one through `VkPipelineCache`.
    fn of_each_method() -> [Self; 2] {
        [false, true].map(|lacks_binaries| Self::with(|gpu| gpu.lacks_binaries = lacks_binaries))
    }

    fn but(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut machine = self.clone();
        change(&mut machine);
        machine
    }

    fn start(&self, folder: &Path) -> Session {
        self.start_with(|config| config.cache.folder = Some(folder.to_owned()))
    }

    fn start_with(&self, change: impl FnOnce(&mut Config)) -> Session {
        let _ = log::set_logger(&Listener).map(|()| log::set_max_level(log::LevelFilter::Warn));
        let (warnings, gpu) = (Warnings::default(), Gpu::new(self.gpu.clone()));
        let own = warnings.clone();
        let listen = move || WARNINGS.set(own.clone());
        listen();
        let emulator = Emulator::start_with(self.options, |config| {
            config.on_thread_start = Some(Arc::new(listen));
            config.cache.disk_budget = self.disk_budget;
            change(config);
        });
        Session { store: gpu.open_store(&emulator.runtime, &self.settings), emulator, gpu, warnings }
    }

    /// A session that uses these modules of the emulator's own, with no prewarm.
    fn play(&self, folder: &Path, tags: &[u32]) -> Outcome {
        let session = self.start(folder);
        tags.iter().for_each(|&tag| session.draw_own(tag));
        session.stop()
    }

    /// A session that does nothing but prewarm.
    fn warm(&self, folder: &Path) -> (Progress, Outcome) {
        let session = self.start(folder);
        (session.prewarm(), session.stop())
    }
}

fn module(tag: u32) -> Spirv {
    Spirv::new([0x0723_0203, 0x10500, 0, 1, 0, 0, tag, 0]).unwrap()
}

impl Session {
    fn get(&self, tag: u32) -> Result<Pipeline, Error> {
        self.store.get(&Description::default(), &[Program::Own { stage: &Stage::default(), code: &module(tag) }])
    }

    fn try_get(&self, tag: u32) -> Result<Option<Pipeline>, Error> {
        self.store.try_get(&Description::default(), &[Program::Own { stage: &Stage::default(), code: &module(tag) }])
    }

    #[track_caller]
    fn draw_own(&self, tag: u32) {
        assert_eq!(self.gpu.tag_of(self.get(tag).unwrap().handle()), tag);
    }

    /// Draws with a toy shader, and gives its pipeline's tag.
    #[track_caller]
    fn draw(&self, word: u32) -> u32 {
        let (shader, layout) = (self.emulator.register(&[word, END], Schedule::Now).unwrap(), Layout::default());
        let resolved = self.emulator.resolve(&shader, &layout, 0).unwrap();
        let program = Program::Resolved { shader: &shader, layout: &layout, resolved: &resolved };
        let tag = self.gpu.tag_of(self.store.get(&Description::default(), &[program]).unwrap().handle());
        assert_eq!(tag, spelled(&resolved).checksum + spelled(&resolved).flavour);
        tag
    }

    fn prewarm(&self) -> Progress {
        let prewarm = self.store.prewarm(Some(&Target::desktop())).unwrap();
        assert!(prewarm.wait(PATIENCE));
        prewarm.progress()
    }

    #[track_caller]
    fn stop(self) -> Outcome {
        self.emulator.stop();
        assert_eq!(self.gpu.objects(), 0, "objects are left on the device");
        let (accounts, counters) = (std::mem::take(&mut *self.gpu.accounts.lock()), self.store.counters());
        let (compiled, restored) = (accounts.compiled, accounts.restored);
        assert_eq!([counters.driver_builds, counters.restored], [compiled.len() as u64, restored.len() as u64]);
        Outcome { compiled, restored, warnings: self.warnings.lock().clone(), counters }
    }
}

impl Outcome {
    #[track_caller]
    fn expect(&self, compiled: &[u32], restored: &[u32]) -> &Self {
        assert_eq!((&self.compiled[..], &self.restored[..]), (compiled, restored), "{self:?}");
        self
    }

    /// Requires a warning for each of these texts, and no other.
    #[track_caller]
    fn warned(&self, texts: &[&str]) {
        let is_found = self.warnings.iter().zip(texts).all(|(warning, text)| warning.contains(text));
        assert!(is_found && self.warnings.len() == texts.len(), "{texts:?} in {self:?}");
    }
}
