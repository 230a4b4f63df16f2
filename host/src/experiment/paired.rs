//! The paired method: the title's shaders are compiled by each arm, beside the title and into no cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hotshade_plugin_api::abi::Kind;
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::ir::testing::same_effects;

use super::design::{Arm, Design};
use super::report::{ArmReport, Basis, Observed, Report, Unit};
use super::soundness::Subject;
use super::stats::Sample;
use super::{CALLED_OFF, Host};
use crate::compile::watch::Watch;
use crate::compile::{Compiler, Failure, Source};
use crate::plugins::{Active, PluginSet, Plugins};

/// So many shaders are compared even if the time is up.
const FEWEST_SHADERS: usize = 8;

/// One shader under each arm.
struct Pairing {
    source: Arc<Source>,
    bytes: Vec<f64>,
    /// The least of its times. Whatever else the machine does only ever adds to one.
    microseconds: Vec<f64>,
}

/// What is known of the arms' outputs.
#[derive(Default)]
struct Outputs {
    identical: usize,
    same_effects: usize,
    untested: usize,
    /// Shaders that are left out, and how many of them each arm refused.
    left_out: usize,
    refusals: Vec<u64>,
    /// By arm: whether it refused a shader that another compiled.
    does_less: Vec<bool>,
}

pub fn run(design: &Design, subject: &Subject, host: &Host, wanted: &dyn Fn() -> bool) -> Result<Report, String> {
    let end = Instant::now() + Duration::from_secs_f64(design.seconds);
    let active = host.plugins.current();
    let chains = || design.arms.iter().map(|arm| chain(arm, design, subject, &active, &host.plugins));
    let (sets, mut arms): (Vec<_>, Vec<_>) = chains().collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
    let watch = Watch::default();
    let compilers: Vec<_> = sets.iter().map(|set| Compiler { set, watch: &watch }).collect();
    let outputs = Outputs { refusals: vec![0; arms.len()], does_less: vec![false; arms.len()], ..Outputs::default() };
    let mut trial = Trial { design, compilers, dice: fastrand::Rng::new(), outputs };
    let goes_on = |so_far: usize| match wanted() {
        true => Ok(so_far < FEWEST_SHADERS || Instant::now() < end),
        false => Err(CALLED_OFF.to_owned()),
    };

    let mut sources = host.recorder.shaders();
    let registered = sources.len();
    trial.dice.shuffle(&mut sources);
    let mut pairings = Vec::new();
    for source in sources {
        if !goes_on(pairings.len())? {
            break;
        }
        pairings.extend(trial.compare(source)?);
    }
    for at in (0..pairings.len()).cycle() {
        if !goes_on(FEWEST_SHADERS)? {
            break;
        }
        trial.time(&mut pairings[at])?;
    }
    // A plugin that panics is set aside, and its refusals from then on are not its own.
    chains().try_for_each(|chain| chain.map(drop))?;

    let observe = |name, unit, read: fn(&Pairing) -> &[f64]| {
        let sample = |arm: usize| Sample::Items(pairings.iter().map(|pairing| read(pairing)[arm]).collect());
        Observed { name, unit, basis: Basis::Measured, arms: (0..sets.len()).map(sample).collect() }
    };
    let observed = [
        observe("compile-time", Unit::Microseconds, |pairing| &pairing.microseconds),
        observe("size", Unit::Bytes, |pairing| &pairing.bytes),
    ];
    let Outputs { identical, same_effects, untested, left_out, refusals, does_less } = trial.outputs;
    let mut notes = vec![format!(
        "Outputs: {identical} of the title's shaders were identical, {same_effects} had the same effects in the \
         interpreter, and {untested} differed and were not shown to agree."
    )];
    if left_out > 0 {
        notes.push(format!("{left_out} shaders were refused by an arm, and are left out of the times and sizes."));
        arms.iter_mut().zip(refusals).for_each(|(arm, count)| arm.totals.extend([("refused".into(), count)]));
    }
    let mut report = Report::new(design, 0, arms, &observed, notes)?;
    if report.arms.iter().zip(does_less).any(|(arm, does_less)| does_less && arm.name == report.verdict) {
        report.withhold("it refuses shaders that another arm compiles");
    }
    match subject {
        Subject::Backend if !design.checked => report.withhold("its code has not been run"),
        Subject::Backend => {}
        _ if identical + same_effects == 0 => report.withhold("its output was not shown to be right on any shader"),
        _ => {}
    }
    Ok(Report { extent: format!("{} of the title's {registered} shaders", pairings.len()), ..report })
}

/// The active plugins, with the arm in its place. A pass takes that of the first arm that is active, or else the last.
fn chain(
    arm: &Arm,
    design: &Design,
    subject: &Subject,
    active: &PluginSet,
    plugins: &Plugins,
) -> Result<(PluginSet, ArmReport), String> {
    fn make<K: Kind + Send + ?Sized>(
        arm: &Arm,
        plugins: &Plugins,
        report: &mut ArmReport,
    ) -> Result<Active<K>, String> {
        let instance = plugins.instance::<K>(&arm.plugin, &arm.given_options())?;
        *report = ArmReport::new(arm, instance.hash().to_string(), instance.options());
        Ok(instance)
    }
    let (frontend, passes, backend) = (active.frontend.clone(), active.passes.clone(), active.backend.clone());
    let mut set = PluginSet { frontend, passes, backend, ..PluginSet::default() };
    let mut report = ArmReport { name: arm.to_string(), ..ArmReport::default() };
    match subject {
        Subject::Frontend => set.frontend = Some(make(arm, plugins, &mut report)?),
        Subject::Backend => set.backend = Some(make(arm, plugins, &mut report)?),
        _ => {
            let is_arm = |name: &str| design.arms.iter().any(|arm| arm.build().0.eq_ignore_ascii_case(name));
            let place = set.passes.iter().position(|pass| is_arm(pass.name)).unwrap_or(set.passes.len());
            set.passes.retain(|pass| !is_arm(pass.name));
            if !arm.is_none() {
                set.passes.insert(place, make(arm, plugins, &mut report)?);
            }
        }
    }
    Ok((set, report))
}

struct Trial<'a> {
    design: &'a Design,
    compilers: Vec<Compiler<'a>>,
    dice: fastrand::Rng,
    outputs: Outputs,
}

impl Trial<'_> {
    /// Checks that the arms agree on a shader, and only then times them. `None` if one refuses it.
    fn compare(&mut self, source: Arc<Source>) -> Result<Option<Pairing>, String> {
        let mut made: Vec<(Vec<Function>, Vec<u32>)> = Vec::new();
        let mut refusers = Vec::new();
        for (arm, compiler) in self.compilers.iter().enumerate() {
            let output = compiler.survey(&source).and_then(|survey| {
                Ok((compiler.translate(&source, &survey)?, compiler.compile(&source, &survey)?.spirv))
            });
            match output {
                Ok(output) => made.push(output),
                Err(Failure::Refused(..)) => refusers.push(arm),
                Err(failure) => return Err(describe(failure)),
            }
        }
        if !refusers.is_empty() {
            self.outputs.left_out += 1;
            for arm in refusers {
                self.outputs.refusals[arm] += 1;
                self.outputs.does_less[arm] |= !made.is_empty();
            }
            return Ok(None);
        }
        self.check_outputs(&made)?;
        let bytes = made.iter().map(|(_, prepared)| size_of_val(&prepared[..]) as f64).collect();
        let mut pairing = Pairing { source, bytes, microseconds: vec![f64::INFINITY; made.len()] };
        self.time(&mut pairing)?;
        Ok(Some(pairing))
    }

    fn check_outputs(&mut self, made: &[(Vec<Function>, Vec<u32>)]) -> Result<(), String> {
        let (functions, prepared) = &made[0];
        let (mut is_identical, mut is_tested) = (true, true);
        for (arm, (others, _)) in made.iter().enumerate().filter(|(_, (_, other))| other != prepared) {
            is_identical = false;
            is_tested &= functions.len() == others.len();
            for (one, other) in functions.iter().zip(others) {
                // Equal IR leaves only the backend to differ, which the interpreter cannot judge.
                let seed = self.dice.u64(..);
                match (one.to_string() != other.to_string()).then(|| same_effects(one, other, seed)) {
                    Some(Ok(written)) => is_tested &= written > 0,
                    // Seeded inputs can keep a sound shader from finishing. That is how a difference is worded.
                    Some(Err(difference)) if difference.starts_with("with seed") => {
                        let [first, second] = [0, arm].map(|at| &self.design.arms[at]);
                        return Err(format!(
                            "{first} and {second} give different results for a shader, so their times say nothing; \
                             find the wrong one with `hotshade plugin check`"
                        ));
                    }
                    _ => is_tested = false,
                }
            }
        }
        *match (is_identical, is_tested) {
            (true, _) => &mut self.outputs.identical,
            (_, true) => &mut self.outputs.same_effects,
            _ => &mut self.outputs.untested,
        } += 1;
        Ok(())
    }

    /// Compiles once under each arm, in random order.
    fn time(&mut self, pairing: &mut Pairing) -> Result<(), String> {
        let mut order: Vec<usize> = (0..self.compilers.len()).collect();
        self.dice.shuffle(&mut order);
        for arm in order {
            let (compiler, source, start) = (self.compilers[arm], &pairing.source, Instant::now());
            compiler.survey(source).and_then(|survey| compiler.compile(source, &survey)).map_err(describe)?;
            pairing.microseconds[arm] = pairing.microseconds[arm].min(start.elapsed().as_secs_f64() * 1e6);
        }
        Ok(())
    }
}

fn describe(failure: Failure) -> String {
    match failure {
        Failure::Refused(name, refusal) => format!("{name} refused a shader that it had compiled before: {refusal}"),
        Failure::Faulty { name, reason, .. } => format!("cannot use {name}: {reason}"),
        Failure::Missing(kind) => format!("this host has no {kind}"),
        Failure::Outdated | Failure::Abandoned => CALLED_OFF.into(),
    }
}
