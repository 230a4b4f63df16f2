//! The decoder and printer agree with LLVM on every opcode and on random words.

use std::collections::BTreeSet;

use hotshade_frontend_rdna::disassemble;

use crate::llvm;

/// An encoding: its fixed bits, then the lowest bit and the width of its opcode.
const ENCODINGS: [(u32, u32, u32); 21] = [
    (0x8000_0000, 23, 7),  // SOP2 and SOPK
    (0xbe80_0000, 8, 8),   // SOP1
    (0xbf00_0000, 16, 7),  // SOPC
    (0xbf80_0000, 16, 7),  // SOPP
    (0xf400_0000, 18, 8),  // SMEM
    (0x0000_0000, 25, 6),  // VOP2
    (0x7e00_0000, 9, 8),   // VOP1
    (0x7c00_0000, 17, 8),  // VOPC
    (0xd400_0000, 16, 10), // VOP3
    (0xcc00_0000, 16, 7),  // VOP3P
    (0xc800_0000, 16, 2),  // VINTRP
    (0xd800_0000, 18, 8),  // DS
    (0xdc00_0000, 18, 7),  // FLAT
    (0xdc00_4000, 18, 7),  // scratch
    (0xdc00_8000, 18, 7),  // global
    (0xe000_0000, 18, 8),  // MUBUF
    (0xe800_0000, 16, 3),  // MTBUF
    (0xf000_0000, 18, 7),  // MIMG
    (0xf000_0001, 18, 7),  // MIMG, upper half
    (0xf000_9f01, 18, 7),  // MIMG with the flags that ray tracing needs
    (0xf800_0000, 0, 0),   // EXP
];

/// Random bits in which whole fields are often zero, as LLVM wants of those that an opcode does not use.
fn sparse(random: &mut fastrand::Rng) -> u32 {
    let bits = (0..random.u32(1..5)).fold(u32::MAX, |bits, _| bits & random.u32(..));
    bits & [0, 0xff, 0x1ff, 0xffff, 0x3ffff, 0xff00_00ff, 0xff00_ffff, !0, !0, !0, !0][random.usize(..11)]
}

fn samples(random: &mut fastrand::Rng, each: usize) -> Vec<Vec<u32>> {
    let mut found = Vec::new();
    for (fixed, low, width) in ENCODINGS {
        let few_opcodes = if width < 4 { 16 } else { 1 };
        for opcode in (0..1 << width).flat_map(|opcode| std::iter::repeat_n(opcode, each * few_opcodes)) {
            let free = match fixed {
                0x7e00_0000 => 0x01fe_01ff,
                0xbe80_0000 => 0x007f_00ff,
                0xe800_0000 => 0x03f8_ffff,
                0xf800_0000 => 0x1fff,
                0xc800_0000 => 0x03fc_ffff,
                0xdc00_0000..=0xdc00_8000 => 0x0003_3fff,
                0xf000_0000..=0xf000_9f01 => 0x0203_fffe,
                _ => (1 << low) - 1,
            };
            let mut words = vec![fixed | opcode << low | sparse(random) & free, sparse(random)];
            words.extend([0; 3].map(|_| random.u32(..) & 0x3f3f_3f3f));
            match fixed >> 24 {
                0..=0x7f if random.bool() => {
                    words[0] = words[0] & !0x1ff | [0xe9, 0xea, 0xf9, 0xfa, 0xff][random.usize(..5)]
                }
                0xd8 if random.u32(..4) == 0 => (words[0], words[1]) = (words[0] | 1 << 17, 0),
                0xdc if random.bool() => words[1] = words[1] & !0xff_0000 | 0x7d_0000,
                0xd4 if random.bool() => words[1] |= [0x100, 0x2_0100, 0x2_0000, 0x402_0100][random.usize(..4)],
                _ => {}
            }
            found.push(words);
        }
    }
    found.extend((0..each * 500).map(|_| (0..5).map(|_| random.u32(..)).collect()));
    found.retain(|words| !crashes_llvm(words));
    found
}

/// LLVM 19 aborts on an SDWA selection that is reserved.
fn crashes_llvm(words: &[u32]) -> bool {
    let reserved = |word: u32| [8, 16, 24].iter().any(|low| word >> low & 7 == 7) || word >> 11 & 3 == 3;
    words.windows(2).any(|pair| pair[0] >> 31 == 0 && pair[0] & 0x1ff == 0xf9 && reserved(pair[1]))
}

pub fn mnemonic(text: &str) -> String {
    let name = text.split(' ').next().unwrap();
    ["_e32", "_e64", "_sdwa", "_dpp"].iter().find_map(|form| name.strip_suffix(form)).unwrap_or(name).into()
}

/// Compares every sample that LLVM decodes, and adds its mnemonic to `met`.
fn compare(cpu: &str, wave64: bool, samples: &[Vec<u32>], met: &mut BTreeSet<String>) -> Vec<String> {
    let mut differing = Vec::new();
    let mut faults = Vec::new();
    for (words, theirs) in samples.iter().zip(llvm::disassemble(cpu, wave64, samples)) {
        // LLVM puts a comment where an operand is not allowed. gfx10.3 redefines two opcodes, and zero is none.
        let Some((text, length)) = theirs.filter(|(text, _)| !text.contains("/*")) else { continue };
        if ["v_fmac_legacy", "v_fma_legacy", "v_illegal"].iter().any(|name| text.starts_with(name)) {
            continue;
        }
        let ours = disassemble(words, wave64).next().unwrap();
        met.insert(mnemonic(&text));
        if mnemonic(&ours.text) != mnemonic(&text) {
            faults.push(format!("{words:08x?}: `{}`, not `{text}`", ours.text));
        } else if ours.text != text || ours.words != length {
            differing.push((words, ours, text));
        }
    }
    // Another spelling is fine if it assembles to the same words, and anything goes where LLVM refuses its own text.
    let texts: Vec<&str> = differing.iter().flat_map(|(_, ours, text)| [ours.text.as_str(), text]).collect();
    let assembled = llvm::assemble_lines(cpu, wave64, &texts);
    for ((words, ours, text), [our_words, their_words]) in differing.iter().zip(assembled.as_chunks().0) {
        let is_canonical = !their_words.is_empty() && words.starts_with(their_words);
        if is_canonical && (our_words != their_words || ours.words != their_words.len()) {
            faults.push(format!("{words:08x?}: `{}` in {} words, not `{text}`", ours.text, ours.words));
        }
    }
    faults
}

#[test]
fn every_opcode_and_random_words_decode_as_in_llvm() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut met = BTreeSet::new();
    let mut ours = BTreeSet::new();
    let mut faults = Vec::new();
    for (cpu, wave64) in [("gfx1013", false), ("gfx1013", true), ("gfx1030", false)] {
        let samples = samples(&mut random, 16);
        faults.extend(compare(cpu, wave64, &samples, &mut met));
        ours.extend(samples.iter().map(|words| mnemonic(&disassemble(words, wave64).next().unwrap().text)));
    }
    assert!(faults.is_empty(), "{} differences:\n{}", faults.len(), faults.join("\n"));
    ours.remove(".long");
    assert_eq!(ours.difference(&met).collect::<Vec<_>>(), Vec::<&String>::new(), "opcodes that LLVM never confirmed");
}
