//! `--frame-times`: a line of CSV for each frame.

use std::fs::File;
use std::io::{LineWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

pub struct FrameLog {
    path: PathBuf,
    file: LineWriter<File>,
}

impl FrameLog {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).with_context(|| format!("{}: cannot write", path.display()))?;
        let mut log = Self { path: path.to_owned(), file: LineWriter::new(file) };
        log.line(format_args!("frame,work_us,stall_us,hotshade_us"))?;
        Ok(log)
    }

    /// `work` leaves out the sleep until the next frame, `ours` is its time in our calls, and `stall_us` their wait.
    pub fn add(&mut self, frame: u64, work: Duration, stall_us: u64, ours: Duration) -> Result<()> {
        self.line(format_args!("{frame},{},{stall_us},{}", work.as_micros(), ours.as_micros()))
    }

    fn line(&mut self, text: std::fmt::Arguments<'_>) -> Result<()> {
        writeln!(self.file, "{text}").with_context(|| format!("{}: cannot write", self.path.display()))
    }
}
