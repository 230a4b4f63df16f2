//! What a command prints: text for a person, or one JSON object with `--json`.
//!
//! Commands never use `println!`, which panics when the reader of a pipe has gone.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Standard output, in the form that the user asked for.
pub struct Output {
    /// Whether `--json` was given.
    pub json: bool,
    is_unread: Cell<bool>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, is_unread: Cell::new(false) }
    }

    /// Whether the reader of a pipe has gone, so that a command which would print for ever can end.
    pub fn is_unread(&self) -> bool {
        self.is_unread.get()
    }

    /// Prints text for a person, and a newline. With `--json` it prints nothing.
    pub fn text(&self, text: impl Display) -> Result<()> {
        if self.json { Ok(()) } else { self.print_line(text) }
    }

    /// Prints the command's result: `value` as one line with `--json`, and `text` without.
    pub fn result(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        if self.json { self.print_line(serde_json::to_string(value)?) } else { self.text(text) }
    }

    fn print_line(&self, text: impl Display) -> Result<()> {
        let mut stdout = io::BufWriter::new(io::stdout().lock());
        match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
            // The reader has all that it wants, as with `hotshade disasm | head`.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.is_unread.set(true);
                Ok(())
            }
            written => written.context("cannot write to standard output"),
        }
    }
}

/// Prints the cause of a failure as exactly one line on standard error.
pub fn print_failure(cause: &str) {
    let parts: Vec<&str> = cause.split(char::is_control).map(str::trim).filter(|part| !part.is_empty()).collect();
    let _ = writeln!(io::stderr(), "error: {}", parts.join(" "));
}
