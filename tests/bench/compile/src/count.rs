//! Counts CPU instructions, which unlike times do not depend on the machine's load.
//!
//! The suite runs itself under callgrind, which counts only within [`counted`] and writes a file after each call.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::workload::Workload;
use crate::{Result, plugins};

/// The first argument of the run under callgrind. A plugin directory may follow.
pub const CHILD: &str = "--counted";

/// For each workload, its stages in order, with their instructions.
pub type Counts = BTreeMap<String, Vec<(String, u64)>>;

#[inline(never)]
fn counted(run: &mut dyn FnMut()) {
    run();
    // Keeps the call above from becoming a jump, so that callgrind sees this function end.
    std::hint::black_box(());
}

/// Compiles each workload twice, and counts the second time. Prints a line for each count.
pub fn child(modules: Option<&Path>) -> Result {
    let set = plugins::open(modules)?.current();
    for workload in Workload::all(&set)? {
        workload.compile_plainly(&set);
        workload.compile(&set, &mut |stage, run| {
            counted(run);
            println!("{} {stage}", workload.name);
        });
    }
    Ok(())
}

pub fn count(modules: Option<&Path>) -> Result<Counts> {
    let (folder, function) = (tempfile::tempdir()?, std::any::type_name_of_val(&counted));
    let file = folder.path().join("counts");
    let mut command = Command::new("valgrind");
    command.args(["--quiet", "--tool=callgrind", &format!("--callgrind-out-file={}", file.display())]);
    command.args([format!("--toggle-collect={function}"), format!("--dump-after={function}")]);
    // Callgrind would count a `rep movsb` once for each byte.
    let tunables = "glibc.cpu.x86_rep_movsb_threshold=0x7fffffff:glibc.cpu.x86_rep_stosb_threshold=0x7fffffff";
    command.arg(std::env::current_exe()?).arg(CHILD).args(modules).env("GLIBC_TUNABLES", tunables);
    let output = command.stderr(Stdio::inherit()).output().map_err(|cause| format!("cannot run valgrind: {cause}"))?;
    if !output.status.success() {
        return Err("the run under callgrind failed".into());
    }
    let mut counts = Counts::new();
    for (line, number) in String::from_utf8(output.stdout)?.lines().zip(1..) {
        let (workload, stage) = line.split_once(' ').ok_or("a line of the counted run names no stage")?;
        let dump = fs::read_to_string(file.with_extension(number.to_string()))?;
        let total = dump.lines().find_map(|line| line.strip_prefix("totals: ")).ok_or("callgrind gave no total")?;
        counts.entry(workload.to_owned()).or_default().push((stage.to_owned(), total.parse()?));
    }
    Ok(counts)
}
