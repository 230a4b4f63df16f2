//! What the hardware registers say about how a wave starts, and about what its inputs and exports mean.

mod interface;
mod mode;
mod stages;

use hotshade_plugin_api::compile::{Refusal, Register, Request, Role, register};

use crate::isa::code;
pub use interface::{Interface, Parameter, Uses};
pub use mode::Mode;
pub use stages::{Compute, Kind, Pixel, Vertex};

/// The request's registers. They are read only through this, so it knows exactly which bits shape the IR.
pub struct Registers<'a> {
    request: &'a Request<'a>,
    pub read: Vec<Register>,
}

impl<'a> Registers<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        Self { request, read: Vec::with_capacity(16) }
    }

    /// Some bits of a register, where they lie.
    fn bits(&mut self, id: u32, bits: u32) -> u32 {
        let value = self.request.register(id) & bits;
        match self.read.iter_mut().find(|register| register.id == id) {
            Some(register) => register.value |= value,
            None => self.read.push(Register { id, value }),
        }
        value
    }
}

fn field(word: u32, first: u32, width: u32) -> u32 {
    word >> first & ((1 << width) - 1)
}

fn flag(word: u32, at: u32) -> bool {
    field(word, at, 1) == 1
}

/// The SGPRs that hold user data.
#[derive(Clone, Copy)]
pub struct UserData {
    pub first_sgpr: u16,
    pub count: u16,
    /// The register that gives the first of them.
    pub first_register: u32,
}

/// How a wave starts.
pub struct Launch {
    pub kind: Kind,
    pub wave64: bool,
    pub mode: Mode,
    /// How many VGPRs each lane has to itself.
    pub vgprs: u16,
    /// The operand number from which VGPRs are shared by the halves of a wave, or that past the last VGPR.
    pub first_shared_vgpr: u16,
    pub user_data: UserData,
    /// Whether a system SGPR holds the wave's offset in the scratch ring.
    pub scratch_offset: bool,
    pub shared_bytes: u32,
    /// Each lane's scratch memory.
    pub private_bytes: u32,
    /// SH_MEM_BASES: the top 16 bits of the flat addresses of scratch memory and, above them, of LDS.
    pub apertures: u32,
    pub unaligned: bool,
}

/// Where a stage keeps the fields that every stage has.
struct Layout {
    /// PGM_RSRC1, which PGM_RSRC2 follows.
    resources: u32,
    /// The position of FP16_OVFL in PGM_RSRC1.
    saturates_halves: u32,
    /// The register that has SHARED_VGPR_CNT, and that field's bits.
    shared_vgprs: (u32, u32),
    scratch_ring: u32,
    user_data: u32,
    first_user_sgpr: u16,
}

impl Launch {
    pub fn new(registers: &mut Registers<'_>) -> Result<Self, Refusal> {
        let programs = registers.request.programs();
        let (entry, callees) = programs.split_first().ok_or_else(|| Refusal::malformed("there is no program"))?;
        if let Some(other) = callees.iter().find(|program| program.role() != Role::CALLEE) {
            let (first, second) = (entry.role(), other.role());
            return Err(Refusal::malformed(format!("a {first} shader cannot be compiled with a {second} shader")));
        }
        match entry.role() {
            Role::COMPUTE => stages::compute(registers),
            Role::VERTEX => stages::vertex(registers),
            Role::PIXEL => stages::pixel(registers),
            Role::HULL | Role::DOMAIN => Err(Refusal::unsupported("tessellation shaders are not supported")),
            other => Err(Refusal::unsupported(format!("{other} shaders are not supported"))),
        }
    }

    fn of_kind(registers: &mut Registers<'_>, kind: Kind, wave64: bool, layout: Layout) -> Result<Self, Refusal> {
        let is_compute = matches!(kind, Kind::Compute(_));
        let first =
            registers.bits(layout.resources, 0x3f | 0xff << 12 | 1 << 21 | 1 << 23 | 1 << layout.saturates_halves);
        let second = registers.bits(layout.resources + 4, 0x3f | u32::from(!is_compute) << 27);
        let (count, most) = (field(second, 1, 5) | field(second, 27, 1) << 5, if is_compute { 16 } else { 32 });
        if count > most {
            return Err(Refusal::malformed(format!("PGM_RSRC2 asks for {count} user SGPRs, over {most}")));
        }
        // The scratch ring is shared by all shaders, and grows as a title runs.
        let ring = if flag(second, 0) { registers.bits(layout.scratch_ring, 0x1fff << 12) >> 12 } else { 0 };
        let [clamps_nan, ieee, saturates] = [21, 23, layout.saturates_halves].map(|at| field(first, at, 1));
        let vgprs = ((field(first, 0, 6) + 1) * if wave64 { 4 } else { 8 }).min(256) as u16;
        let shares_vgprs = wave64 && registers.bits(layout.shared_vgprs.0, layout.shared_vgprs.1) != 0;
        Ok(Self {
            kind,
            wave64,
            mode: Mode(field(first, 12, 8) | clamps_nan << 8 | ieee << 9 | saturates << 23),
            vgprs,
            first_shared_vgpr: code::VGPR + if shares_vgprs { vgprs } else { 256 },
            user_data: UserData {
                first_sgpr: layout.first_user_sgpr,
                count: count as u16,
                first_register: layout.user_data,
            },
            scratch_offset: flag(second, 0),
            shared_bytes: 0,
            private_bytes: ring * if wave64 { 16 } else { 32 },
            apertures: registers.bits(register::SH_MEM_BASES, u32::MAX),
            unaligned: registers.bits(register::SH_MEM_CONFIG, 3 << 2) == 3 << 2,
        })
    }

    pub fn wave_size(&self) -> u32 {
        if self.wave64 { 64 } else { 32 }
    }

    pub fn is_compute(&self) -> bool {
        matches!(self.kind, Kind::Compute(_))
    }

    pub fn is_pixel(&self) -> bool {
        matches!(self.kind, Kind::Pixel(_))
    }

    pub fn is_ngg(&self) -> bool {
        matches!(self.kind, Kind::Vertex(Vertex { is_ngg: true, .. }))
    }

    /// The high word of the flat addresses that reach LDS.
    pub fn shared_aperture(&self) -> u32 {
        self.apertures & 0xffff_0000
    }

    /// The high word of the flat addresses that reach scratch memory.
    pub fn private_aperture(&self) -> u32 {
        self.apertures << 16
    }
}
