//! The registers that differ from stage to stage.

use hotshade_plugin_api::compile::{Refusal, register};

use super::{Launch, Layout, Registers, field, flag};

const MAX_THREADS: u64 = 1024;
const MAX_SHARED_BYTES: u32 = 64 << 10;

pub enum Kind {
    Compute(Compute),
    Vertex(Vertex),
    Pixel(Pixel),
}

pub struct Compute {
    pub group_size: [u32; 3],
    /// Which system SGPRs follow the user's, in this order.
    pub group_ids: [bool; 3],
    pub group_info: bool,
    /// How many of v0 to v2 hold the thread's position.
    pub local_ids: u16,
}

pub struct Vertex {
    pub is_ngg: bool,
    pub has_primitive_id: bool,
}

pub struct Pixel {
    /// SPI_PS_INPUT_ADDR: the inputs that have VGPRs. `SPI_PS_INPUT_ENA` only leaves some of those unwritten.
    pub inputs: u32,
    /// Whether a position is that of the pixel's corner.
    pub corner_position: bool,
    /// Whether the facing is 1 or 0, and not 1.0 or -1.0.
    pub integer_facing: bool,
    pub early_tests: bool,
}

impl Pixel {
    pub const CENTROIDS: u32 = 1 << 2 | 1 << 6;
    const POSITIONS: u32 = 3 << 8;
    const FACING: u32 = 1 << 12;
}

pub fn compute(registers: &mut Registers<'_>) -> Result<Launch, Refusal> {
    let group_size @ [x, y, z] =
        [register::COMPUTE_NUM_THREAD_X, register::COMPUTE_NUM_THREAD_Y, register::COMPUTE_NUM_THREAD_Z]
            .map(|id| registers.bits(id, 0xffff));
    if !(1..=MAX_THREADS).contains(&(u64::from(x) * u64::from(y) * u64::from(z))) {
        let names = "COMPUTE_NUM_THREAD_X, Y and Z";
        return Err(Refusal::malformed(format!("{names} give {x}x{y}x{z} threads, not 1 to {MAX_THREADS}")));
    }
    let second = registers.bits(register::COMPUTE_PGM_RSRC2, 0x3f << 7 | 0x1ff << 15);
    let shared_bytes = (second >> 15) * 512;
    if shared_bytes > MAX_SHARED_BYTES {
        let asks = format!("COMPUTE_PGM_RSRC2 asks for {shared_bytes} bytes of LDS, over {MAX_SHARED_BYTES}");
        return Err(Refusal::malformed(asks));
    }
    let kind = Kind::Compute(Compute {
        group_size,
        group_ids: [7, 8, 9].map(|at| flag(second, at)),
        group_info: flag(second, 10),
        local_ids: field(second, 11, 2).min(2) as u16 + 1,
    });
    let layout = Layout {
        resources: register::COMPUTE_PGM_RSRC1,
        saturates_halves: 26,
        shared_vgprs: (register::COMPUTE_PGM_RSRC3, 15),
        scratch_ring: register::COMPUTE_TMPRING_SIZE,
        user_data: register::COMPUTE_USER_DATA_0,
        first_user_sgpr: 0,
    };
    let wave64 = registers.bits(register::COMPUTE_DISPATCH_INITIATOR, 1 << 15) == 0;
    Ok(Launch { shared_bytes, ..Launch::of_kind(registers, kind, wave64, layout)? })
}

pub fn vertex(registers: &mut Registers<'_>) -> Result<Launch, Refusal> {
    // LS_EN and HS_EN, then ES_EN and VS_EN as a domain shader; GS_EN, and VS_EN as its copy shader; GS_FAST_LAUNCH.
    const OTHERS: [(u32, &str); 3] =
        [(7 | 1 << 3 | 1 << 6, "tessellation"), (3 << 19, "mesh"), (1 << 5 | 2 << 6, "geometry")];
    for (bits, name) in OTHERS {
        if registers.request.register(register::VGT_SHADER_STAGES_EN) & bits != 0 {
            return Err(Refusal::unsupported(format!(
                "{name} shaders are not supported, and VGT_SHADER_STAGES_EN asks for them"
            )));
        }
    }
    let is_ngg = registers.bits(register::VGT_SHADER_STAGES_EN, 1 << 13) != 0;
    let wave64 = registers.bits(register::VGT_SHADER_STAGES_EN, if is_ngg { 1 << 22 } else { 1 << 23 }) == 0;
    if !is_ngg && flag(registers.request.register(register::SPI_SHADER_PGM_RSRC2_VS), 12) {
        return Err(Refusal::unsupported("stream output is not supported, and SPI_SHADER_PGM_RSRC2_VS asks for it"));
    }
    let (resources, user_data, first_user_sgpr) = match is_ngg {
        true => (register::SPI_SHADER_PGM_RSRC1_GS, register::SPI_SHADER_USER_DATA_GS_0, 8),
        false => (register::SPI_SHADER_PGM_RSRC1_VS, register::SPI_SHADER_USER_DATA_VS_0, 0),
    };
    let kind = Kind::Vertex(Vertex { is_ngg, has_primitive_id: registers.bits(register::VGT_PRIMITIVEID_EN, 1) != 0 });
    let layout = Layout {
        resources,
        saturates_halves: 31,
        shared_vgprs: (resources + 4, 15 << 28),
        scratch_ring: register::SPI_TMPRING_SIZE,
        user_data,
        first_user_sgpr,
    };
    Launch::of_kind(registers, kind, wave64, layout)
}

pub fn pixel(registers: &mut Registers<'_>) -> Result<Launch, Refusal> {
    let inputs = registers.bits(register::SPI_PS_INPUT_ADDR, 0xffff);
    let mut control =
        |input: u32, at: u32| inputs & input != 0 && registers.bits(register::SPI_BARYC_CNTL, 1 << at) != 0;
    let kind = Kind::Pixel(Pixel {
        inputs,
        corner_position: control(Pixel::POSITIONS, 20),
        integer_facing: control(Pixel::FACING, 24),
        early_tests: registers.bits(register::DB_SHADER_CONTROL, 1 << 12) != 0,
    });
    let layout = Layout {
        resources: register::SPI_SHADER_PGM_RSRC1_PS,
        saturates_halves: 29,
        shared_vgprs: (register::SPI_SHADER_PGM_RSRC2_PS, 15 << 28),
        scratch_ring: register::SPI_TMPRING_SIZE,
        user_data: register::SPI_SHADER_USER_DATA_PS_0,
        first_user_sgpr: 0,
    };
    let wave64 = registers.bits(register::SPI_PS_IN_CONTROL, 1 << 15) == 0;
    Launch::of_kind(registers, kind, wave64, layout)
}
