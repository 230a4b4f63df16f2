//! The checks of a policy, in a real cache under a made-up title.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use hotshade::internal::plugins::{Plugins, PolicyFactory};
use hotshade_cache::{Cache, Config, Key, KindSpec, Pin};
use hotshade_plugin_api::policy::{Advice, Event, Interest, Policy, Slot, View, When};
use parking_lot::Mutex;

use super::{Progress, Subject, check};

const SESSIONS: u64 = 3;
const FRAMES: usize = 60;
const SHADERS: usize = 120;
/// About a quarter of what a session's shaders take.
const BUDGET: u64 = 512 << 10;
/// An eighth of a frame at 60 Hz, for a title far smaller than a real one.
const MAX_TIME_A_FRAME: Duration = Duration::from_millis(2);
/// The parent process is the one that gives up on a stall.
const FOR_EVER: Duration = Duration::from_secs(3600);

pub fn run(subject: &Subject) -> Option<()> {
    let mut last = None;
    for slot in Slot::ALL.into_iter().filter(|slot| subject.plugin.slots.iter().any(|name| *name == slot.to_string())) {
        last = Some((slot, check(&format!("advises soundly as {slot}"), || advises_soundly(subject, slot))?));
    }
    let (slot, saved) = last?;
    check("takes any saved state", || Ok(((), takes_any_state(subject, slot, &saved)?)))
}

#[derive(Default)]
struct Findings {
    events: usize,
    advice: usize,
    frames: u32,
    /// Of each call, that of the quicker twin counts, since a busy machine only ever adds to it.
    time: Duration,
    differed: bool,
    /// Each twin goes on from its own state, since chance can get into that too.
    saved: [Vec<u8>; 2],
}

/// Two instances that are told the same, and so must say the same.
struct Twins {
    twins: [Box<dyn Policy>; 2],
    /// What to start from, in place of what they saved.
    state: Option<Vec<u8>>,
    findings: Arc<Mutex<Findings>>,
}

impl Policy for Twins {
    fn serves(&self, slot: Slot) -> bool {
        self.twins[0].serves(slot)
    }

    fn start(&mut self, slot: Slot, _: &[u8]) -> Interest {
        let saved = self.findings.lock().saved.clone();
        let [first, second] = [0, 1].map(|at| self.twins[at].start(slot, self.state.as_ref().unwrap_or(&saved[at])));
        self.findings.lock().differed |= first != second;
        first
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        let (mut other, start) = (advice.clone(), Instant::now());
        self.twins[0].advise(events, view, advice);
        let first = start.elapsed();
        self.twins[1].advise(events, view, &mut other);
        let time = first.min(start.elapsed() - first);

        let mut findings = self.findings.lock();
        findings.differed |= advice.items() != other.items();
        findings.events += events.len();
        findings.advice += advice.items().len();
        findings.time += time;
    }

    fn save(&mut self) -> Vec<u8> {
        let saved = self.twins.each_mut().map(|twin| twin.save());
        self.findings.lock().saved.clone_from(&saved);
        let [first, _] = saved;
        first
    }
}

/// The subject in one slot, over several sessions on one folder.
struct Trial<'a> {
    subject: &'a Subject,
    plugins: Plugins,
    factory: PolicyFactory,
    slot: Slot,
    findings: Arc<Mutex<Findings>>,
}

impl<'a> Trial<'a> {
    fn new(subject: &'a Subject, slot: Slot) -> Result<Self> {
        let plugins = Plugins::open(subject.settings.clone())?;
        let factory = plugins.policy(&subject.plugin.name, &[]).map_err(anyhow::Error::msg)?;
        Ok(Self { subject, plugins, factory, slot, findings: Arc::default() })
    }

    fn session(&self, name: &str, seed: u64, frames: usize, state: Option<Vec<u8>>) -> Result<()> {
        let folder = Some(self.subject.scratch.join(self.slot.to_string()));
        let (policy_wait, policy_stall) = (FOR_EVER, FOR_EVER);
        let cache =
            Cache::open(Config { folder, memory_budget: BUDGET, policy_wait, policy_stall, ..Config::default() })?;
        let mut title = Title::new(&cache, seed)?;

        Progress::Step(format!("the start of {name}")).send();
        let create = || self.factory.create().map_err(anyhow::Error::msg);
        let twins = Twins { twins: [create()?, create()?], state, findings: self.findings.clone() };
        cache.set_policy(self.slot, self.factory.name, Box::new(twins))?;
        for frame in 0..frames {
            let step = format!("frame {frame} of {name}");
            Progress::Step(step.clone()).send();
            title.play(frame);
            self.findings.lock().frames += 1;
            self.judge(&cache).map_err(|error| error.context(step))?;
        }
        drop(title);
        Progress::Step(format!("the end of {name}")).send();
        cache.shutdown(FOR_EVER)?;
        self.judge(&cache).map_err(|error| error.context(format!("the end of {name}")))
    }

    fn judge(&self, cache: &Cache) -> Result<()> {
        self.subject.ensure_active(&self.plugins)?;
        let invalid = cache.counters().advice_invalid;
        ensure!(
            invalid == 0,
            "it gave invalid advice, which names nothing that exists or is not for this slot to give"
        );
        let Findings { differed, frames, time, .. } = *self.findings.lock();
        ensure!(
            !differed,
            "two instances advised differently on the same events; use no clock, and no HashMap's order"
        );
        // The first frames register every shader, so they are given a whole session's time.
        ensure!(
            time <= MAX_TIME_A_FRAME * frames.max(FRAMES as u32),
            "it is too slow: it took {:.1?} a frame, and the limit is {MAX_TIME_A_FRAME:?}; was it built with --release?",
            time / frames.max(1)
        );
        Ok(())
    }
}

/// Returns the state that the policy saved last.
fn advises_soundly(subject: &Subject, slot: Slot) -> Result<(Vec<u8>, String)> {
    let trial = Trial::new(subject, slot)?;
    (1..=SESSIONS).try_for_each(|number| trial.session(&format!("session {number}"), number, FRAMES, None))?;
    let Findings { events, advice, time, saved: [saved, _], .. } = std::mem::take(&mut *trial.findings.lock());
    let tried = format!("{events} events in {SESSIONS} sessions took {time:.1?}, and got {advice} pieces of advice");
    Ok((saved, format!("{tried}, all valid and the same from two instances")))
}

/// Its state may come from another version of the policy.
fn takes_any_state(subject: &Subject, slot: Slot, saved: &[u8]) -> Result<String> {
    let trial = Trial::new(subject, slot)?;
    let mut random = fastrand::Rng::with_seed(1);
    let states = [
        ("half of its state", saved[..saved.len() / 2].to_vec()),
        ("its state with bytes changed", saved.iter().map(|&byte| byte ^ u8::from(random.u8(..) < 16) << 7).collect()),
        ("a state of three bytes", vec![1, 2, 3]),
        ("a state of all ones", vec![0xff; 4096]),
        ("a state of random bytes", std::iter::repeat_with(|| random.u8(..)).take(4096).collect()),
    ];
    let count = states.len();
    for (name, state) in states {
        trial.session(&format!("a session from {name}"), 1, FRAMES / 6, Some(state))?;
    }
    Ok(format!("it started from {count} damaged or foreign states"))
}

/// Registers more than it draws, moves between areas, holds some pins, and changes the budget.
struct Title<'a> {
    cache: &'a Cache,
    /// Each shader's plan, SPIR-V and module.
    shaders: Vec<[Key; 3]>,
    random: fastrand::Rng,
    pins: Vec<Pin>,
}

impl<'a> Title<'a> {
    /// Each seed shares most of its shaders with the one before.
    fn new(cache: &'a Cache, seed: u64) -> Result<Self> {
        let define = |spec| cache.define(spec).map_err(|error| anyhow!(error));
        let [plan, spirv] = [define(KindSpec::new("plan", 1))?, define(KindSpec::new("spirv", 1))?];
        let module = define(KindSpec::new("module", 1).transient())?;
        let keys = |number: u64| {
            let lead = plan.key(&[&number.to_le_bytes()]);
            let [spirv, module] = [&spirv, &module].map(|kind| kind.key(&[&number.to_le_bytes()]).in_group(&lead));
            [lead, spirv, module]
        };
        let shaders = (seed * 20..).take(SHADERS).map(keys).collect();
        Ok(Self { cache, shaders, random: fastrand::Rng::with_seed(seed), pins: Vec::new() })
    }

    fn play(&mut self, frame: usize) {
        for keys in self.shaders.iter().skip(frame * 12).take(12) {
            let answers = self.cache.register(&keys[..2]);
            keys.iter().zip(answers).filter(|(_, when)| *when != When::ON_USE).for_each(|(key, _)| {
                self.fetch(key, true);
            });
        }
        let area = frame / 10 * 15 % (SHADERS / 2);
        for _ in 0..10 {
            let keys = self.shaders[area + self.random.usize(..20)];
            let pins = keys.map(|key| self.fetch(&key, false));
            self.pins.extend(pins.into_iter().flatten().filter(|_| self.random.u8(..) < 16));
        }
        match frame % 20 {
            7 | 17 => self.pins.clear(),
            9 => self.cache.set_memory_budget(BUDGET / 2),
            13 => self.cache.set_memory_budget(BUDGET),
            15 => self.cache.remove(&self.shaders[area][1]),
            _ => {}
        }
        self.cache.end_frame();
    }

    fn fetch(&self, key: &Key, ahead: bool) -> Option<Pin> {
        let fetch = if ahead { self.cache.fetch(key).ahead() } else { self.cache.fetch(key) };
        let built = fetch.or_build(|transaction| {
            transaction.put(key, vec![0u8; 256 << (key.id() % 8)]);
            Ok::<_, Infallible>(())
        });
        built.ok()
    }
}
