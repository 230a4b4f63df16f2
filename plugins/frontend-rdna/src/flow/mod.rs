//! Finds the code that can run, by following it from the entry point, and orders its blocks.

mod graph;
mod pointers;
mod trace;

use hotshade_plugin_api::compile::Refusal;

pub use graph::{Edge, Exit, Graph, Node};
pub use trace::Trace;

/// The most words of one program: 4 MiB.
const MAX_WORDS: u32 = 1 << 20;

/// A word of one of the request's programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub program: u32,
    pub word: u32,
}

impl Location {
    pub const ENTRY: Location = Location { program: 0, word: 0 };

    pub fn byte_offset(self) -> u32 {
        self.word.wrapping_mul(4)
    }

    pub fn after(self, words: usize) -> Location {
        Location { word: self.word + words as u32, ..self }
    }

    /// Where the one-word branch here leads. A place before the entry point wraps round, past every limit.
    fn branch_target(self, instruction: u32) -> Location {
        Location { word: (self.word + 1).wrapping_add_signed((instruction as i16).into()), ..self }
    }

    pub fn unsupported(self, message: impl Into<String>) -> Refusal {
        Refusal::unsupported(self.describe(message.into())).at(self.byte_offset())
    }

    pub fn malformed(self, message: impl Into<String>) -> Refusal {
        Refusal::malformed(self.describe(message.into())).at(self.byte_offset())
    }

    fn describe(self, message: String) -> String {
        if self.program == 0 { message } else { format!("in callee {}: {message}", self.program) }
    }
}
