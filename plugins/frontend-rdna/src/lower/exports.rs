//! `exp`: positions and what comes with them, parameters, colours and depth.

use hotshade_plugin_api::ir::{Op, Output, OutputKind, Value};

use super::Lowerer;
use super::lazy::Slot;
use super::registers::VALID;
use crate::isa::{Instruction, target};
use crate::launch::Kind;

/// An export's four components, where they are enabled.
type Components = [Option<Value>; 4];

/// The formats of `SPI_SHADER_COL_FORMAT` and `SPI_SHADER_Z_FORMAT`.
mod format {
    pub const NONE: u32 = 0;
    pub const R32: u32 = 1;
    pub const GR32: u32 = 2;
    pub const AR32: u32 = 3;
    pub const FLOAT16: u32 = 4;
    pub const UNORM16: u32 = 5;
    pub const SNORM16: u32 = 6;
    pub const UINT16: u32 = 7;
    pub const SINT16: u32 = 8;
    pub const ABGR32: u32 = 9;
}

const LARGEST_HALF: f32 = 65504.0;

impl Lowerer<'_> {
    pub(super) fn export_registers(&mut self, inst: &Instruction) {
        let (target, exec) = (inst.export_target(), self.exec());
        self.written_lanes = exec;
        if inst.has_valid_mask() && self.launch.is_pixel() {
            self.state.slots[VALID] = Slot::of(exec);
        }
        if self.known(exec) == Some(0) || target == target::PRIMITIVE && self.launch.is_ngg() {
            return;
        }
        let words = inst.src.map(|operand| operand.is_some().then(|| self.vgpr(operand.code)));
        match (&self.launch.kind, target) {
            (Kind::Vertex(_) | Kind::Pixel(_), target::NULL) => {}
            (Kind::Pixel(_), ..target::DEPTH) => self.export_color(inst, words),
            (Kind::Pixel(_), target::DEPTH) => self.export_depth(inst, words),
            (Kind::Vertex(_), _) if inst.is_compressed() => self.refuse("only colours and depth are compressed"),
            (Kind::Vertex(_), target::POSITION) => self.export_runs(Output::new(OutputKind::POSITION, 0), words),
            (Kind::Vertex(_), target::POSITION..=15) => {
                self.export_beside_position(target - target::POSITION - 1, words)
            }
            (Kind::Vertex(_), target::PARAMETER..) => {
                self.export_runs(Output::new(OutputKind::PARAMETER, (target - target::PARAMETER) as u8), words);
            }
            _ => self.refuse("this stage has no such target"),
        }
    }

    /// Exports each run of enabled components.
    fn export_runs(&mut self, output: Output, components: Components) {
        let (mut component, lanes) = (0, self.written_lanes);
        for run in components.split(Option::is_none) {
            let words: [Value; 4] = std::array::from_fn(|at| run.get(at).copied().flatten().unwrap_or(lanes));
            if !run.is_empty() {
                self.export(Output { component, ..output }, &words[..run.len()], lanes);
            }
            component += run.len() as u8 + 1;
        }
    }

    fn export_word(&mut self, kind: OutputKind, index: u32, word: Option<Value>) {
        self.export_runs(Output::new(kind, index as u8), [word, None, None, None]);
    }

    /// The exports after the position are those that are enabled of: the miscellaneous one, and two of distances.
    fn export_beside_position(&mut self, number: u32, words @ [size, _, place, _]: Components) {
        let control = self.interface.vertex_outputs;
        let has = |bit: u32| control >> bit & 1 == 1;
        match (0..3).filter(|vector| has(21 + vector)).nth(number as usize) {
            None => {}
            Some(0) if has(20) => self.refuse("PA_CL_VS_OUT_CNTL lets it kill primitives"),
            Some(0) => {
                self.export_word(OutputKind::POINT_SIZE, 0, size.filter(|_| has(16)));
                let layer = place.filter(|_| has(18)).map(|word| ir!(self, (and word 0x1fff)));
                let viewport = place.filter(|_| has(19)).map(|word| ir!(self, (ubfe word 16 4)));
                self.export_word(OutputKind::LAYER, 0, layer);
                self.export_word(OutputKind::VIEWPORT, 0, viewport);
            }
            Some(vector) => {
                // Clipping drops all that culling would. The host has eight distances in all, so gaps are closed.
                let (clips, culls) = (control & 0xff, control >> 8 & 0xff & !control);
                for (distance, word) in (4 * (vector - 1)..).zip(words) {
                    for (kind, set) in [(OutputKind::CLIP_DISTANCE, clips), (OutputKind::CULL_DISTANCE, culls)] {
                        let index = (set & ((1 << distance) - 1)).count_ones();
                        self.export_word(kind, index, word.filter(|_| set >> distance & 1 == 1));
                    }
                }
            }
        }
    }

    /// The 32-bit components that a format takes from an export's registers.
    fn unpacked(&mut self, inst: &Instruction, format: u32, words @ [x, y, z, w]: Components) -> Components {
        match format {
            format::NONE => [None; 4],
            format::FLOAT16..=format::SINT16 => {
                let [low, high] = if inst.is_compressed() { [x.or(y), z.or(w)] } else { [x, y] };
                [(low, false), (low, true), (high, false), (high, true)]
                    .map(|(word, high)| Some(self.unpacked_half(format, word?, high)))
            }
            _ if inst.is_compressed() || format > format::ABGR32 => {
                self.refuse("it does not fit the export format that the registers give");
                [None; 4]
            }
            format::R32 => [x, None, None, None],
            format::GR32 => [x, y, None, None],
            format::AR32 => [x, None, None, y],
            _ => words,
        }
    }

    fn unpacked_half(&mut self, format: u32, word: Value, high: bool) -> Value {
        let offset = 16 * u32::from(high);
        match format {
            format::FLOAT16 => {
                self.before_packing(word, high).unwrap_or_else(|| ir!(self, (f16_to_f32 { self.half_of(word, high) })))
            }
            format::UNORM16 => ir!(self, (fmul (u32_to_f32 (ubfe word offset 16)) { 1.0 / 65535.0 })),
            format::SNORM16 => ir!(self, (fmax (fmul (i32_to_f32 (sbfe word offset 16)) { 1.0 / 32767.0 }) { -1.0 })),
            format::UINT16 => ir!(self, (ubfe word offset 16)),
            _ => ir!(self, (sbfe word offset 16)),
        }
    }

    /// With native floats, the number that `v_cvt_pkrtz` made a half of. Rounding it towards zero costs a host much,
    /// and matters only in that it never overflows.
    fn before_packing(&mut self, word: Value, high: bool) -> Option<Value> {
        let [upper, low] = self.made_by(Op::OR, word).filter(|_| !self.exact)?;
        let [upper, _] = self.made_by(Op::SHL, upper).filter(|[_, count]| self.known(*count) == Some(16))?;
        let number = |half| match self.known(half) {
            Some(bits) => (bits <= 0xffff).then_some(None),
            None => self.made_by(Op::F32_TO_F16_TRUNC, half).map(|[number]| Some(number)),
        };
        let number = [number(low)?, number(upper)?][usize::from(high)]?;
        let is_small = |bits| f32::from_bits(bits as u32).abs() <= LARGEST_HALF;
        Some(match self.function()[number].op == Op::SATURATE || self.known(number).is_some_and(is_small) {
            true => number,
            false => ir!(self, (fmin (fmax number { -LARGEST_HALF }) LARGEST_HALF)),
        })
    }

    fn export_color(&mut self, inst: &Instruction, words: Components) {
        let (color, format) = (inst.export_target(), self.interface.color_format(inst.export_target()));
        let [r, g, b, a] = self.unpacked(inst, format, words);
        if r.or(g).or(b).or(a).is_some() {
            let (zero, is_integer) = (self.u32(0), matches!(format, format::UINT16 | format::SINT16));
            let alpha = a.unwrap_or_else(|| if is_integer { self.u32(1) } else { self.f32(1.0) });
            self.export_runs(
                Output::new(OutputKind::COLOR, color as u8),
                [r.or(Some(zero)), g.or(Some(zero)), b.or(Some(zero)), Some(alpha)],
            );
        }
    }

    fn export_depth(&mut self, inst: &Instruction, words: Components) {
        let [depth, stencil, coverage, _] = self.unpacked(inst, self.interface.depth_format, words);
        let [has_depth, has_stencil, has_coverage] = self.interface.depth_parts;
        let stencil = stencil.filter(|_| has_stencil).map(|word| ir!(self, (and word 0xff)));
        self.export_word(OutputKind::DEPTH, 0, depth.filter(|_| has_depth));
        self.export_word(OutputKind::STENCIL, 0, stencil);
        self.export_word(OutputKind::COVERAGE, 0, coverage.filter(|_| has_coverage));
    }
}
