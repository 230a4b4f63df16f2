//! `hotshade replay`: plays a trace under each policy and each budget, with no device and no title.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use hotshade::internal::experiment::{self, ArmReport, Design, Method, Metric, Report, Subject, Unit};
use hotshade::internal::plugins::{Plugins, PolicyFactory, Settings};
use hotshade_cache::trace::{Arm, Summary, Totals, Trace};
use hotshade_plugin_api::policy::Slot;
use hotshade_plugin_api::{OptionSpec, Options};
use serde::Serialize;

use crate::output::Output;
use crate::report::{Cut, ReportFile};

#[derive(clap::Args)]
pub struct Args {
    /// The trace: JSON Lines, plain or compressed with zstd
    trace: PathBuf,
    /// An arm: NAME or NAME:OPTION=VALUE,...; join policies of different slots with + [default: lru]
    #[arg(long, value_name = "NAME", num_args = 1.., default_value = "lru", hide_default_value = true)]
    policy: Vec<String>,
    /// Such as 500MB; give several, separated by commas, for a sweep [default: as recorded, or none]
    #[arg(long, value_name = "BYTES", value_delimiter = ',', value_parser = size)]
    memory_budget: Vec<u64>,
    /// Also play with budgets from all of the trace's bytes down to a 32nd of them
    #[arg(long)]
    sweep: bool,
    /// Take policies and their options from this directory too
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Also write a report with intervals and a verdict, as .html, .md, .json or .txt
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The figure that decides the report: stall, wait, memory, disk or bytes-written [default: the one that suits the
    /// policies]
    #[arg(long, requires = "report")]
    metric: Option<Metric>,
    #[command(flatten)]
    cut: Cut,
}

#[derive(Clone, Serialize)]
struct Played {
    policy: String,
    memory_budget: Option<u64>,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Serialize)]
struct Outcome<'a> {
    /// One for each policy, at the first budget.
    arms: &'a [Played],
    /// LRU and foresight, at that budget.
    references: &'a [Played],
    /// All of them at every budget, if there are several.
    sweep: &'a [Played],
    trace: &'a Summary,
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let size = Options::resolve(&[OptionSpec::bytes("size", 0, "")], [("size", text)]);
    size.and_then(|options| options.bytes("size")).map_err(|_| "expected a size such as 4096, 500MB or 2GiB")
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let plugins = Plugins::open(Settings { dir: args.plugins.clone(), ..Settings::default() })?;
    // A misspelt name should not have to wait for a long trace.
    let check_policies = || args.policy.iter().try_for_each(|text| arm(&plugins, text, None).map(drop));
    check_policies()?;
    let file = args.report.as_deref().map(ReportFile::new).transpose()?;
    ensure!(file.is_some() || args.cut.flags().is_empty(), "--from and --to cut a report, so they need --report FILE");
    let trace = Trace::open(&args.trace)?;
    trace.summary().warnings.iter().for_each(|warning| log::warn!("{warning}"));

    let mut budgets: Vec<_> = args.memory_budget.iter().copied().map(Some).collect();
    budgets.extend((0..=5).filter(|_| args.sweep).map(|halvings| Some(trace.summary().total_bytes >> halvings)));
    budgets.extend(budgets.is_empty().then_some(None));
    let mut played = Vec::new();
    for &memory_budget in &budgets {
        let arms = args.policy.iter().map(|text| Ok((text.as_str(), arm(&plugins, text, memory_budget)?)));
        let references = [("lru", Arm::new(memory_budget)), ("foresight", Arm::foresight(memory_budget))];
        for (name, arm) in arms.collect::<Result<Vec<_>>>()?.into_iter().chain(references) {
            played.push(Played { policy: name.into(), memory_budget, totals: trace.replay(arm)?.finish()? });
        }
    }
    // One that panicked has been set aside, and its figures are those of no policy.
    check_policies()?;
    let (arms, references) = played[..args.policy.len() + 2].split_at(args.policy.len());
    let sweep = if budgets.len() > 1 { &played[..] } else { &[] };
    let text = describe(trace.summary(), &played, arms.len())?;
    output.result(&Outcome { arms, references, sweep, trace: trace.summary() }, text)?;
    file.map_or(Ok(()), |file| file.write(&report(&args, &plugins, &trace, &budgets, file.has_plots)?))
}

/// A single arm is set against LRU.
fn report(args: &Args, plugins: &Plugins, trace: &Trace, budgets: &[Option<u64>], sweep: bool) -> Result<Report> {
    let baseline = (args.policy.len() == 1).then_some("lru");
    let names: Vec<&str> = baseline.into_iter().chain(args.policy.iter().map(String::as_str)).collect();
    let (mut arms, mut slots) = (Vec::new(), Vec::new());
    for &name in &names {
        let policies = name.split('+').map(|part| find(plugins, name, part)).collect::<Result<Vec<_>>>()?;
        slots.extend(policies.iter().flat_map(PolicyFactory::slots).copied());
        let hash = policies.iter().map(|policy| policy.hash().to_string()).collect::<Vec<_>>().join("+");
        let options = policies.iter().flat_map(PolicyFactory::options).map(|(key, value)| (key.to_owned(), value));
        arms.push(ArmReport { name: name.into(), hash, options: options.collect(), ..ArmReport::default() });
    }
    let slots: Vec<Slot> = Slot::ALL.into_iter().filter(|slot| slots.contains(slot)).collect();
    let subject = Subject::Policy(slots);
    let metric = args.metric.unwrap_or_else(|| subject.usual_metric(Method::Replay));
    subject.check(Method::Replay, metric).map_err(anyhow::Error::msg)?;
    let (from, to) = (args.cut.from.clone(), args.cut.to.clone());
    let design = Design { sweep, from, to, ..Design::new(Vec::new(), Method::Replay, metric) };
    let seat = |at: usize, budget| arm(plugins, names[at], budget).map_err(|error| error.to_string());
    let report = experiment::replay::compare(&design, subject.slots(), trace, arms, budgets, &seat)
        .map_err(anyhow::Error::msg)?;
    let policies = shell_words::join(&args.policy);
    let flags: String = budgets.iter().flatten().map(|bytes| format!(" --memory-budget {bytes}")).collect();
    let dir = if args.plugins.is_some() { " --plugins DIR" } else { "" };
    let cut = args.cut.flags();
    let command = format!("hotshade replay TRACE --policy {policies}{flags}{dir}{cut} --metric {metric} --report FILE");
    Ok(Report { command, ..report })
}

/// One of the policies that `text` joins.
fn find(plugins: &Plugins, text: &str, part: &str) -> Result<PolicyFactory> {
    let named: experiment::Arm = part.parse().map_err(|cause| anyhow!("--policy {text}: {cause}"))?;
    let options: Vec<_> = named.options.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    plugins.policy(&named.plugin, &options).map_err(anyhow::Error::msg)
}

/// Each policy fills every slot that it serves and that no policy before it has.
fn arm(plugins: &Plugins, text: &str, budget: Option<u64>) -> Result<Arm> {
    let (mut arm, mut filled) = (Arm::new(budget), Vec::new());
    for part in text.split('+') {
        let factory = find(plugins, text, part)?;
        let slots: Vec<_> = factory.slots().iter().copied().filter(|slot| !filled.contains(slot)).collect();
        ensure!(
            !slots.is_empty(),
            "--policy {text}: the slot of {} is taken; give it a --policy of its own",
            factory.name
        );
        for slot in slots {
            let maker = factory.clone();
            arm = arm.policy(slot, factory.name, move || maker.create());
            filled.push(slot);
        }
    }
    Ok(arm)
}

fn describe(summary: &Summary, played: &[Played], arms: usize) -> Result<String> {
    let bytes = |bytes: u64| Unit::Bytes.show(bytes as f64);
    let Summary { events, sessions, frames, entries, sizes_guessed, costs_guessed, .. } = summary;
    let mut text = format!("Sessions {sessions}, frames {frames}, events {events}, entries {entries}");
    write!(text, " ({})", bytes(summary.total_bytes))?;
    if sizes_guessed + costs_guessed > 0 {
        write!(text, "\nTheir kind's median stands for {sizes_guessed} sizes and {costs_guessed} build costs.")?;
    }
    text.extend(summary.describe_ignored().map(|ignored| format!("\n{ignored}")));
    let width = played.iter().map(|it| it.policy.chars().count()).max().unwrap_or(0) + 2;
    let line =
        |name: &str, cells: [String; 9]| format!("\n{name:width$}{}", cells.map(|it| format!("{it:>12}")).concat());
    for group in played.chunks(arms + 2) {
        write!(text, "\n\nMemory budget: {}", group[0].memory_budget.map_or("as recorded, or none".into(), bytes))?;
        let heads = ["uses", "hits", "reloads", "builds", "stall, ms", "ahead, ms", "peak", "read", "rewritten"];
        text += &line("", heads.map(String::from));
        for (place, Played { policy, totals: it, .. }) in group.iter().enumerate() {
            let [uses, hits, reloads, builds] =
                [it.uses, it.hits, it.reloads, it.builds].map(|count| count.to_string());
            let [stall, ahead] = [it.stall_us, it.prepare_us].map(|time| format!("{:.1}", time as f64 / 1e3));
            let [peak, read, rewritten] = [it.peak_bytes, it.bytes_read, it.bytes_rewritten].map(bytes);
            let name = if place < arms { policy.clone() } else { format!("({policy})") };
            text += &line(&name, [uses, hits, reloads, builds, stall, ahead, peak, read, rewritten]);
        }
    }
    let basis = match played.iter().any(|it| it.totals.prefetches > 0) {
        true => "Times are modelled, and so are the counts of a policy that prefetches.",
        false => "Counts are exact and times are modelled.",
    };
    Ok(format!("{text}\n\n{basis} Brackets mark references; ahead is at registration."))
}
