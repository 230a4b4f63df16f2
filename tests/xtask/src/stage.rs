//! The title running from a `dist` folder, and the commands that steer it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Result, capture};

const PATIENCE: Duration = Duration::from_secs(120);

/// The program, and the folder that its commands run in.
pub struct Stage {
    hotshade: PathBuf,
    pub folder: PathBuf,
}

impl Stage {
    /// Makes an empty folder called `name` beside `dist`.
    pub fn new(dist: &Path, name: &str) -> Result<Self> {
        let folder = dist.with_file_name(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self { hotshade: dist.join("bin/hotshade"), folder })
    }

    pub fn hotshade(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.hotshade);
        command.current_dir(&self.folder).args(arguments).stdin(Stdio::null());
        command
    }

    /// A command that is aimed at the stage's plugin directory.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.hotshade(&[arguments, &["--plugins", "plugins"]].concat())
    }

    /// Polls the title's status until it satisfies `condition`.
    pub fn wait_for(&self, title: &mut Title, condition: impl Fn(&Value) -> bool) -> Result<Value> {
        let start = Instant::now();
        while title.0.try_wait()?.is_none() && start.elapsed() < PATIENCE {
            if self.folder.join("plugins/hotshade.status.json").exists() {
                let status = serde_json::from_str(&capture(&mut self.command(&["status", "--json"]))?)?;
                if condition(&status) {
                    return Ok(status);
                }
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Err("the title has ended or does not answer".into())
    }
}

/// The running title, which does not outlive a failure of ours.
pub struct Title(pub Child);

impl Drop for Title {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
