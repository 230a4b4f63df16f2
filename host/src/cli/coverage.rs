//! `hotshade coverage`: which opcodes the RDNA frontend decodes, lowers and has tests for.

use std::fmt::Write;

use anyhow::{Result, bail};
use hotshade_frontend_rdna::{Opcode, opcodes};
use serde_json::json;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Only opcodes whose mnemonic contains this text
    filter: Option<String>,
    /// Only opcodes that are not lowered, or not tested
    #[arg(long)]
    missing: bool,
}

fn state(opcode: &Opcode) -> String {
    match opcode.left_out {
        Some(reason) => format!("decoded, not lowered: {reason}"),
        None if opcode.tested => "decoded, lowered, tested".into(),
        None => "decoded, lowered, not tested".into(),
    }
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let filter = args.filter.unwrap_or_default().to_lowercase();
    let chosen: Vec<Opcode> = opcodes().filter(|opcode| opcode.mnemonic.contains(&filter)).collect();
    if chosen.is_empty() {
        bail!("no opcode of gfx10.1 or gfx10.3 contains {filter:?}");
    }
    let decoded = chosen.len();
    let lowered = chosen.iter().filter(|opcode| opcode.left_out.is_none()).count();
    let tested = chosen.iter().filter(|opcode| opcode.tested).count();
    let (mut text, mut rows) = (String::new(), Vec::new());
    for opcode in chosen.iter().filter(|opcode| !args.missing || !opcode.tested) {
        let Opcode { mnemonic, encoding, left_out, tested, .. } = opcode;
        writeln!(text, "{encoding:<8} {mnemonic:<34} {}", state(opcode))?;
        let lowered = left_out.is_none();
        rows.push(json!({
            "mnemonic": mnemonic, "encoding": encoding, "decoded": true, "lowered": lowered, "tested": tested,
            "reason": left_out,
        }));
    }
    write!(text, "{decoded} opcodes decoded, {lowered} lowered, {tested} tested")?;
    output.result(&json!({"decoded": decoded, "lowered": lowered, "tested": tested, "opcodes": rows}), text)
}
