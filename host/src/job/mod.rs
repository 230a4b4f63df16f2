//! Job files: one piece of guest GPU work, complete in itself, which `hotshade run` and `bisect` take.
//!
//! An emulator saves one with [`Capture::save`]. `docs/jobs.md` describes the format.

mod check;
mod draw;
mod file;
mod memory;
mod registers;
mod save;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use hotshade_plugin_api::compile::Role;

pub(crate) use draw::MAX_TARGETS;
pub use draw::{DrawCall, DrawTarget, Indices, TargetFormat};
#[doc(hidden)]
pub use memory::{Memory, Unmapped};
#[doc(hidden)]
pub use registers::register_id;
pub use save::Capture;

use crate::plan::USER_DATA_WORDS;

/// The value of a job's `format` field.
const FORMAT: &str = "hotshade-job/1";

const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_MEMORY_BYTES: u64 = 2 << 30;
const MAX_READ_BYTES: u64 = 256 << 20;
const MAX_CODE_BYTES: u64 = 16 << 20;
/// Of regions, of registers, and of ranges to read.
const MAX_ITEMS: usize = 4096;

/// What is wrong with a job file, and where.
#[derive(Debug, thiserror::Error)]
#[error("{}: {field}{}{cause}", file.display(), if field.is_empty() { "" } else { ": " })]
#[non_exhaustive]
pub struct JobError {
    /// The job file.
    pub file: PathBuf,
    /// The field, such as `memory[2].hex`. It is empty when the file as a whole is at fault.
    pub field: String,
    /// What is wrong with it.
    pub cause: String,
}

/// The hardware stage that a job's shader runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Stage {
    /// A compute shader.
    Compute,
    /// An NGG primitive shader, or a legacy hardware vertex shader.
    Vertex,
    /// A pixel shader.
    Pixel,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Compute, Self::Vertex, Self::Pixel];

    /// What its program is registered as.
    pub fn role(self) -> Role {
        match self {
            Self::Compute => Role::COMPUTE,
            Self::Vertex => Role::VERTEX,
            Self::Pixel => Role::PIXEL,
        }
    }

    /// The stage's name in a job file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Vertex => "vertex",
            Self::Pixel => "pixel",
        }
    }
}

/// Where a shader's code lies in the job's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct JobShader {
    /// Its stage. No two shaders of a job share one.
    pub stage: Stage,
    /// The entry point.
    pub address: u64,
    /// A bound on the code that can run, in bytes. Without one, the end is found by following the code.
    pub size: Option<u64>,
}

/// The work that a job asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// So many workgroups of the compute shader, in x, y and z.
    Dispatch([u32; 3]),
    /// A draw with the vertex and pixel shaders.
    Draw(DrawCall),
}

/// A job whose fields agree: every shader and every range to read lies in its memory.
#[derive(Debug)]
#[doc(hidden)]
pub struct Job {
    /// The file that it came from.
    pub file: PathBuf,
    /// Its label, if it has one.
    pub name: Option<String>,
    /// Guest memory before the work.
    pub memory: Memory,
    /// Register ids and values, sorted by id. A missing register is 0.
    pub registers: Vec<(u32, u32)>,
    /// At least one shader.
    pub shaders: Vec<JobShader>,
    /// A job that is only compiled has no work.
    pub work: Option<Work>,
    /// The ranges to return once the work has finished.
    pub read: Vec<Range<u64>>,
}

impl Job {
    /// Reads and checks a job file, and the files that it names.
    pub fn load(path: &Path) -> Result<Self, JobError> {
        let error = |field: String, cause: String| JobError { file: path.to_owned(), field, cause };
        let text = read_limited(path, MAX_FILE_BYTES).map_err(|cause| error(String::new(), cause.to_string()))?;
        let mut json = serde_json::Deserializer::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
        let parsed = serde_path_to_error::deserialize(&mut json).map_err(|cause| {
            let is_in_field = cause.inner().is_data() && cause.path().iter().len() > 0;
            error(if is_in_field { cause.path().to_string() } else { String::new() }, describe(cause.inner()))
        })?;
        json.end().map_err(|cause| error(String::new(), describe(&cause)))?;
        check::job(path, parsed).map_err(|(field, cause)| error(field, cause))
    }

    /// The value of a register.
    pub fn register(&self, id: u32) -> u32 {
        self.registers.binary_search_by_key(&id, |&(id, _)| id).map_or(0, |index| self.registers[index].1)
    }

    /// The user data registers of a stage, from the first.
    pub fn user_data(&self, stage: Stage) -> [u32; USER_DATA_WORDS] {
        let mut ids = registers::user_data(stage, |id| self.register(id));
        std::array::from_fn(|_| ids.next().map_or(0, |id| self.register(id)))
    }

    /// An error about one of this job's fields.
    pub fn error(&self, field: impl Into<String>, cause: impl ToString) -> JobError {
        JobError { file: self.file.clone(), field: field.into(), cause: cause.to_string() }
    }
}

fn describe(error: &serde_json::Error) -> String {
    if error.is_data() { error.to_string() } else { format!("not valid JSON: {error}") }
}

/// Reads a file, and refuses one of more than `limit` bytes without reading it all.
fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("larger than the limit of {limit} bytes"));
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// As much of the user's text as an error should quote.
fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(64)]
}
