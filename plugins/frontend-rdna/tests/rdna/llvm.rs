//! Runs LLVM's assembler and disassembler, many instructions at a time.

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// Stands between the items of a batch, so that one that LLVM refuses shows as a gap.
const SEPARATOR: &str = "s_sethalt 0x5555";
const SEPARATOR_WORD: u32 = 0xbf8d_5555;

fn call(cpu: &str, wave64: bool, arguments: &[&str], input: String) -> Output {
    let program = std::env::var("LLVM_MC").unwrap_or("llvm-mc-19".into());
    let wave = if wave64 { "-mattr=+wavefrontsize64,-wavefrontsize32" } else { "-mattr=+wavefrontsize32" };
    let mut child = Command::new(&program)
        .args(["-triple=amdgcn", &format!("-mcpu={cpu}"), wave])
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        // It writes its many complaints about random words a character at a time.
        .stderr(if arguments.contains(&"-show-encoding") { Stdio::null() } else { Stdio::piped() })
        .spawn()
        .unwrap_or_else(|error| panic!("{program} (in the package llvm-19) does not start: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let writer = std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    writer.join().unwrap().unwrap();
    output
}

/// The words of each program. `VCC` and `EXEC` stand for the wave's masks, `SAVED` for a third from s20 on,
/// and `_bW` for their width.
pub fn assemble(cpu: &str, wave64: bool, programs: &[&str]) -> Vec<Vec<u32>> {
    let text: String = programs.iter().map(|text| format!("{text}\n{SEPARATOR}\n")).collect();
    let (half, width) = if wave64 { ("", "_b64") } else { ("_lo", "_b32") };
    let text = text.replace("VCC", &format!("vcc{half}")).replace("EXEC", &format!("exec{half}")).replace("_bW", width);
    let text = text.replace("SAVED", if wave64 { "s[20:21]" } else { "s20" });
    let Output { status, stdout: object, stderr } = call(cpu, wave64, &["-filetype=obj", "-o", "-"], text);
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    // The code is the ELF file's third section.
    let number = |at: usize| u64::from_le_bytes(object[at..at + 8].try_into().unwrap()) as usize;
    let header = number(40) + 2 * 64;
    let code = object[number(header + 24)..][..number(header + 32)].as_chunks().0;
    let words: Vec<u32> = code.iter().map(|word| u32::from_le_bytes(*word)).collect();
    words.split(|word| *word == SEPARATOR_WORD).take(programs.len()).map(Vec::from).collect()
}

/// The listing of each item.
fn run(cpu: &str, wave64: bool, arguments: &[&str], input: String) -> Vec<String> {
    let output = call(cpu, wave64, &[&["-show-encoding"], arguments].concat(), input);
    let mut items = vec![String::new()];
    for line in String::from_utf8(output.stdout).unwrap().lines().map(str::trim) {
        if line.starts_with(SEPARATOR) {
            items.push(String::new());
        } else if line.contains("; encoding: ") {
            *items.last_mut().unwrap() += &format!("{line}\n");
        }
    }
    items.pop();
    items
}

fn encoding(line: &str) -> Vec<u32> {
    let list = line.split_once("; encoding: [").unwrap().1.trim_end_matches(']');
    let bytes: Vec<u8> = list.split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect();
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The words of each line, or nothing where LLVM refuses it.
pub fn assemble_lines(cpu: &str, wave64: bool, lines: &[&str]) -> Vec<Vec<u32>> {
    let input = lines.iter().map(|line| format!("{line}\n{SEPARATOR}\n")).collect();
    let items = run(cpu, wave64, &[], input);
    assert_eq!(items.len(), lines.len());
    items.iter().map(|item| item.lines().flat_map(encoding).collect()).collect()
}

/// The text and the length in words of the instruction that each item starts with, where LLVM knows one.
pub fn disassemble(cpu: &str, wave64: bool, items: &[Vec<u32>]) -> Vec<Option<(String, usize)>> {
    let group = |words: &[u32]| {
        let bytes: String = words.iter().flat_map(|word| word.to_le_bytes()).map(|byte| format!("{byte} ")).collect();
        format!("[{bytes}]\n")
    };
    let input = items.iter().map(|words| group(words) + &group(&[SEPARATOR_WORD])).collect();
    let found = run(cpu, wave64, &["-disassemble"], input);
    assert_eq!(found.len(), items.len(), "LLVM crashed");
    let first = |item: &String| {
        let line = item.lines().next()?;
        let text = line.split_once("; encoding")?.0.split_whitespace().collect::<Vec<_>>().join(" ");
        Some((text, encoding(line).len()))
    };
    found.iter().map(first).collect()
}
