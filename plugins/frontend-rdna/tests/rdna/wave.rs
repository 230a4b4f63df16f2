//! Runs a piece of assembly on one wave, between code that loads the wave's state and code that stores it.

use std::rc::Rc;

use fastrand::Rng;
use hotshade_frontend_rdna::Rdna;
use hotshade_plugin_api::compile::{Feature, Frontend, Program, Refusal, Register, Request, Role, Target, register};
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::ir::interpreter::{Dispatch, Interpreter, Memory, Region};

use crate::llvm;
use crate::numbers::{Data, integer, truncated};

pub const VCC: usize = 106;
pub const M0: usize = 124;
pub const EXEC: usize = 126;
/// Each lane has so many bytes of memory, of LDS and of scratch.
pub const SLOT: usize = 32;
pub const CODE: u64 = 0x7_0000_0000;
/// Where `Wave::memory` lies. `s[8:9]` points there, and `s[4:7]` is a raw buffer of it.
pub const MEMORY: u64 = STATE + 0x1000;
pub const SHARED_APERTURE: u32 = 1 << 16;
pub const PRIVATE_APERTURE: u32 = 2 << 16;

/// The state as the shader finds it: SGPRs, memory, then each lane's VGPRs, LDS and scratch.
const STATE: u64 = 0x2_ffff_f000;
const LANES_AT: usize = 0x2000;
const LANE_BYTES: usize = 128;

const LOAD: &str = "
    v_lshlrev_b32 v32, 7, v0
    v_add_nc_u32 v32, 0x2000, v32
    v_lshlrev_b32 v33, 5, v0
    v_mov_b32 v34, 0
    .irp at, 0, 4, 8, 12
        global_load_dwordx4 v[\\at:\\at+3], v32, s[0:1] offset:4*\\at
    .endr
    .irp at, 0, 16
        global_load_dwordx4 v[36:39], v32, s[0:1] offset:64+\\at
        ds_write_b128 v33, v[36:39] offset:\\at
        global_load_dwordx4 v[36:39], v32, s[0:1] offset:96+\\at
        scratch_store_dwordx4 v34, v[36:39], off offset:\\at
    .endr
    s_load_dwordx16 s[16:31], s[0:1], 0
    s_load_dwordx8 s[40:47], s[0:1], 64
    s_mov_b64 vcc, s[40:41]
    s_mov_b64 exec, s[42:43]
    s_mov_b32 m0, s44
    s_cmp_lg_u32 s45, 0";

const STORE: &str = "
    s_mov_b64 s[40:41], vcc
    s_mov_b64 s[42:43], exec
    s_mov_b32 s44, m0
    s_cselect_b32 s45, 1, 0
    s_mov_bW EXEC, -1
    .irp at, 16, 20, 24, 28
        s_store_dwordx4 s[\\at:\\at+3], s[0:1], 4*(\\at-16)
        global_store_dwordx4 v32, v[\\at-16:\\at-13], s[0:1] offset:4*(\\at-16)
    .endr
    s_store_dwordx4 s[40:43], s[0:1], 64
    s_store_dwordx2 s[44:45], s[0:1], 80
    .irp at, 0, 16
        ds_read_b128 v[36:39], v33 offset:\\at
        global_store_dwordx4 v32, v[36:39], s[0:1] offset:64+\\at
        scratch_load_dwordx4 v[36:39], v34, off offset:\\at
        global_store_dwordx4 v32, v[36:39], s[0:1] offset:96+\\at
    .endr
    s_endpgm";

/// What a case can see and change: v0 to v15, s16 to s31, VCC, M0, EXEC, SCC and three kinds of memory.
#[derive(Clone)]
pub struct Wave {
    pub lanes: usize,
    pub v: [[u32; 16]; 64],
    pub s: [u32; 128],
    pub scc: bool,
    pub memory: Vec<u8>,
    pub lds: Vec<u8>,
    pub scratch: Vec<u8>,
}

fn saved_sgprs() -> impl Iterator<Item = usize> {
    (16..32).chain([VCC, VCC + 1, EXEC, EXEC + 1, M0])
}

pub fn read(bytes: &[u8], at: usize, size: usize) -> u64 {
    bytes[at..at + size].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

pub fn write(bytes: &mut [u8], at: usize, size: usize, value: u64) {
    bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
}

fn join(words: &[u32], size: u32) -> u64 {
    truncated(u64::from(words[0]) | if size > 32 { u64::from(words[1]) << 32 } else { 0 }, size)
}

/// A 16-bit value leaves the other half alone.
fn split(words: &mut [u32], size: u32, value: u64) {
    words[0] = if size == 16 { words[0] & 0xffff_0000 | value as u32 & 0xffff } else { value as u32 };
    if size > 32 {
        words[1] = (value >> 32) as u32;
    }
}

impl Wave {
    fn random(lanes: usize, data: Data, random: &mut Rng) -> Wave {
        let mut bytes = || (0..lanes * SLOT / 8).flat_map(|_| data.pair(random).to_le_bytes()).collect();
        let (memory, lds, scratch) = (bytes(), bytes(), bytes());
        let mut wave = Wave { lanes, v: [[0; 16]; 64], s: [0; 128], scc: random.bool(), memory, lds, scratch };
        for lane in &mut wave.v[..lanes] {
            lane.chunks_mut(2).for_each(|pair| split(pair, 64, data.pair(random)));
            // Equal operands would hardly ever come up by chance.
            if random.u32(..8) == 0 {
                lane.copy_within(2..4, 4);
            }
        }
        saved_sgprs().for_each(|at| wave.s[at] = integer(random));
        if random.u32(..6) == 0 {
            wave.s.copy_within(18..20, 20);
        }
        wave.set_sgprs(VCC, 64, random.u64(..));
        wave.set_sgprs(EXEC, 64, truncated(random.u64(..) | random.u64(..), lanes as u32));
        wave
    }

    pub fn sgprs(&self, first: usize, size: u32) -> u64 {
        join(&self.s[first..], size)
    }

    pub fn set_sgprs(&mut self, first: usize, size: u32, value: u64) {
        split(&mut self.s[first..], size, value);
    }

    pub fn mask(&self, first: usize) -> u64 {
        self.sgprs(first, self.lanes as u32)
    }

    pub fn set_mask(&mut self, first: usize, mask: u64) {
        self.set_sgprs(first, self.lanes as u32, mask);
    }

    pub fn vgprs(&self, lane: usize, first: usize, size: u32) -> u64 {
        join(&self.v[lane][first..], size)
    }

    pub fn set_vgprs(&mut self, lane: usize, first: usize, size: u32, value: u64) {
        split(&mut self.v[lane][first..], size, value);
    }

    pub fn is_active(&self, lane: usize) -> bool {
        self.mask(EXEC) >> lane & 1 == 1
    }

    pub fn active(&self) -> Vec<usize> {
        (0..self.lanes).filter(|lane| self.is_active(*lane)).collect()
    }

    /// Writes a VGPR in the active lanes, from the wave as it was before.
    pub fn assign(&mut self, first: usize, size: u32, value: impl Fn(&Wave, usize) -> u64) {
        let values: Vec<_> = self.active().into_iter().map(|lane| (lane, value(self, lane))).collect();
        values.into_iter().for_each(|(lane, value)| self.set_vgprs(lane, first, size, value));
    }

    pub fn ballot(&self, test: impl Fn(usize) -> bool) -> u64 {
        self.active().into_iter().fold(0, |mask, lane| mask | u64::from(test(lane)) << lane)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes: Vec<u8> = saved_sgprs().flat_map(|at| self.s[at].to_le_bytes()).collect();
        bytes.push(self.scc.into());
        bytes.resize((MEMORY - STATE) as usize, 0);
        bytes.extend(&self.memory);
        bytes.resize(LANES_AT, 0);
        for lane in 0..self.lanes {
            self.v[lane].iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
            bytes.extend_from_slice(&self.lds[lane * SLOT..][..SLOT]);
            bytes.extend_from_slice(&self.scratch[lane * SLOT..][..SLOT]);
        }
        bytes
    }
}

/// Names the pair of words at an offset in the state.
fn describe(at: usize) -> String {
    match at.checked_sub(LANES_AT).map(|at| (at / LANE_BYTES, at % LANE_BYTES)) {
        Some((lane, at @ ..64)) => format!("v{} of lane {lane}", at / 4),
        Some((lane, at @ ..96)) => format!("LDS at {}", lane * SLOT + at - 64),
        Some((lane, at)) => format!("scratch at {} of lane {lane}", at - 96),
        None if at < 64 => format!("s{}", 16 + at / 4),
        None if at < 88 => ["VCC", "EXEC", "M0 and SCC"][(at - 64) / 8].into(),
        None => format!("memory at {}", at as i64 - (MEMORY - STATE) as i64),
    }
}

pub type Effect = Rc<dyn Fn(&mut Wave)>;

/// Assembly, and what the ISA guide says that it does.
#[derive(Clone)]
pub struct Case {
    pub text: String,
    pub effect: Effect,
    pub prepare: Effect,
    pub inputs: Data,
    pub results: Data,
    pub ulps: u64,
}

pub fn case(text: impl Into<String>, effect: impl Fn(&mut Wave) + 'static) -> Case {
    let (inputs, results) = (Data::Integer, Data::Integer);
    Case { text: text.into(), effect: Rc::new(effect), prepare: Rc::new(|_| ()), inputs, results, ulps: 0 }
}

impl Case {
    /// Adjusts the random wave that it starts from.
    pub fn given(self, prepare: impl Fn(&mut Wave) + 'static) -> Case {
        Case { prepare: Rc::new(prepare), ..self }
    }

    pub fn on(self, inputs: Data, results: Data) -> Case {
        Case { inputs, results, ..self }
    }
}

/// The registers of a group of one wave, with denormals kept, DX10_CLAMP, LDS, scratch and ten user SGPRs.
/// A wave of 64 has shared VGPRs from v48 on.
pub fn registers(lanes: usize) -> Vec<Register> {
    let lanes = lanes as u32;
    let values = [
        (register::COMPUTE_DISPATCH_INITIATOR, u32::from(lanes == 32) << 15),
        (register::COMPUTE_NUM_THREAD_X, lanes),
        (register::COMPUTE_NUM_THREAD_Y, 1),
        (register::COMPUTE_NUM_THREAD_Z, 1),
        (register::COMPUTE_PGM_RSRC1, (lanes * 6 / 32 - 1) | 0xf0 << 12 | 1 << 21),
        (register::COMPUTE_PGM_RSRC2, 1 | 10 << 1 | (lanes * SLOT as u32 / 512) << 15),
        (register::COMPUTE_PGM_RSRC3, 1),
        (register::COMPUTE_TMPRING_SIZE, (lanes * SLOT as u32 / 1024) << 12),
        (register::SH_MEM_BASES, SHARED_APERTURE | PRIVATE_APERTURE >> 16),
    ];
    values.map(|(id, value)| Register { id, value }).into()
}

/// Translates as the host does: only what the survey asks for, and with no address.
pub fn translate(code: &[u32], registers: &[Register]) -> Result<Function, Refusal> {
    let target = Target::desktop().with(Feature::EXACT_FLOATS, 1);
    let survey = Rdna.survey(&Request::new(&[Program::new(Role::COMPUTE, CODE, code)], registers, &target))?;
    let programs = [Program::new(Role::COMPUTE, 0, &code[..survey.lengths()[0] as usize])];
    Ok(Rdna.translate(&Request::new(&programs, survey.registers(), &target))?.remove(0))
}

struct StateAndCode([Region; 2]);

impl Memory for StateAndCode {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.0.iter().any(|region| region.read(address, bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        self.0[0].write(address, bytes)
    }
}

fn check_case(case: &Case, code: &[u32], lanes: usize, runs: u64) -> Result<(), String> {
    let function = translate(code, &registers(lanes)).map_err(|refusal| refusal.to_string())?;
    let interpreter = Interpreter::new(function).map_err(|error| error.to_string())?;
    let [state, memory] = [STATE, MEMORY].map(|address| [address as u32, (address >> 32) as u32]);
    let raw_floats = 0xfac | 22 << 12 | 3 << 28;
    let user_data = [state, [0; 2], memory, [(lanes * SLOT) as u32, raw_floats], memory].concat();
    let dispatch = Dispatch { user_data: &user_data, program_addresses: &[CODE], ..Default::default() };
    let mut random = Rng::with_seed(code.iter().fold(0, |seed, word| u64::rotate_left(seed, 7) ^ u64::from(*word)));
    for _ in 0..runs {
        let mut wave = Wave::random(lanes, case.inputs, &mut random);
        (case.prepare)(&mut wave);
        let before = wave.to_bytes();
        let code = Region { address: CODE, bytes: code.iter().flat_map(|word| word.to_le_bytes()).collect() };
        let mut memory = StateAndCode([Region { address: STATE, bytes: before.clone() }, code]);
        let report = interpreter.run(&dispatch, &mut memory).map_err(|error| error.to_string())?;
        (case.effect)(&mut wave);
        let (ours, theirs) = (&memory.0[0].bytes, wave.to_bytes());
        if let Some(address) = report.first_dropped {
            return Err(format!("an access at {address:#x} was dropped"));
        }
        for at in (0..ours.len()).step_by(8).filter(|&at| ours[at..at + 8] != theirs[at..at + 8]) {
            let (ours, theirs) = (read(ours, at, 8), read(&theirs, at, 8));
            if !case.results.is_close(ours, theirs, case.ulps) {
                let first = if at < LANES_AT { 0 } else { at - at % LANE_BYTES };
                let inputs = [0, 8, 16, 24].map(|offset| read(&before, first + offset, 8));
                return Err(format!("{} is {ours:016x}, not {theirs:016x}, given {inputs:016x?}", describe(at)));
            }
        }
    }
    Ok(())
}

/// Runs each case on so many random waves of each size.
pub fn check(cases: impl Fn(usize) -> Vec<Case>, runs: u64) {
    let mut faults = Vec::new();
    for lanes in [32, 64] {
        let frame = llvm::assemble("gfx1012", lanes == 64, &[LOAD, STORE]);
        let is_newer = |case: &Case| case.text.contains("dword_addtid") || case.text.contains("csub");
        let (newer, older): (Vec<_>, Vec<_>) = cases(lanes).into_iter().partition(is_newer);
        for (cpu, cases) in [("gfx1012", older), ("gfx1030", newer)] {
            let texts: Vec<_> = cases.iter().map(|case| case.text.as_str()).collect();
            for (case, body) in cases.iter().zip(llvm::assemble(cpu, lanes == 64, &texts)) {
                let outcome = check_case(case, &[&frame[0][..], &body, &frame[1]].concat(), lanes, runs);
                faults.extend(outcome.err().map(|fault| format!("wave{lanes} `{}`: {fault}", case.text)));
            }
        }
    }
    assert!(faults.is_empty(), "{} cases differ:\n{}", faults.len(), faults.join("\n"));
}

/// A run of registers as the assembler names it.
pub fn name(file: char, first: usize, size: u32) -> String {
    if size <= 32 { format!("{file}{first}") } else { format!("{file}[{first}:{}]", first + size as usize / 32 - 1) }
}

/// `v0 = op(v2, v4, v6)`, with operands of these sizes.
pub fn vector(mnemonic: &str, sizes: &[u32], flags: &str, model: impl Fn([u64; 3]) -> u64 + 'static) -> Case {
    let operands: Vec<_> = (0..).step_by(2).zip(sizes).map(|(first, size)| name('v', first, *size)).collect();
    let sizes = sizes.to_vec();
    case(format!("{mnemonic} {} {flags}", operands.join(", ")), move |wave| {
        // An instruction with two sources may also read its destination.
        let source = |wave: &Wave, lane, at: usize| match sizes.get(at + 1) {
            Some(size) => wave.vgprs(lane, 2 * at + 2, *size),
            None => wave.vgprs(lane, 0, sizes[0]),
        };
        wave.assign(0, sizes[0], |wave, lane| model([0, 1, 2].map(|at| source(wave, lane, at))))
    })
}

/// `v_cmp_NAME` into VCC, and `v_cmpx_NAME` into EXEC.
pub fn comparisons(suffix: &str, sizes: [u32; 2], test: impl Fn(u64, u64) -> bool + Copy + 'static) -> [Case; 2] {
    let operands = format!("{}, {}", name('v', 2, sizes[0]), name('v', 4, sizes[1]));
    [(format!("v_cmp_{suffix} VCC,"), VCC), (format!("v_cmpx_{suffix}"), EXEC)].map(|(start, target)| {
        case(format!("{start} {operands}"), move |wave| {
            let mask = wave.ballot(|lane| test(wave.vgprs(lane, 2, sizes[0]), wave.vgprs(lane, 4, sizes[1])));
            wave.set_mask(target, mask);
        })
    })
}
