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
        log.line(format_args!("frame,work_us,stall_us"))?;
        Ok(log)
    }

    /// `work` leaves out the sleep until the next frame, and `stall_us` is its wait for our compiles.
    pub fn add(&mut self, frame: u64, work: Duration, stall_us: u64) -> Result<()> {
        self.line(format_args!("{frame},{},{stall_us}", work.as_micros()))
    }

    fn line(&mut self, text: std::fmt::Arguments<'_>) -> Result<()> {
        writeln!(self.file, "{text}").with_context(|| format!("{}: cannot write", self.path.display()))
    }
}
