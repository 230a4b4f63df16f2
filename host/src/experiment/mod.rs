//! Compares two plugins inside a running host.
//!
//! ```text
//! hotshade.toml ─► design ─► a method (shadow) ─► stats ─► report ─► status file ─► render
//! ```
//!
//! A method only observes: it gives each quantity frame by frame for both arms. Intervals, the verdict and the layout
//! of a report are shared by all methods.

mod design;
mod render;
mod report;
mod shadow;
mod stats;

use std::sync::{Arc, OnceLock, Weak};

use hotshade_cache::Cache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use design::{Arm, Design, Method, Metric};
pub use report::{ArmReport, Basis, Figure, INCONCLUSIVE, Report, Unit};

use crate::plugins::Plugins;
use crate::runtime::ThreadHook;

/// The name of the section in `hotshade.toml`, and of the [`Progress`] in the status.
pub const SECTION: &str = "experiment";
/// The most memory that the title's events may take, for shadows to play.
pub(crate) const HISTORY_BYTES: u64 = 64 << 20;

/// How far the host has come with the experiment in `hotshade.toml`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// The [`Design::id`] that this answers.
    pub id: String,
    /// Absent while it runs.
    pub outcome: Option<Outcome>,
}

/// How an experiment ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It ran to its end.
    Report(Box<Report>),
    /// It was refused or broke off, for this reason.
    Failed(String),
}

/// Runs whatever experiment `hotshade.toml` holds.
pub(crate) struct Experiments {
    plugins: Plugins,
    cache: Arc<Cache>,
    on_thread_start: ThreadHook,
    run: Mutex<Option<Run>>,
}

/// Dropping a run calls it off. Nobody waits for its thread, since an arm may be stuck in its plugin.
struct Run {
    section: toml::Table,
    outcome: Arc<OnceLock<Outcome>>,
}

impl Experiments {
    pub fn start(plugins: &Plugins, cache: &Arc<Cache>, on_thread_start: ThreadHook) -> Arc<Self> {
        let this =
            Arc::new(Self { plugins: plugins.clone(), cache: cache.clone(), on_thread_start, run: Mutex::default() });
        let weak = Arc::downgrade(&this);
        plugins.status_section(SECTION, {
            let weak = weak.clone();
            move || serde_json::json!(weak.upgrade().and_then(|this| this.progress()))
        });
        plugins.on_change(move |_| weak.upgrade().iter().for_each(|this| this.follow()));
        this.follow();
        this
    }

    /// Calls off the experiment, if there is one.
    pub fn stop(&self) {
        *self.run.lock() = None;
    }

    fn progress(&self) -> Option<Progress> {
        let run = self.run.lock();
        let Run { section, outcome } = run.as_ref()?;
        let id = section.get("id").and_then(toml::Value::as_str).unwrap_or_default().to_owned();
        Some(Progress { id, outcome: outcome.get().cloned() })
    }

    fn follow(&self) {
        let mut run = self.run.lock();
        let set = self.plugins.current();
        if run.as_ref().map(|run| &run.section) != set.experiment.as_ref() {
            *run = set.experiment.clone().map(|section| self.begin(section));
        }
    }

    fn begin(&self, section: toml::Table) -> Run {
        let outcome = Arc::new(OnceLock::new());
        let (plugins, cache, on_start) = (self.plugins.clone(), self.cache.clone(), self.on_thread_start.clone());
        let (wanted, request) = (Arc::downgrade(&outcome), section.clone());
        let spawned = std::thread::Builder::new().name("hotshade-ab".into()).spawn(move || {
            on_start();
            let result = conduct(request, &plugins, &cache, &wanted);
            if let Some(outcome) = wanted.upgrade() {
                let result = result.inspect_err(|reason| log::warn!("the experiment failed: {reason}"));
                outcome.get_or_init(|| result.map_or_else(Outcome::Failed, |report| Outcome::Report(report.into())));
            }
        });
        if let Err(error) = spawned {
            outcome.get_or_init(|| Outcome::Failed(format!("cannot start a thread: {error}")));
        }
        Run { section, outcome }
    }
}

fn conduct(
    section: toml::Table,
    plugins: &Plugins,
    cache: &Cache,
    wanted: &Weak<OnceLock<Outcome>>,
) -> Result<Report, String> {
    let design: Design = serde_path_to_error::deserialize(section)
        .map_err(|error| format!("hotshade.toml: [{SECTION}] {}: {}", error.path(), error.inner().message()))?;
    design.check()?;
    shadow::run(&design, plugins, cache, &|| wanted.strong_count() > 0)
}
