//! Prints instructions in the syntax of LLVM's assembler, so that a listing can be assembled again.

use std::fmt::{self, Display, Formatter, Write};

use super::decode::bits;
use super::operand::FLOAT_CONSTANTS;
use super::print_fields as fields;
use super::{Encoding, Form, Instruction, Operand, Select, Type, code};

/// Writes operands with commas between them, and flags after them.
pub(super) struct Line<'a, 'f> {
    pub out: &'a mut Formatter<'f>,
    started: bool,
}

impl Line<'_, '_> {
    pub fn operand(&mut self, text: impl Display) -> fmt::Result {
        let separator = if std::mem::replace(&mut self.started, true) { ", " } else { " " };
        write!(self.out, "{separator}{text}")
    }

    pub fn flag(&mut self, set: bool, text: impl Display) -> fmt::Result {
        if set { write!(self.out, " {text}") } else { Ok(()) }
    }

    fn optional(&mut self, operand: Operand) -> fmt::Result {
        if operand.is_some() { self.operand(Name(operand, 0)) } else { Ok(()) }
    }

    fn or_off(&mut self, operand: Operand) -> fmt::Result {
        if operand.is_some() { self.operand(Name(operand, 0)) } else { self.operand("off") }
    }

    /// Writes ` name:[0,1]` for the bits of `set` at `places`, unless they all equal `default`.
    fn bit_list(&mut self, name: &str, set: u8, places: &[usize], default: u8) -> fmt::Result {
        if places.iter().all(|place| set >> place & 1 == default) {
            return Ok(());
        }
        write!(self.out, " {name}:")?;
        fields::list(self.out, places.iter().map(|place| set >> place & 1))
    }
}

/// An operand, with the literal that it may stand for.
struct Name(Operand, u32);

impl Display for Name {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Name(operand @ Operand { code: number, count, ty }, literal) = *self;
        let mut run = |prefix, first: u16| match count {
            1 => write!(out, "{prefix}{first}"),
            _ => write!(out, "{prefix}[{first}:{}]", first + u16::from(count) - 1),
        };
        let name = match (number, count) {
            (code::VGPR.., _) => return run("v", number - code::VGPR),
            (..code::VCC, _) => return run("s", number),
            (code::TTMP..code::M0, _) => return run("ttmp", number - code::TTMP),
            (code::ZERO..=208, _) => return write!(out, "{}", operand.constant(0).unwrap_or(0) as i32),
            (248, 1) => "0.15915494",
            (code::HALF..=248, _) => return write!(out, "{:?}", FLOAT_CONSTANTS[usize::from(number - code::HALF)]),
            (code::LITERAL, _) => return write!(out, "{:#x}", if ty.is_16_bit() { literal & 0xffff } else { literal }),
            (code::VCC, 1) => "vcc_lo",
            (code::VCC, _) => "vcc",
            (107, _) => "vcc_hi",
            (code::M0, _) => "m0",
            (code::NULL, _) => "null",
            (code::EXEC, 1) => "exec_lo",
            (code::EXEC, _) => "exec",
            (127, _) => "exec_hi",
            (code::SHARED_BASE, _) => "src_shared_base",
            (code::SHARED_LIMIT, _) => "src_shared_limit",
            (code::PRIVATE_BASE, _) => "src_private_base",
            (code::PRIVATE_LIMIT, _) => "src_private_limit",
            (code::POPS_WAVE, _) => "src_pops_exiting_wave_id",
            (code::VCCZ, _) => "src_vccz",
            (code::EXECZ, _) => "src_execz",
            (code::SCC, _) => "src_scc",
            (code::LDS_DIRECT, _) => "src_lds_direct",
            _ => return write!(out, "reserved_{number}"),
        };
        out.write_str(name)
    }
}

impl Display for Instruction {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        use Encoding::*;
        out.write_str(self.row.mnemonic)?;
        let has_long_form = self.row.long_opcode().is_some() && !self.row.reads.is_empty();
        out.write_str(match self.form {
            Form::Plain if has_long_form => "_e32",
            Form::Vop3 if has_long_form => "_e64",
            Form::Plain | Form::Vop3 => "",
            Form::Sdwa => "_sdwa",
            Form::Dpp | Form::Dpp8 => "_dpp",
        })?;
        let line = &mut Line { out, started: false };
        match self.row.encoding {
            Sop1 | Sop2 | Sopc | Sopk | Sopp => self.print_alu_operands(line),
            Vop1 | Vop2 | Vopc | Vop3 | Vop3p | Vintrp => {
                self.print_alu_operands(line)?;
                self.print_vector_modifiers(line)
            }
            Smem => self.print_scalar_memory(line),
            Ds => self.print_data_share(line),
            Flat | Scratch | Global => self.print_flat(line),
            Mubuf | Mtbuf => self.print_buffer(line),
            Mimg => self.print_image(line),
            Exp => self.print_export(line),
        }
    }
}

impl Instruction {
    fn print_alu_operands(&self, line: &mut Line) -> fmt::Result {
        for &operand in &self.dst {
            if !matches!(operand.ty, Type::Scc | Type::Exec | Type::Swapped) {
                line.optional(operand)?;
            }
        }
        // An interpolation encodes its attribute first and prints it second.
        let interpolates = self.row.reads.first() == Some(&Type::Attribute);
        let order = if interpolates { [1, 0, 2, 3] } else { [0, 1, 2, 3] };
        for (index, ty) in order.into_iter().filter_map(|index| Some((index, self.row.reads.get(index)?))) {
            let immediate = self.immediate();
            match ty {
                Type::Scc | Type::Vcc | Type::Exec | Type::M0 | Type::Tied => {}
                Type::Label => line.operand(immediate)?,
                Type::Simm | Type::Uimm if self.row.encoding == Encoding::Sopk || immediate > 64 => {
                    line.operand(format_args!("{immediate:#x}"))?
                }
                Type::Uimm if immediate == 0 && self.row.mnemonic == "s_endpgm" => {}
                Type::Simm | Type::Uimm => line.operand(immediate)?,
                Type::HwReg => fields::hardware_register(line, self.hardware_register())?,
                Type::Counters => fields::counters(line, immediate)?,
                Type::Message => fields::message(line, immediate)?,
                Type::Attribute => {
                    let (attribute, _) = self.attribute();
                    let channel = ['x', 'y', 'z', 'w'][usize::from(attribute >> 6 & 3)];
                    line.operand(format_args!("attr{}.{channel}", attribute & 63))?
                }
                Type::Parameter => match self.attribute().1 {
                    known @ 0..=2 => line.operand(["p10", "p20", "p0"][usize::from(known)])?,
                    other => line.operand(format_args!("invalid_param_{other}"))?,
                },
                _ => self.print_source(line, index)?,
            }
        }
        line.flag(interpolates && self.attribute().0 >> 8 == 1, "high")
    }

    fn print_source(&self, line: &mut Line, index: usize) -> fmt::Result {
        let operand = self.src[index];
        let name = Name(operand, self.literal);
        let modifiers = self.modifiers();
        let has = |set: u8| set >> index & 1 == 1;
        let (negate, absolute) = match operand.ty {
            Type::Mix => (has(modifiers.negate), has(modifiers.negate_high)),
            Type::Mask => (false, false),
            _ if self.row.encoding == Encoding::Vop3p => (false, false),
            _ => (has(modifiers.negate), has(modifiers.absolute)),
        };
        let takes_float_modifiers = operand.ty.is_float() || self.src[2].ty == Type::Mask && !self.dst[1].is_some();
        let is_constant = operand.code != code::NULL && operand.constant(0).is_some();
        match (negate, absolute) {
            _ if !takes_float_modifiers && (negate || has(modifiers.sign_extend)) => {
                line.operand(format_args!("sext({name})"))
            }
            (true, true) => line.operand(format_args!("-|{name}|")),
            (true, false) if is_constant => line.operand(format_args!("neg({name})")),
            (true, false) => line.operand(format_args!("-{name}")),
            (false, true) => line.operand(format_args!("|{name}|")),
            (false, false) => line.operand(name),
        }
    }

    fn print_vector_modifiers(&self, line: &mut Line) -> fmt::Result {
        let modifiers = self.modifiers();
        let explicit = |ty: &&Type| !matches!(ty, Type::Tied | Type::Mask | Type::Vcc | Type::M0);
        let sources = &[0, 1, 2][..self.row.reads.iter().filter(explicit).count()];
        if self.row.encoding == Encoding::Vop3p {
            let mixes = self.src[0].ty == Type::Mix;
            line.bit_list("op_sel", modifiers.op_sel, sources, 0)?;
            line.bit_list("op_sel_hi", modifiers.op_sel_high, sources, u8::from(!mixes))?;
            if !mixes {
                line.bit_list("neg_lo", modifiers.negate, sources, 0)?;
                line.bit_list("neg_hi", modifiers.negate_high, sources, 0)?;
            }
        } else if self.row.mnemonic.starts_with("v_permlane") {
            line.bit_list("op_sel", modifiers.op_sel, &[0, 1], 0)?;
        } else if self.row.encoding == Encoding::Vop3 {
            line.bit_list("op_sel", modifiers.op_sel, &[sources, &[3]].concat(), 0)?;
        }
        line.flag(modifiers.clamp, "clamp")?;
        line.flag(modifiers.scale != 0, ["", "mul:2", "mul:4", "div:2"][usize::from(modifiers.scale)])?;
        match self.form {
            Form::Sdwa => {
                if self.row.encoding != Encoding::Vopc && self.dst[0].is_some() {
                    let (select, unused) = self.sdwa_destination();
                    let unused = ["PAD", "SEXT", "PRESERVE"][unused as usize];
                    write!(line.out, " dst_sel:{select} dst_unused:UNUSED_{unused}")?;
                }
                let mut selected = sources.iter().take(2);
                selected.try_for_each(|&index| write!(line.out, " src{index}_sel:{}", self.sdwa_source(index)))
            }
            Form::Dpp => fields::dpp(line, self.dpp()),
            Form::Dpp8 => {
                let (lanes, fetch_inactive) = self.dpp8();
                line.out.write_str(" dpp8:")?;
                fields::list(line.out, (0..8).map(|lane| bits(lanes, 3 * lane, 3)))?;
                line.flag(fetch_inactive, "fi:1")
            }
            Form::Plain | Form::Vop3 => Ok(()),
        }
    }

    /// The register that a memory instruction stores or, failing that, loads.
    fn data(&self) -> Operand {
        if self.src[Self::DATA].is_some() { self.src[Self::DATA] } else { self.dst[0] }
    }

    fn print_cache_flags(&self, line: &mut Line) -> fmt::Result {
        line.flag(self.glc(), "glc")?;
        line.flag(self.slc(), "slc")?;
        line.flag(self.dlc(), "dlc")
    }

    fn print_offset(&self, line: &mut Line) -> fmt::Result {
        line.flag(self.offset() != 0, format_args!("offset:{}", self.offset()))
    }

    fn print_scalar_memory(&self, line: &mut Line) -> fmt::Result {
        if self.row.reads.contains(&Type::Probe) {
            line.operand(bits(self.words[0], 6, 7))?;
        }
        line.optional(self.data())?;
        if self.row.reads.is_empty() {
            return Ok(());
        }
        line.optional(self.src[Self::BASE])?;
        let (sign, size) = (if self.offset() < 0 { "-" } else { "" }, self.offset().unsigned_abs());
        if self.src[Self::SCALAR_OFFSET].code == code::NULL && size != 0 {
            line.operand(format_args!("{sign}{size:#x}"))?;
        } else {
            line.optional(self.src[Self::SCALAR_OFFSET])?;
            line.flag(size != 0, format_args!("offset:{sign}{size:#x}"))?;
        }
        if self.data().is_some() { self.print_cache_flags(line) } else { Ok(()) }
    }

    fn print_data_share(&self, line: &mut Line) -> fmt::Result {
        for operand in [self.dst[0], self.src[0], self.src[1], self.src[2]] {
            line.optional(operand)?;
        }
        let offset = self.offset() as u32;
        let name = self.row.mnemonic;
        if ["ds_read2", "ds_write2", "ds_wrxchg2"].iter().any(|paired| name.starts_with(paired)) {
            line.flag(offset & 0xff != 0, format_args!("offset0:{}", offset & 0xff))?;
            line.flag(offset >> 8 != 0, format_args!("offset1:{}", offset >> 8))?;
        } else if name == "ds_swizzle_b32" {
            fields::swizzle(line, offset)?;
        } else {
            self.print_offset(line)?;
        }
        line.flag(self.gds(), "gds")
    }

    fn print_flat(&self, line: &mut Line) -> fmt::Result {
        line.optional(self.dst[0])?;
        if self.row.reads[0] != Type::No {
            line.or_off(self.src[Self::ADDRESS])?;
        }
        line.optional(self.src[Self::DATA])?;
        if self.row.encoding != Encoding::Flat {
            line.or_off(self.src[Self::BASE])?;
        }
        self.print_offset(line)?;
        self.print_cache_flags(line)?;
        line.flag(self.loads_to_lds(), "lds")
    }

    fn print_buffer(&self, line: &mut Line) -> fmt::Result {
        if self.row.reads.is_empty() {
            return Ok(());
        }
        let mut data = self.data();
        data.count += u8::from(self.tfe() && self.row.writes.is_empty());
        line.optional(data)?;
        line.or_off(self.src[Self::ADDRESS])?;
        line.optional(self.src[Self::BASE])?;
        line.optional(self.src[Self::SCALAR_OFFSET])?;
        if self.row.encoding == Encoding::Mtbuf {
            fields::buffer_format(line, self.buffer_format())?;
        }
        let (indexed, offset) = self.buffer_addressing();
        line.flag(indexed, "idxen")?;
        line.flag(offset, "offen")?;
        self.print_offset(line)?;
        self.print_cache_flags(line)?;
        line.flag(self.loads_to_lds(), "lds")?;
        line.flag(self.tfe(), "tfe")
    }

    fn print_image(&self, line: &mut Line) -> fmt::Result {
        line.optional(self.data())?;
        let address = self.src[Self::ADDRESS];
        if self.len == 2 {
            line.optional(address)?;
        } else {
            line.operand('[')?;
            for index in 0..address.count.min(4 * self.len - 7) {
                write!(line.out, "{}v{}", if index == 0 { "" } else { ", " }, self.image_address(index) - code::VGPR)?;
            }
            line.out.write_char(']')?;
        }
        line.optional(self.src[Self::BASE])?;
        line.optional(self.src[Self::SCALAR_OFFSET])?;
        if matches!(self.row.reads, [Type::Ray | Type::Ray64]) {
            return line.flag(self.a16(), "a16");
        }
        let dimensions = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
        line.flag(self.channel_mask() != 0, format_args!("dmask:{:#x}", self.channel_mask()))?;
        write!(line.out, " dim:SQ_RSRC_IMG_{}", dimensions[self.dimension() as usize])?;
        line.flag(self.unnormalized(), "unorm")?;
        self.print_cache_flags(line)?;
        line.flag(self.r128(), "r128")?;
        line.flag(self.a16(), "a16")?;
        line.flag(self.tfe(), "tfe")?;
        line.flag(self.lwe(), "lwe")?;
        line.flag(self.d16(), "d16")
    }

    fn print_export(&self, line: &mut Line) -> fmt::Result {
        fields::export_target(line, self.export_target())?;
        self.src.iter().try_for_each(|&operand| line.or_off(operand))?;
        let mut flags = [(11, "done"), (10, "compr"), (12, "vm")].into_iter();
        flags.try_for_each(|(bit, name)| line.flag(bits(self.words[0], bit, 1) == 1, name))
    }
}

impl Display for Select {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.width {
            8 => write!(out, "BYTE_{}", self.offset / 8),
            16 => write!(out, "WORD_{}", self.offset / 16),
            _ => out.write_str("DWORD"),
        }
    }
}
