//! Compares plugins, and says which is better.
//!
//! ```text
//! hotshade.toml ─► shadow, split, paired ─┐
//! trace, command ─► replay, restart ──────┴► stats ─► report ─► render, page
//! ```
//!
//! A method only observes: it gives a sample of each quantity for each arm. Intervals, the verdict and the layout of a
//! report are shared by all methods.

mod design;
mod frame_times;
mod machine;
mod page;
mod paired;
mod render;
pub mod replay;
mod report;
pub mod restart;
mod session;
mod shadow;
mod soundness;
mod split;
mod splitter;
pub mod stats;
mod track;

use std::sync::{Arc, OnceLock, Weak};

use hotshade_cache::Cache;
use hotshade_plugin_api::policy::Slot;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use design::{Arm, Design, Method, Metric};
pub use report::{ArmReport, Basis, Figure, INCONCLUSIVE, Mark, Report, Unit};
pub(crate) use session::Recorder;
pub use session::Session;
pub use soundness::Subject;

use crate::platform;
use crate::plugins::{Plugins, PolicyFactory, ThreadHook};

/// The name of the section in `hotshade.toml`, and of the [`Progress`] in the status.
pub const SECTION: &str = "experiment";
/// The most memory that the title's events may take, for shadows to play.
pub(crate) const HISTORY_BYTES: u64 = 64 << 20;
/// The paired method runs others' passes, which may recurse.
const STACK_BYTES: usize = 16 << 20;
const CALLED_OFF: &str = "it was called off";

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
    host: Arc<Host>,
    on_thread_start: ThreadHook,
    run: Mutex<Option<Run>>,
}

/// What the live methods work with.
struct Host {
    plugins: Plugins,
    cache: Arc<Cache>,
    recorder: Arc<Recorder>,
    /// Held by a split, so that one which was called off has given the slot back before the next takes it.
    slot: Mutex<()>,
}

/// Dropping a run calls it off. Nobody waits for its thread, since an arm may be stuck in its plugin.
struct Run {
    section: toml::Table,
    outcome: Arc<OnceLock<Outcome>>,
}

impl Experiments {
    pub fn start(plugins: &Plugins, cache: &Arc<Cache>, recorder: &Arc<Recorder>, hook: ThreadHook) -> Arc<Self> {
        let host =
            Host { plugins: plugins.clone(), cache: cache.clone(), recorder: recorder.clone(), slot: Mutex::default() };
        let this = Arc::new(Self { host: host.into(), on_thread_start: hook, run: Mutex::default() });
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
        let set = self.host.plugins.current();
        if run.as_ref().map(|run| &run.section) != set.experiment.as_ref() {
            *run = set.experiment.clone().map(|section| self.begin(section));
        }
    }

    fn begin(&self, section: toml::Table) -> Run {
        let outcome = Arc::new(OnceLock::new());
        let (host, on_start) = (self.host.clone(), self.on_thread_start.clone());
        let (wanted, request) = (Arc::downgrade(&outcome), section.clone());
        let spawned = std::thread::Builder::new().name("hotshade-ab".into()).stack_size(STACK_BYTES).spawn(move || {
            on_start();
            let result = conduct(request, &host, &wanted);
            platform::release_free_memory();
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

fn conduct(section: toml::Table, host: &Host, wanted: &Weak<OnceLock<Outcome>>) -> Result<Report, String> {
    let design: Design = serde_path_to_error::deserialize(section)
        .map_err(|error| format!("hotshade.toml: [{SECTION}] {}: {}", error.path(), error.inner().message()))?;
    let subject = Subject::of(&design.arms, &host.plugins.status())?;
    design.check(&subject)?;
    let wanted = || wanted.strong_count() > 0;
    let setting = describe_setting(subject.slots(), &host.plugins, Some(host.cache.config().memory_budget));
    let mut report = match design.method {
        Method::Shadow => shadow::run(&design, subject.slots(), host, &wanted),
        Method::Split => split::run(&design, host, &wanted),
        Method::Paired => paired::run(&design, &subject, host, &wanted),
        method => Err(format!("{method} does not run inside a host; use `hotshade ab`")),
    }?;
    report.notes.extend((design.method != Method::Paired).then_some(setting));
    Ok(Report { session: Some(host.recorder.session()), ..report })
}

/// What arms in `slots` have in common, which a reader needs to repeat the experiment. No `budget` is the recorded one.
fn describe_setting(slots: &[Slot], plugins: &Plugins, budget: Option<u64>) -> String {
    let budget = match budget {
        None => "the recorded memory budget".into(),
        Some(u64::MAX) => "no memory budget at the start".into(),
        Some(bytes) => format!("a memory budget of {} at the start", Unit::Bytes.show(bytes as f64)),
    };
    let active = plugins.current();
    let others = active.policies.iter().filter(|(slot, _)| !slots.contains(slot));
    let others: String = others.map(|(slot, policy)| format!("; {} for {slot}", policy.name)).collect();
    format!("All arms had {budget}{others}.")
}

/// Each arm's policy.
fn policies_of(design: &Design, plugins: &Plugins) -> Result<Vec<PolicyFactory>, String> {
    design.arms.iter().map(|arm| plugins.policy(&arm.plugin, &arm.given_options())).collect()
}

/// Fails if a policy has been set aside. One that panics goes silent, and the figures from then on are not its own.
fn check_standing<'a>(policies: impl IntoIterator<Item = &'a PolicyFactory>, plugins: &Plugins) -> Result<(), String> {
    policies.into_iter().try_for_each(|policy| {
        let options: Vec<_> = policy.options().collect();
        let options: Vec<_> = options.iter().map(|(key, value)| (*key, value.as_str())).collect();
        plugins.policy(&format!("{}@{}", policy.name, policy.hash()), &options).map(drop)
    })
}
