//! What is done to the running title, as contributors and players would do it.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::Value;

use crate::Result;
use crate::cargo::items;
use crate::stage::{Stage, Title};

const POLICIES: [&str; 9] = [
    "eager",
    "release-undrawn",
    "lazy-plans",
    "keep-all",
    "spirv-eviction",
    "lru",
    "prefetch",
    "compact-all",
    "compaction-tiers",
];

/// The arms of `hotshade ab`, and its method.
const EXPERIMENTS: [[&str; 3]; 6] = [
    ["lru", "prefetch", "shadow"],
    ["keep-all", "spirv-eviction", "shadow"],
    ["eager", "lazy-plans", "shadow"],
    ["lru", "spirv-eviction", "split"],
    ["none", "number", "paired"],
    ["backend-spirv", "backend-spirv", "paired"],
];

pub struct Troublemaker<'a> {
    stage: &'a Stage,
    /// Our plugins, as modules.
    modules: Vec<PathBuf>,
    random: Rng,
    /// Modules with new content that have been dropped in.
    pub rebuilds: u64,
}

impl<'a> Troublemaker<'a> {
    pub fn new(stage: &'a Stage, dist: &Path, seed: u64) -> Self {
        Self { stage, modules: files(&dist.join("plugins")), random: Rng::with_seed(seed), rebuilds: 0 }
    }

    /// Does one thing at random, and returns its kind and its particulars.
    pub fn strike(&mut self, title: &mut Title) -> Result<(&'static str, String)> {
        Ok(match self.random.u32(..12) {
            0..=2 => {
                let policy = self.pick(&POLICIES);
                ("policy swaps", self.steer(&["use", policy])?)
            }
            3 => ("pass swaps", self.toggle_pass(title)?),
            4 | 5 => ("rebuilt modules", self.rebuild(title)?),
            6 => ("removed or broken modules", self.spoil_module()?),
            7 | 8 => {
                let [first, second, method] = self.pick(&EXPERIMENTS);
                ("experiments", self.steer(&["ab", first, second, "--method", method, "--seconds", "3"])?)
            }
            9 => ("compactions", self.compact()?),
            _ => ("cache damage", self.damage()?),
        })
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn steer(&self, arguments: &[&str]) -> Result<String> {
        // Its warnings of broken modules would drown the summary.
        let output = self.stage.command(arguments).output()?;
        if !output.status.success() {
            return Err(
                format!("`hotshade {}`: {}", arguments.join(" "), String::from_utf8_lossy(&output.stderr)).into()
            );
        }
        Ok(arguments.join(" "))
    }

    /// The pass is the last but one, so the chain goes back and forth between two states.
    fn toggle_pass(&mut self, title: &mut Title) -> Result<String> {
        let status = self.stage.wait_for(title, |_| true)?;
        let is_on = items(&status["passes"]).iter().any(|pass| pass == "number");
        self.steer(if is_on { &["use", "number", "--off"] } else { &["use", "number", "--before", "dce"] })
    }

    /// Writes a module over the loaded one, as `cp` does, with content that the title has never seen.
    fn rebuild(&mut self, title: &mut Title) -> Result<String> {
        let module = self.pick(&self.modules.clone());
        let name = module.file_name().unwrap_or_default().to_string_lossy();
        let loaded = |status: &Value| {
            let is_it = |plugin: &&Value| plugin["file"].as_str().is_some_and(|file| file.ends_with(&*name));
            let mut builds = items(&status["plugins"]).iter().filter(is_it);
            builds.find(|plugin| plugin["state"] != "refused").map(|plugin| plugin["hash"].clone())
        };
        let before = loaded(&self.stage.wait_for(title, |_| true)?);
        self.rebuilds += 1;
        let content = [&fs::read(&module)?[..], &self.rebuilds.to_le_bytes()].concat();
        fs::write(self.stage.folder.join("plugins").join(&*name), content)?;
        self.stage.wait_for(title, |status| loaded(status).is_some_and(|hash| Some(hash) != before))?;
        Ok(name.into_owned())
    }

    fn spoil_module(&mut self) -> Result<String> {
        let module = self.pick(&self.modules.clone());
        let name = module.file_name().unwrap_or_default();
        let place = self.stage.folder.join("plugins").join(name);
        if place.exists() && self.random.bool() {
            fs::remove_file(place)?;
        } else {
            let content = fs::read(&module)?;
            fs::write(place, &content[..self.random.usize(..content.len() / 2)])?;
        }
        Ok(name.to_string_lossy().into_owned())
    }

    fn compact(&mut self) -> Result<String> {
        let task = self.pick(&[&["compact"][..], &["prune", "--max-size", "2MB"]]);
        // It fails if the folder is gone or the title is compacting, and that is no fault.
        let output = self.stage.hotshade(&[&["cache"], task, &["cache"]].concat()).output()?;
        match output.status.code() {
            Some(0) => Ok(task[0].to_owned()),
            Some(1) => Ok(format!("{} (declined)", task[0])),
            _ => Err(format!("`hotshade cache {}` failed ({})", task[0], output.status).into()),
        }
    }

    /// The title may delete a file at any moment, so what fails here is passed over.
    fn damage(&mut self) -> Result<String> {
        let folder = self.stage.folder.join("cache");
        let Some(victim) = self.random.choice(files(&folder)) else { return Ok("none".into()) };
        let Ok(mut file) = fs::File::options().write(true).open(&victim) else { return Ok("none".into()) };
        let offset = self.random.u64(..=file.metadata()?.len());
        let (how, outcome) = match self.random.u32(..12) {
            0 => ("folder deleted", fs::remove_dir_all(&folder)),
            1..=3 => ("file deleted", fs::remove_file(&victim)),
            4..=6 => ("file cut", file.set_len(offset)),
            _ => {
                let mut junk = vec![0; self.random.usize(1..1 << 18)];
                self.random.fill(&mut junk);
                ("file overwritten", file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(&junk)))
            }
        };
        Ok(if outcome.is_ok() { how } else { "none" }.into())
    }
}

/// Sorted, so that a seed picks the same ones again.
fn files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}
