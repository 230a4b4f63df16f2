//! What the hardware registers say about how a compute wave starts.

use hotshade_plugin_api::compile::{Refusal, Register, Request, Role, register};

/// The bits of each register that shape the IR. [`Launch::new`] sees no others.
const BITS_THAT_MATTER: [(u32, u32); 9] = [
    (register::SH_MEM_BASES, u32::MAX),
    (register::SH_MEM_CONFIG, 3 << 2),
    (register::COMPUTE_DISPATCH_INITIATOR, 1 << 15),
    (register::COMPUTE_NUM_THREAD_X, 0xffff),
    (register::COMPUTE_NUM_THREAD_Y, 0xffff),
    (register::COMPUTE_NUM_THREAD_Z, 0xffff),
    (register::COMPUTE_PGM_RSRC1, 0x3f | 0xff << 12 | 1 << 21 | 1 << 23 | 1 << 26),
    (register::COMPUTE_PGM_RSRC2, 0x3f | 0x3f << 7 | 0x1ff << 15),
    (register::COMPUTE_TMPRING_SIZE, 0x1fff << 12),
];

const MAX_THREADS: u64 = 1024;
const MAX_SHARED_BYTES: u32 = 64 << 10;
const MAX_USER_SGPRS: u32 = 16;

pub fn registers_that_matter(request: &Request<'_>) -> Vec<Register> {
    BITS_THAT_MATTER.iter().map(|&(id, _)| Register { id, value: read(request, id) }).collect()
}

fn read(request: &Request<'_>, id: u32) -> u32 {
    // The scratch ring is shared by all shaders, and grows as a title runs.
    if id == register::COMPUTE_TMPRING_SIZE && request.register(register::COMPUTE_PGM_RSRC2) & 1 == 0 {
        return 0;
    }
    BITS_THAT_MATTER.iter().find(|(known, _)| *known == id).map_or(0, |(_, bits)| request.register(id) & bits)
}

/// The wave's MODE register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// The fields that have an effect here: rounding, denormals, DX10_CLAMP, IEEE and FP16_OVFL.
    pub const KNOWN_BITS: u32 = 0x3ff | 1 << 23;

    /// 0 is to nearest, 1 up, 2 down and 3 towards zero. 16-bit and 64-bit floats share their fields.
    pub fn rounding(self, single: bool) -> u32 {
        self.0 >> if single { 0 } else { 2 } & 3
    }

    pub fn flushes_inputs(self, single: bool) -> bool {
        self.0 >> if single { 4 } else { 6 } & 1 == 0
    }

    pub fn flushes_results(self, single: bool) -> bool {
        self.0 >> if single { 5 } else { 7 } & 1 == 0
    }

    pub fn clamps_nan(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    pub fn ieee(self) -> bool {
        self.0 >> 9 & 1 == 1
    }

    /// Whether a 16-bit result that overflows becomes the largest finite number.
    pub fn saturates_halves(self) -> bool {
        self.0 >> 23 & 1 == 1
    }
}

/// How a compute wave starts.
pub struct Launch {
    pub wave64: bool,
    pub group_size: [u32; 3],
    pub mode: Mode,
    pub vgprs: u16,
    pub user_sgprs: u16,
    /// Which system SGPRs follow the user's, in this order.
    pub group_ids: [bool; 3],
    pub group_info: bool,
    pub scratch_offset: bool,
    /// How many of v0 to v2 hold the thread's position.
    pub local_ids: u16,
    pub shared_bytes: u32,
    /// Each lane's scratch memory.
    pub private_bytes: u32,
    /// SH_MEM_BASES: the top 16 bits of the flat addresses of scratch memory and, above them, of LDS.
    pub apertures: u32,
    pub unaligned: bool,
}

impl Launch {
    pub fn new(request: &Request<'_>) -> Result<Self, Refusal> {
        let (entry, callees) = request.programs().split_first().ok_or(Refusal::malformed("there is no program"))?;
        if entry.role() != Role::COMPUTE {
            return Err(Refusal::unsupported(format!("{} shaders are not supported", entry.role())));
        }
        if let Some(other) = callees.iter().find(|program| program.role() != Role::CALLEE) {
            return Err(Refusal::malformed(format!("a compute shader cannot be linked to a {} shader", other.role())));
        }
        let read = |id| read(request, id);
        let (first, second) = (read(register::COMPUTE_PGM_RSRC1), read(register::COMPUTE_PGM_RSRC2));
        let bit = |word: u32, at: u32| word >> at & 1;
        let wave64 = read(register::COMPUTE_DISPATCH_INITIATOR) == 0;
        let launch = Self {
            wave64,
            group_size: [
                register::COMPUTE_NUM_THREAD_X,
                register::COMPUTE_NUM_THREAD_Y,
                register::COMPUTE_NUM_THREAD_Z,
            ]
            .map(read),
            mode: Mode(first >> 12 & 0xff | bit(first, 21) << 8 | bit(first, 23) << 9 | bit(first, 26) << 23),
            vgprs: (((first & 0x3f) + 1) * if wave64 { 4 } else { 8 }).min(256) as u16,
            user_sgprs: (second >> 1 & 31) as u16,
            group_ids: [7, 8, 9].map(|at| bit(second, at) == 1),
            group_info: bit(second, 10) == 1,
            scratch_offset: bit(second, 0) == 1,
            local_ids: (second >> 11 & 3).min(2) as u16 + 1,
            shared_bytes: (second >> 15) * 512,
            private_bytes: (read(register::COMPUTE_TMPRING_SIZE) >> 12) * if wave64 { 16 } else { 32 },
            apertures: read(register::SH_MEM_BASES),
            unaligned: read(register::SH_MEM_CONFIG) == 3 << 2,
        };
        launch.check().map_err(Refusal::malformed)?;
        Ok(launch)
    }

    fn check(&self) -> Result<(), String> {
        let [x, y, z] = self.group_size;
        if !(1..=MAX_THREADS).contains(&(u64::from(x) * u64::from(y) * u64::from(z))) {
            return Err(format!("COMPUTE_NUM_THREAD_X, Y and Z give {x}x{y}x{z} threads, not 1 to {MAX_THREADS}"));
        }
        if self.shared_bytes > MAX_SHARED_BYTES {
            return Err(format!(
                "COMPUTE_PGM_RSRC2 asks for {} bytes of LDS, over {MAX_SHARED_BYTES}",
                self.shared_bytes
            ));
        }
        if u32::from(self.user_sgprs) > MAX_USER_SGPRS {
            return Err(format!("COMPUTE_PGM_RSRC2 asks for {} user SGPRs, over {MAX_USER_SGPRS}", self.user_sgprs));
        }
        Ok(())
    }

    pub fn wave_size(&self) -> u32 {
        if self.wave64 { 64 } else { 32 }
    }

    pub fn threads(&self) -> u32 {
        self.group_size.iter().product()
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
