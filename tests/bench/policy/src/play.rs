//! Modelled play, as a trace and as libCacheSim's requests.

use std::collections::HashSet;
use std::fmt::Write;

const FRAME_US: usize = 16_667;

pub struct Play {
    pub sizes: Vec<u64>,
    /// The entries of each frame of each session.
    pub sessions: Vec<Vec<Vec<usize>>>,
    /// Otherwise each entry is built at its first use.
    pub is_warm: bool,
    /// Whether the trace says where frames end.
    pub has_frames: bool,
    /// The share of a frame over which its draws are spread.
    pub drawing: f64,
}

impl Play {
    /// A quarter of what a session uses, on average.
    pub fn budget(&self) -> u64 {
        let used = |frames: &Vec<Vec<usize>>| -> u64 {
            frames.iter().flatten().collect::<HashSet<_>>().into_iter().map(|&id| self.sizes[id]).sum()
        };
        self.sessions.iter().map(used).sum::<u64>() / self.sessions.len() as u64 / 4
    }

    pub fn events(&self) -> String {
        let (mut text, drawing_us) = (String::new(), (self.drawing * FRAME_US as f64) as usize);
        for frames in &self.sessions {
            writeln!(text, r#"{{"t":0,"event":"session","warm":{}}}"#, self.is_warm).unwrap();
            for (frame, draws) in frames.iter().enumerate() {
                for (draw, &id) in draws.iter().enumerate() {
                    let (t, bytes) = (frame * FRAME_US + draw * drawing_us / draws.len(), self.sizes[id]);
                    writeln!(text, r#"{{"t":{t},"event":"use","id":"{id}","kind":"spirv","bytes":{bytes}}}"#).unwrap();
                }
                if self.has_frames {
                    writeln!(text, r#"{{"t":{},"event":"frame"}}"#, frame * FRAME_US + drawing_us).unwrap();
                }
            }
        }
        text
    }

    /// The uses as `peers.py` reads them.
    pub fn requests(&self) -> String {
        let lines = |frames: &Vec<Vec<usize>>| -> String {
            frames.iter().flatten().map(|&id| format!("{id} {}\n", self.sizes[id])).collect()
        };
        self.sessions.iter().map(lines).collect::<Vec<_>>().join("\n")
    }
}
