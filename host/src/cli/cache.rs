//! `hotshade cache`: looks after a cache folder, whether or not a title is using it.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hotshade::pipeline;
use hotshade_cache::{Folder, Stats};
use hotshade_plugin_api::{OptionSpec, Options};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::{Output, cache_warm};

/// More faults than this are only counted.
const MAX_LISTED: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Count what a cache holds
    Stats(Place),
    /// Check every entry, change nothing, and fail if there is damage
    Verify(Place),
    /// Merge and compress the packs, leaving out what is damaged, superseded or left over from killed runs
    Compact {
        #[command(flatten)]
        place: Place,
        /// Compress only the entries that have not been used for this many days
        #[arg(long, value_name = "DAYS", default_value_t = 0)]
        cold_days: u32,
    },
    /// Drop the entries that were used longest ago; with no limit, only clear up after killed runs
    Prune {
        #[command(flatten)]
        place: Place,
        /// Drop entries until the packs take at most this, such as 2GiB
        #[arg(long, value_name = "SIZE", value_parser = parse_size)]
        max_size: Option<u64>,
        /// Drop the entries that have not been used for this many days
        #[arg(long, value_name = "DAYS")]
        unused_days: Option<u32>,
    },
    /// Build what the title has used, for this machine's driver and these plugins, so that its next start need not
    Warm(cache_warm::Args),
    /// Add to a cache what other caches hold and have used, so that `warm` covers that too
    Merge {
        /// The cache folder to add to, which is made if need be
        dir: PathBuf,
        /// The cache folders to add from, which stay as they are
        #[arg(required = true)]
        from: Vec<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Place {
    /// The cache folder
    dir: PathBuf,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let days = |days: u32| Duration::from_secs(u64::from(days) * 24 * 3600);
    match args.task {
        Task::Stats(place) => {
            let stats = Folder::open(&place.dir)?.stats();
            output.result(&stats, describe(&stats)?)
        }
        Task::Verify(place) => verify(&place, output),
        Task::Compact { place, cold_days } => {
            change(&place, output, |folder| Ok(folder.compact(days(cold_days), &mut bar("Compacting")?)?))
        }
        Task::Prune { place, max_size, unused_days } => change(&place, output, |folder| {
            Ok(folder.prune(max_size, unused_days.map(days), &mut bar("Pruning")?).map(drop)?)
        }),
        Task::Warm(args) => cache_warm::run(args, output),
        Task::Merge { dir, from } => {
            let others = from.iter().map(|path| Folder::open(path)).collect::<Result<Vec<_>, _>>()?;
            std::fs::create_dir_all(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
            change(&Place { dir }, output, |folder| {
                others.iter().try_for_each(|other| Ok(pipeline::merge(folder, other, &mut bar("Merging")?).map(drop)?))
            })
        }
    }
}

/// Sizes are written as in a plugin's options.
fn parse_size(text: &str) -> Result<u64, String> {
    let size = Options::resolve(&[OptionSpec::bytes("size", 0, "")], [("size", text)]);
    size.and_then(|options| options.bytes("size")).map_err(|_| "expected a size such as 4096, 500MB or 2GiB".into())
}

/// A progress bar on standard error, if that is a terminal.
fn bar(verb: &'static str) -> Result<impl FnMut(u64, u64)> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear);
    Ok(move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })
}

fn summary(stats: &Stats) -> String {
    format!("entries: {}, packs: {}, on disk: {}", stats.entries, stats.packs, HumanBytes(stats.bytes))
}

fn describe(stats: &Stats) -> Result<String> {
    let mut text = String::new();
    let width = stats.kinds.iter().map(|kind| kind.name.len().max(4)).max();
    if let Some(width) = width {
        let mut line = |[name, version, entries, compressed, size, stored]: [String; 6]| {
            writeln!(text, "{name:width$} {version:>8} {entries:>9} {compressed:>11} {size:>12} {stored:>12}")
        };
        line(["kind", "version", "entries", "compressed", "size", "stored"].map(str::to_owned))?;
        for kind in &stats.kinds {
            let [version, entries, compressed] = [kind.version, kind.entries, kind.compressed].map(|n| n.to_string());
            let [size, stored] = [kind.payload_bytes, kind.stored_bytes].map(|bytes| HumanBytes(bytes).to_string());
            line([kind.name.clone(), version, entries, compressed, size, stored])?;
        }
    }
    text += &summary(stats);
    let remarks = [
        (stats.superseded, "superseded entries, which `compact` removes"),
        (stats.open_packs, "packs that a title is writing, or a killed run has left"),
        (stats.damaged_packs, "damaged packs, which `verify` names"),
    ];
    remarks.iter().filter(|remark| remark.0 > 0).try_for_each(|(count, what)| write!(text, "\n{what}: {count}"))?;
    Ok(text)
}

fn verify(place: &Place, output: &Output) -> Result<()> {
    let verdict = Folder::open(&place.dir)?.verify(&mut bar("Verifying")?)?;
    let (mut text, listed) = (String::new(), &verdict.damage[..verdict.damage.len().min(MAX_LISTED)]);
    listed.iter().try_for_each(|damage| writeln!(text, "{damage}"))?;
    let (faults, checked) = (verdict.damage.len(), HumanBytes(verdict.bytes));
    write!(text, "whole entries: {}, faults: {faults}, checked: {checked}", verdict.entries)?;
    if verdict.unfinished_bytes > 0 {
        write!(text, "\nunfinished writes, which are harmless: {}", HumanBytes(verdict.unfinished_bytes))?;
    }
    let damage =
        listed.iter().map(|it| json!({"file": it.file.to_string_lossy(), "offset": it.offset, "what": it.what}));
    let value = json!({
        "entries": verdict.entries,
        "bytes": verdict.bytes,
        "unfinished_bytes": verdict.unfinished_bytes,
        "faults": faults,
        "damage": damage.collect::<Vec<_>>(),
    });
    output.result(&value, text)?;
    match listed {
        [] => Ok(()),
        [first, ..] => bail!("the cache is damaged: {first}; `hotshade cache compact` keeps what is whole"),
    }
}

fn change(place: &Place, output: &Output, work: impl FnOnce(&Folder) -> Result<()>) -> Result<()> {
    let folder = Folder::open(&place.dir)?;
    let before = folder.stats();
    work(&folder)?;
    let after = folder.stats();
    let mut value = serde_json::to_value(&after)?;
    value["before"] = json!({"entries": before.entries, "bytes": before.bytes, "packs": before.packs});
    output.result(&value, format!("before: {}\nafter:  {}", summary(&before), summary(&after)))
}
