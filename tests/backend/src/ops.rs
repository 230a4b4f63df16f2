//! Each op that only computes, on the device and in the evaluator, for every pair of edge values.

use std::fmt::Write;

use hotshade_plugin_api::compile::Feature;
use hotshade_plugin_api::ir::{Immediate, Op, Slot, Type, evaluate};

use crate::case_of;
use crate::device::{Setup, USUAL, run};

const THREADS: usize = 1024;
const NARROW: [u32; 24] = [
    0,
    1,
    2,
    31,
    32,
    33,
    0x3FF,
    0x7C01,
    0x007F_FFFF,
    0x0080_0000,
    0x3300_0001,
    0x387F_F000,
    0x3F00_0000,
    0x3F7F_FFFF,
    0x3F80_0000,
    0x3FC0_0000,
    0x4020_0000,
    0x477F_F000,
    0x4F00_0000,
    0x4F80_0000,
    0x7F7F_FFFF,
    0x7F80_0000,
    0x7FA0_0001,
    0x7FC0_0002,
];
const WIDE: [f64; 12] = [0.0, 5e-324, 1e-308, 1e-40, 0.1, 0.5, 1.0, 2.5, 2147483648.0, 1e300, f64::INFINITY, f64::NAN];

/// One instruction under test, with the type of its generic slots.
struct Probe {
    op: Op,
    generic: Type,
    immediate: (u64, &'static str),
}

impl Probe {
    fn type_of(&self, slot: Slot) -> Type {
        slot.fixed_type().unwrap_or(self.generic)
    }

    fn is_approximate(&self) -> bool {
        (Op::RCP..=Op::COS).contains(&self.op)
    }
}

fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    for op in Op::ALL.iter().copied() {
        let info = op.info();
        let is_computed = evaluate(op, Type::B32, 0, &vec![0; info.operands.len()]).is_some();
        let is_generic = info.operands.iter().any(|slot| slot.fixed_type().is_none());
        let immediates: &[(u64, &str)] = match info.immediate {
            Immediate::Float => &[(0, ""), (3, "[flush ieee]")],
            Immediate::Compare => {
                &[(0x101, "[lt flush]"), (0x200, "[eq]"), (0x500, "[lg]"), (0x800, "[u]"), (0xC00, "[nle]")]
            }
            _ => &[(0, "")],
        };
        for generic in [Type::B32, Type::B64].into_iter().take(1 + usize::from(is_generic)) {
            let wanted = immediates.iter().filter(|_| is_computed && op != Op::SELECT);
            probes.extend(wanted.map(|immediate| Probe { op, generic, immediate: *immediate }));
        }
    }
    probes
}

/// Three operands of each width for each thread: edge values with either sign, and random ones near each other.
fn operands() -> Vec<[[u64; 3]; 2]> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut narrow = || {
        u64::from(
            match random.u32(..4) {
                0 => (random.f32() * 4.0).to_bits(),
                1 if random.bool() => random.u32(..),
                _ => NARROW[random.usize(..NARROW.len())],
            } ^ random.u32(..2) << 31,
        )
    };
    let mut other = fastrand::Rng::with_seed(8);
    let mut wide = || {
        let number = match other.u32(..8) {
            0..3 => other.f64() * 4.0,
            3 => (other.u64(..) >> other.u32(8..64)) as f64 / 4.0,
            _ => WIDE[other.usize(..WIDE.len())],
        };
        number.to_bits() ^ other.u64(..2) << 63
    };
    (0..THREADS).map(|_| [[(); 3].map(|()| narrow()), [(); 3].map(|()| wide())]).collect()
}

/// Runs the probes, and describes each that `agrees` finds fault with.
fn disagreements(probes: &[Probe], setup: Setup<'_>, agrees: fn(&Probe, &[u64], u64, u64) -> bool) -> String {
    let record = 48 + 8 * probes.len();
    let mut text = "function compute wave-size=32 group-size-x=64 group-size-y=1 group-size-z=1\nstart:\n".to_owned();
    text += "%high = user_data [1]\n%group = group_id [0]\n%thread = local_id [0]\n%first = shl %group, 6\n";
    writeln!(text, "%id = iadd %first, %thread\n%offset = imul %id, {record}").unwrap();
    writeln!(text, "%buffer = descriptor 0, %high, {}, 0x30000000", record * THREADS).unwrap();
    for n in 0..6 {
        writeln!(text, "%in{n} = element %buffer, 0, %offset, 0 [+{}]\n%pair{n} = load %in{n}, true [bytes=8]", 8 * n)
            .unwrap();
        writeln!(
            text,
            "%low{n} = extract %pair{n} [0]\n%high{n} = extract %pair{n} [1]\n%wide{n} = pack %low{n}, %high{n}"
        )
        .unwrap();
    }
    for (n, probe) in probes.iter().enumerate() {
        let info = probe.op.info();
        let name = |(index, slot): (usize, &Slot)| match probe.type_of(*slot) {
            Type::B64 => format!("%wide{}", index + 3),
            _ => format!("%low{index}"),
        };
        let arguments: Vec<_> = info.operands.iter().enumerate().map(name).collect();
        writeln!(text, "%r{n} = {} {} {}", probe.op, arguments.join(", "), probe.immediate.1).unwrap();
        match probe.type_of(info.result) {
            Type::B64 => writeln!(text, "%l{n} = low %r{n}\n%h{n} = high %r{n}"),
            Type::MASK => writeln!(text, "%l{n} = select %r{n}, 1, 0\n%h{n} = copy 0"),
            _ => writeln!(text, "%l{n} = copy %r{n}\n%h{n} = copy 0"),
        }
        .unwrap();
        writeln!(text, "%w{n} = words %l{n}, %h{n}\n%out{n} = element %buffer, 0, %offset, 0 [+{}]", 48 + 8 * n)
            .unwrap();
        writeln!(text, "store %out{n}, %w{n}, true [bytes=8]").unwrap();
    }

    let (mut case, operands) = (case_of(&(text + "end"), 0), operands());
    case.groups = [THREADS as u32 / 64, 1, 1];
    case.memory.bytes = vec![0; record * THREADS];
    for (bytes, operands) in case.memory.bytes.chunks_mut(record).zip(&operands) {
        bytes[..48].copy_from_slice(bytemuck::cast_slice(operands));
    }
    let memory = run(&case, setup).unwrap().memory;

    let mut report = String::new();
    for (n, probe) in probes.iter().enumerate() {
        let slots = probe.op.info().operands;
        let wrong = memory.chunks(record).zip(&operands).filter_map(|(bytes, operands)| {
            let operand =
                |(index, slot): (usize, &Slot)| operands[usize::from(probe.type_of(*slot) == Type::B64)][index];
            let given: Vec<u64> = slots.iter().enumerate().map(operand).collect();
            let got = u64::from_le_bytes(*bytes[48 + 8 * n..].first_chunk().unwrap());
            let want = evaluate(probe.op, probe.type_of(slots[0]), probe.immediate.0, &given).unwrap();
            (got != want && !agrees(probe, &given, got, want)).then(|| format!("{given:x?} gave {got:x}, not {want:x}"))
        });
        let wrong: Vec<_> = wrong.collect();
        if !wrong.is_empty() {
            let (Probe { op, generic, immediate }, shown) = (probe, wrong[..wrong.len().min(3)].join("; "));
            writeln!(report, "{op} {generic} {}: {} wrong: {shown}", immediate.1, wrong.len()).unwrap();
        }
    }
    report
}

fn number(bits: u64, ty: Type) -> f64 {
    if ty == Type::B64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
}

/// Vulkan bounds the error of these only loosely, and that of a sine or a logarithm near zero only absolutely.
fn is_close(probe: &Probe, got: u64, want: u64) -> bool {
    let [got, want] = [got, want].map(|bits| number(bits, probe.type_of(probe.op.info().result)));
    let scale = if (Op::LOG2..=Op::COS).contains(&probe.op) { want.abs().max(1.0) } else { want.abs() };
    probe.is_approximate() && want.is_finite() && (got - want).abs() <= 1e-5 * scale
}

#[test]
fn exact_floats_and_integers_match_the_evaluator() {
    let agrees = |probe: &Probe, _: &[u64], got: u64, want: u64| {
        // Where the host does not fuse, the error of a product of doubles can underflow.
        let underflows = (probe.op, probe.generic) == (Op::FMA, Type::B64) && f64::from_bits(want).abs() < 1e-290;
        is_close(probe, got, want) || (underflows && got.abs_diff(want) == 1)
    };
    let mut report: String = probes().chunks(40).map(|probes| disagreements(probes, USUAL, agrees)).collect();
    let mut singles = probes();
    singles.retain(|probe| probe.op >= Op::FNEG && probe.generic == Type::B32 && probe.immediate.0 & 1 == 0);
    report += &disagreements(&singles, Setup { features: &[(Feature::KEEPS_DENORMALS, 0)], ..USUAL }, agrees);
    assert!(report.is_empty(), "{report}");
}

/// Native floats leave denormals, the sign of zero and the bits of a NaN to the host, and may round a product.
#[test]
fn native_floats_keep_the_rules_for_min_max_clamps_and_conversions() {
    let agrees = |probe: &Probe, given: &[u64], got, want| {
        let (info, is_float) = (probe.op.info(), |slot: &Slot| matches!(slot, Slot::Float | Slot::F32 | Slot::F64));
        let is_odd = |bits: u64, ty| match ty {
            Type::B64 => f64::from_bits(bits).is_subnormal(),
            _ => f32::from_bits(bits as u32).is_subnormal() || [0x80_0000, 0x7FA0_0001].contains(&(bits & 0x7FFF_FFFF)),
        };
        let result = probe.type_of(info.result);
        let same = |[a, b]: [f64; 2]| a == b || (a.is_nan() && b.is_nan());
        info.operands.iter().zip(given).any(|(slot, bits)| is_float(slot) && is_odd(*bits, probe.type_of(*slot)))
            || is_float(&info.result) && (is_odd(want, result) || same([got, want].map(|bits| number(bits, result))))
    };
    let mut probes = probes();
    probes.retain(|probe| probe.op >= Op::FNEG && !matches!(probe.op, Op::FMA | Op::FMAD) && !probe.is_approximate());
    probes.retain(|probe| probe.immediate.0 != 3);
    let report = disagreements(&probes, Setup { features: &[(Feature::EXACT_FLOATS, 0)], ..USUAL }, agrees);
    assert!(report.is_empty(), "{report}");
}
