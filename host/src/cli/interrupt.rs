//! Ctrl-C, for commands that have something to put back or to save before they end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// From here on, the first request to end the process is only noted. A second one ends it at once.
    pub fn catch() -> Result<Self> {
        let asked = Arc::new(AtomicBool::new(false));
        note_requests(asked.clone()).context("cannot catch Ctrl-C")?;
        Ok(Self(asked))
    }

    pub fn happened(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[cfg(unix)]
fn note_requests(asked: Arc<AtomicBool>) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, asked.clone())?;
        signal_hook::flag::register(signal, asked.clone())?;
    }
    Ok(())
}

/// Through the console, since the C runtime's signals crash under Wine.
#[cfg(windows)]
fn note_requests(asked: Arc<AtomicBool>) -> Result<()> {
    Ok(ctrlc::set_handler(move || {
        if asked.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    })?)
}
