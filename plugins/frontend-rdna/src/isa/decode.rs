//! Turns words into instructions, with every operand named the same way whatever the encoding.
//!
//! Like the hardware, the decoder ignores fields that an opcode does not use.

use super::shape::{Immediate, Third};
use super::{Encoding, Operand, ROWS, Row, Type, code};

/// Why words are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{0:#010x} is not a gfx10 instruction")]
    Unknown(u32),
    #[error("the code ends inside an instruction")]
    CutShort,
}

/// Which of a row's encodings an instruction uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The row's own, unless that is VOP3.
    Plain,
    Vop3,
    Sdwa,
    Dpp,
    Dpp8,
}

/// A decoded instruction.
///
/// ALU operands stand in the order of the row. Memory instructions use fixed places: see [`Instruction::ADDRESS`].
#[derive(Clone, Copy)]
pub struct Instruction {
    pub row: &'static Row,
    pub form: Form,
    /// Length in words.
    pub len: u8,
    pub words: [u32; 5],
    /// The value of every operand numbered [`code::LITERAL`].
    pub literal: u32,
    pub dst: [Operand; 3],
    pub src: [Operand; 4],
}

pub(super) const fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

const fn field(word: u32, low: u32, count: u32) -> u16 {
    bits(word, low, count) as u16
}

const fn vgpr(word: u32, low: u32) -> u16 {
    code::VGPR + field(word, low, 8)
}

/// The row, form and length in words of the instruction that `words` starts with.
#[inline(always)]
pub fn identify(words: &[u32]) -> Result<(&'static Row, Form, usize), DecodeError> {
    use Encoding::*;
    let &first = words.first().ok_or(DecodeError::CutShort)?;
    let second = || words.get(1).copied().ok_or(DecodeError::CutShort);
    let find = |encoding, opcode| Row::find(encoding, opcode).ok_or(DecodeError::Unknown(first));
    let plain = |encoding, opcode, len| Ok((find(encoding, opcode)?, Form::Plain, len));
    let scalar = |encoding, opcode| {
        let row = find(encoding, opcode)?;
        let literals = u8::from(first as u8 == 0xff) | u8::from((first >> 8) as u8 == 0xff) << 1;
        Ok((row, Form::Plain, 1 + usize::from(literals & row.shape.literal_fields != 0)))
    };
    let long = |encoding, opcode, form| {
        let (row, second) = (find(encoding, opcode)?, second()?);
        let is_literal = |at: u32| row.shape.literal_fields >> at & 1 == 1 && field(second, 9 * at, 9) == code::LITERAL;
        Ok((row, form, 2 + usize::from(is_literal(0) || is_literal(1) || is_literal(2))))
    };
    let (row, form, len) = match first >> 26 {
        0x00..=0x1f => {
            let row = match first >> 25 {
                0x3e => find(Vopc, bits(first, 17, 8)),
                0x3f => find(Vop1, bits(first, 9, 8)),
                opcode => find(Vop2, opcode),
            }?;
            match field(first, 0, 9) {
                ..code::DPP8 | code::VGPR.. => Ok((row, Form::Plain, 1 + usize::from(row.shape.has_constant))),
                source => extended(row, source).ok_or(DecodeError::Unknown(first)),
            }
        }
        0x20..=0x2b => scalar(Sop2, bits(first, 23, 7)),
        0x2c..=0x2f => match bits(first, 23, 5) {
            0x1d => scalar(Sop1, bits(first, 8, 8)),
            0x1e => scalar(Sopc, bits(first, 16, 7)),
            0x1f => plain(Sopp, bits(first, 16, 7), 1),
            opcode => find(Sopk, opcode).map(|row| (row, Form::Plain, 1 + usize::from(row.shape.has_constant))),
        },
        0x32 => plain(Vintrp, bits(first, 16, 2), 1),
        0x33 => long(Vop3p, bits(first, 16, 7), Form::Plain),
        0x35 => long(Vop3, bits(first, 16, 10), Form::Vop3),
        0x36 => plain(Ds, bits(first, 18, 8), 2),
        0x37 => match bits(first, 14, 2) {
            3 => Err(DecodeError::Unknown(first)),
            segment => plain([Flat, Scratch, Global][segment as usize], bits(first, 18, 7), 2),
        },
        0x38 => plain(Mubuf, bits(first, 18, 8), 2),
        0x3a => plain(Mtbuf, bits(first, 16, 3) | bits(second()?, 21, 1) << 3, 2),
        0x3c => plain(Mimg, bits(first, 18, 7) | (first & 1) << 7, 2 + bits(first, 1, 2) as usize),
        0x3d => plain(Smem, bits(first, 18, 8), 2),
        0x3e => plain(Exp, 0, 2),
        _ => Err(DecodeError::Unknown(first)),
    }?;
    if len > words.len() { Err(DecodeError::CutShort) } else { Ok((row, form, len)) }
}

/// Whether a word is a whole VOP2 instruction. [`identify`] would say so too, in more time.
#[inline(always)]
pub fn is_short_vector(word: u32) -> bool {
    const OPCODES: u64 = {
        let (mut opcodes, mut at) = (0, 0);
        while at < ROWS.len() {
            if matches!(ROWS[at].encoding, Encoding::Vop2) && !ROWS[at].shape.has_constant {
                opcodes |= 1 << ROWS[at].opcode;
            }
            at += 1;
        }
        opcodes
    };
    OPCODES.unbounded_shr(word >> 25) & 1 == 1 && !(code::DPP8..code::VGPR).contains(&field(word, 0, 9))
}

/// The form and length of a short vector instruction whose first source may ask for a second word.
#[inline]
fn extended(row: &'static Row, source: u16) -> Option<(&'static Row, Form, usize)> {
    let form = match source {
        code::SDWA => Form::Sdwa,
        code::DPP => Form::Dpp,
        code::DPP8 | code::DPP8_FETCH_INACTIVE => Form::Dpp8,
        _ => {
            let has_literal = row.shape.has_constant || source == code::LITERAL && row.shape.literal_fields != 0;
            return Some((row, Form::Plain, 1 + usize::from(has_literal)));
        }
    };
    (!row.shape.has_constant).then_some((row, form, 2))
}

/// What is needed of the commonest kind of instruction: one that writes a VGPR from 32-bit operands, with no SDWA,
/// DPP or output modifier. It is much quicker to decode than an [`Instruction`].
pub struct PlainVector {
    pub destination: u16,
    /// Operand numbers, in the order of the row.
    pub sources: [u16; 3],
    /// A bit for each source.
    pub absolute: u8,
    pub negate: u8,
    pub clamp: bool,
}

impl PlainVector {
    /// Decodes what [`identify`] has found `words` to be, if it is of this kind.
    #[inline(always)]
    pub fn new(row: &Row, form: Form, words: &[u32]) -> Option<Self> {
        let third = row.shape.plain_vector?;
        match (form, words) {
            (Form::Plain, &[first, ..]) => {
                let (destination, a, b) = (vgpr(first, 17), field(first, 0, 9), vgpr(first, 9));
                let sources = match third {
                    Third::Field | Third::Destination => [a, b, destination],
                    Third::Literal => [a, b, code::LITERAL],
                    Third::AfterLiteral => [a, code::LITERAL, b],
                };
                Some(Self { destination, sources, absolute: 0, negate: 0, clamp: false })
            }
            (Form::Vop3, &[first, second, ..]) if bits(second, 27, 2) == 0 => {
                let destination = vgpr(first, 0);
                let c = if third == Third::Destination { destination } else { field(second, 18, 9) };
                let (sources, floats) = ([field(second, 0, 9), field(second, 9, 9), c], row.shape.floats);
                let (absolute, negate) = ((first >> 8) as u8 & floats, (second >> 29) as u8 & floats);
                Some(Self { destination, sources, absolute, negate, clamp: bits(first, 15, 1) == 1 })
            }
            _ => None,
        }
    }
}

impl Instruction {
    /// Places in `src` of a memory instruction's per-lane address, its data, its descriptor or scalar base (for
    /// LDS, the second data), and its scalar offset (for images, the sampler).
    pub const ADDRESS: usize = 0;
    pub const DATA: usize = 1;
    pub const BASE: usize = 2;
    pub const SCALAR_OFFSET: usize = 3;

    /// Decodes the instruction that `words` starts with.
    #[inline(always)]
    pub fn decode(words: &[u32], wave64: bool) -> Result<Instruction, DecodeError> {
        identify(words).map(|(row, form, len)| Self::new(row, form, &words[..len], wave64))
    }

    /// The instruction that [`identify`] has found `words` to be.
    #[inline(always)]
    pub fn new(row: &'static Row, form: Form, words: &[u32], wave64: bool) -> Instruction {
        use Encoding::*;
        let len = words.len();
        let (first, second) = (words[0], words.get(1).copied().unwrap_or(0));
        let (dst, src) = row.shape.operands[usize::from(wave64)];
        let (words, all, literal) = ([first, second, 0, 0, 0], words, words[len - 1]);
        let mut inst = Instruction { row, form, len: len as u8, words, literal, dst, src };
        match row.encoding {
            Smem | Ds | Flat | Scratch | Global | Mubuf | Mtbuf => inst.name_memory_operands(),
            Mimg => inst.name_image_operands(all),
            Exp => inst.name_export_operands(),
            _ => inst.name_alu_operands(),
        }
        inst
    }

    /// The fields of an ALU instruction: its destination, its mask destination and its three sources.
    #[inline(always)]
    fn alu_fields(&self) -> (u16, u16, [u16; 3]) {
        let [first, second, ..] = self.words;
        let long_sources = || [field(second, 0, 9), field(second, 9, 9), field(second, 18, 9)];
        let compares = self.row.encoding == Encoding::Vopc;
        let short = |source0, source1, mask| (vgpr(first, 17), mask, [source0, source1, code::VCC]);
        match (self.form, self.row.encoding) {
            (Form::Plain, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc) => {
                short(field(first, 0, 9), vgpr(first, 9), code::VCC)
            }
            (Form::Vop3, _) if compares => (0, field(first, 0, 8), long_sources()),
            (Form::Vop3, _) | (_, Encoding::Vop3p) => (vgpr(first, 0), field(first, 8, 7), long_sources()),
            (Form::Sdwa, _) => short(
                vgpr(second, 0) - code::VGPR * field(second, 23, 1),
                vgpr(first, 9) - code::VGPR * field(second, 31, 1),
                if compares && bits(second, 15, 1) == 1 { field(second, 8, 7) } else { code::VCC },
            ),
            (Form::Dpp | Form::Dpp8, _) => short(vgpr(second, 0), vgpr(first, 9), code::VCC),
            (_, Encoding::Vintrp) => {
                (vgpr(first, 18), 0, [field(first, 10, 6) | field(first, 8, 2) << 6, vgpr(first, 0), 0])
            }
            (_, Encoding::Sopk) => (field(first, 16, 7), 0, [field(first, 16, 7); 3]),
            _ => (field(first, 16, 7), 0, [field(first, 0, 8), field(first, 8, 8), 0]),
        }
    }

    #[inline(always)]
    fn name_alu_operands(&mut self) {
        let (shape, (destination, mask, [a, b, c])) = (&self.row.shape, self.alu_fields());
        let fields = [destination, mask, a, b, c, 0, 0, 0];
        let add =
            |operand: &mut Operand, field: u8| operand.code = operand.code.wrapping_add(fields[field as usize % 8]);
        (0..2).for_each(|at| add(&mut self.dst[at], shape.fields.0[at]));
        (0..3).for_each(|at| add(&mut self.src[at], shape.fields.1[at]));
        match shape.immediate {
            Immediate::None => {}
            Immediate::Signed => self.literal = self.words[0] as i16 as u32,
            Immediate::Unsigned => self.literal = self.words[0] & 0xffff,
        }
    }

    /// The attribute field (index, channel and half) and the parameter field of an interpolation.
    pub fn attribute(&self) -> (u16, u16) {
        let (_, _, [attribute, parameter, _]) = self.alu_fields();
        (attribute, parameter & 0xff)
    }

    fn name_memory_operands(&mut self) {
        self.dst = [Operand::NONE; 3];
        let [first, second, ..] = self.words;
        let typed = |code, ty: Option<&Type>| match ty {
            None | Some(Type::No | Type::Probe) => Operand::NONE,
            Some(&ty) => Operand { code, ty, count: ty.registers(false) },
        };
        let address = |count: u32| Operand { code: vgpr(second, 0), ty: Type::B32, count: count as u8 };
        let Row { reads, writes, encoding, .. } = *self.row;
        let data = vgpr(second, 8);
        let destination;
        (destination, self.src) = match encoding {
            Encoding::Ds => {
                let [address, data0, data1] = [0, 1, 2].map(|at| typed(vgpr(second, 8 * at as u32), reads.get(at)));
                (vgpr(second, 24), [address, data0, data1, typed(code::M0, reads.get(3))])
            }
            Encoding::Smem => {
                let data = field(first, 6, 7);
                let offset = typed(field(second, 25, 7), reads.first().and(Some(&Type::B32)));
                (data, [Operand::NONE, typed(data, reads.get(1)), typed(field(first, 0, 6) * 2, reads.first()), offset])
            }
            Encoding::Mubuf | Encoding::Mtbuf if reads.is_empty() => return,
            Encoding::Mubuf | Encoding::Mtbuf => {
                let address = address(bits(first, 12, 2).count_ones());
                let descriptor = typed(field(second, 16, 5) * 4, Some(&Type::B128));
                (data, [address, typed(data, reads.get(1)), descriptor, typed(field(second, 24, 8), Some(&Type::B32))])
            }
            _ => {
                let base = field(second, 16, 7);
                let (base_type, address_registers) = match (encoding, base) {
                    // gfx10.3 takes EXEC_HI to mean that a scratch access has only its offset.
                    (Encoding::Scratch, 0x7f) => (Type::No, 0),
                    (Encoding::Scratch, code::NULL) => (Type::No, 1),
                    (Encoding::Scratch, _) => (Type::B32, 0),
                    (Encoding::Flat, _) | (_, code::NULL) => (Type::No, 2),
                    _ => (Type::B64, 1),
                };
                let address = address(if reads[0] == Type::No { 0 } else { address_registers });
                (vgpr(second, 24), [address, typed(data, reads.get(1)), typed(base, Some(&base_type)), Operand::NONE])
            }
        };
        let is_atomic = encoding != Encoding::Ds && self.src[Self::DATA].is_some();
        if !self.loads_to_lds() && (!is_atomic || self.glc()) {
            self.dst[0] = typed(destination, writes.first());
            self.dst[0].count += u8::from(self.tfe() && !is_atomic && self.dst[0].is_some());
        }
    }

    fn name_image_operands(&mut self, words: &[u32]) {
        self.words[..words.len()].copy_from_slice(words);
        (self.dst, self.src) = ([Operand::NONE; 3], [Operand::NONE; 4]);
        let [first, second, ..] = self.words;
        let Row { reads, writes, .. } = *self.row;
        let run = |code, count: u32| Operand { code, ty: Type::B32, count: count as u8 };
        let traces_ray = matches!(reads, [Type::Ray | Type::Ray64]);
        let channels = if writes == [Type::B128] { 4 } else { self.channel_mask().count_ones().max(1) };
        let registers = if self.d16() { channels.div_ceil(2) } else { channels };
        let data = run(vgpr(second, 8), registers + bits(first, 16, 1));
        self.src[Self::ADDRESS] = run(vgpr(second, 0), self.image_address_registers());
        self.src[Self::BASE] = run(field(second, 16, 5) * 4, if traces_ray { 4 } else { 8 });
        if reads.contains(&Type::Sampler) {
            self.src[Self::SCALAR_OFFSET] = run(field(second, 21, 5) * 4, 4);
        }
        if reads.contains(&Type::Texel) {
            self.src[Self::DATA] = data;
        }
        if !writes.is_empty() && (!self.src[Self::DATA].is_some() || self.glc()) {
            self.dst[0] = data;
        }
    }

    fn image_address_registers(&self) -> u32 {
        let (coordinates, gradients): (u32, u32) =
            [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)][self.dimension() as usize];
        let (mut whole, mut packable) = (0, 0);
        for part in self.row.reads {
            match part {
                Type::Offset | Type::Bias | Type::Compare => whole += 1,
                Type::Gradients => whole += 2 * gradients,
                Type::Gradients16 => whole += 2 * gradients.div_ceil(2),
                Type::Coords => packable += coordinates,
                Type::Lod | Type::MinLod => packable += 1,
                Type::Ray => (whole, packable) = (5, 6),
                Type::Ray64 => (whole, packable) = (6, 6),
                _ => {}
            }
        }
        whole + if self.a16() { packable.div_ceil(2) } else { packable }
    }

    /// The VGPR of an image address's word `index`, which the NSA form names one by one.
    pub fn image_address(&self, index: u8) -> u16 {
        if self.len == 2 || index == 0 {
            return self.src[Self::ADDRESS].code + u16::from(index);
        }
        let byte = usize::from(index - 1);
        vgpr(self.words[2 + byte / 4], 8 * (byte % 4) as u32)
    }

    fn name_export_operands(&mut self) {
        let [first, second, ..] = self.words;
        for (channel, operand) in (0..).zip(&mut self.src) {
            if bits(first, channel, 1) == 1 {
                let place = if bits(first, 10, 1) == 1 { channel / 2 } else { channel };
                *operand = Operand { code: vgpr(second, 8 * place), ty: Type::B32, count: 1 };
            }
        }
    }
}
