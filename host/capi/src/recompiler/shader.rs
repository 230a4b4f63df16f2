//! Registering the title's shaders.

use std::ffi::c_void;

use hotshade::runtime::{Code, Registration, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{Register, Role};

use super::guest::{self, hotshade_read_fn};
use super::target::{TARGETS, hotshade_target};
use crate::boundary::handles::{Ref, Shared, Tag};
use crate::boundary::pointers::{self, Out, Versioned};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::runtime::{RUNTIMES, hotshade_runtime, require_owner};

static SHADERS: Shared<Registered> = Shared::new(Tag::Shader);

pub struct Registered {
    owner: hotshade_runtime,
    pub shader: Shader,
}

/// Programs that are compiled together, with our copy of their code.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_shader {
    /// Zero is null.
    pub id: u64,
}

/// A compute shader.
pub const HOTSHADE_ROLE_COMPUTE: u32 = 0;
/// A hardware vertex shader or an NGG primitive shader, as the registers say.
pub const HOTSHADE_ROLE_VERTEX: u32 = 1;
/// A pixel shader.
pub const HOTSHADE_ROLE_PIXEL: u32 = 2;
/// A geometry shader. The built-in frontend does not support it.
pub const HOTSHADE_ROLE_GEOMETRY: u32 = 4;
/// A tessellation control shader. The built-in frontend does not support it.
pub const HOTSHADE_ROLE_HULL: u32 = 5;
/// A tessellation evaluation shader. The built-in frontend does not support it.
pub const HOTSHADE_ROLE_DOMAIN: u32 = 6;
/// A task shader. The built-in frontend does not support it.
pub const HOTSHADE_ROLE_TASK: u32 = 7;
/// A mesh shader. The built-in frontend does not support it.
pub const HOTSHADE_ROLE_MESH: u32 = 8;

const _: () = {
    assert!(HOTSHADE_ROLE_TASK == Role::TASK.0 && HOTSHADE_ROLE_MESH == Role::MESH.0);
    assert!(HOTSHADE_ROLE_COMPUTE == Role::COMPUTE.0 && HOTSHADE_ROLE_VERTEX == Role::VERTEX.0);
    assert!(HOTSHADE_ROLE_PIXEL == Role::PIXEL.0 && HOTSHADE_ROLE_GEOMETRY == Role::GEOMETRY.0);
    assert!(HOTSHADE_ROLE_HULL == Role::HULL.0 && HOTSHADE_ROLE_DOMAIN == Role::DOMAIN.0);
};

/// Where a program lies in guest memory.
#[repr(C)]
pub struct hotshade_program {
    /// The size of this struct.
    pub size: usize,
    /// Its entry point, a multiple of 4.
    pub address: u64,
    /// A bound on the code that can run, up to 16 MiB. With zero, the end is found by following the code.
    pub code_bytes: u32,
    /// One of `HOTSHADE_ROLE_*`, or from 0x10000 up any number that your frontend knows.
    pub role: u32,
}

/// A hardware register.
#[repr(C)]
pub struct hotshade_register {
    /// Its gfx10 byte address, such as 0xB84C for `COMPUTE_PGM_RSRC2`.
    pub id: u32,
    /// Its value.
    pub value: u32,
}

/// The shader is built on a worker, in order of registration, unless the `prepare` policy puts it off.
pub const HOTSHADE_SCHEDULE_BACKGROUND: u32 = 0;
/// It is built before the call returns, unless that policy puts it off.
pub const HOTSHADE_SCHEDULE_NOW: u32 = 1;
/// It is built after `hotshade_shader_hurry`, or at its first draw.
pub const HOTSHADE_SCHEDULE_DEFERRED: u32 = 2;

/// Describes a shader.
#[repr(C)]
pub struct hotshade_shader_config {
    /// The size of this struct.
    pub size: usize,
    /// One for each stage. The built-in frontend takes one stage in a shader, and `hotshade_resolve` links two.
    pub programs: *const hotshade_program,
    /// How many there are, up to 64.
    pub program_count: usize,
    /// In place of `programs`, a shader whose copy of the code is taken: for final state that arrives late, or for
    /// another device. That shader stays as it is.
    pub code_of: hotshade_shader,
    /// A missing register is zero, and bits that do not matter are in no key. Give the user data registers too if the
    /// code may call through a pointer in them.
    pub registers: *const hotshade_register,
    /// How many there are.
    pub register_count: usize,
    /// What to compile for.
    pub target: hotshade_target,
    /// Reads the code of `programs`, and whatever that calls.
    pub read: hotshade_read_fn,
    /// Passed to it.
    pub user: *mut c_void,
    /// One of `HOTSHADE_SCHEDULE_*`.
    pub schedule: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_program {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_shader_config {}

impl hotshade_shader {
    pub fn of(self, runtime: hotshade_runtime) -> Outcome<Ref<Registered>> {
        let registered = SHADERS.get(self.id)?;
        require_owner(registered.owner, runtime, "the shader is another runtime's").map(|()| registered)
    }
}

/// # Safety
/// The pointers of `config` are as the header says.
unsafe fn register(owner: hotshade_runtime, runtime: &Runtime, config: &hotshade_shader_config) -> Outcome<Shader> {
    require_zero(config.reserved)?;
    let schedule = match config.schedule {
        HOTSHADE_SCHEDULE_BACKGROUND => Schedule::Background,
        HOTSHADE_SCHEDULE_NOW => Schedule::Now,
        HOTSHADE_SCHEDULE_DEFERRED => Schedule::Deferred,
        other => return Err(Failure::invalid(format!("this version has no schedule {other}"))),
    };
    let target = &*TARGETS.get(config.target.id)?;
    // SAFETY: the caller's promise.
    let registers = unsafe { pointers::slice(config.registers, config.register_count, "registers") }?;
    let registers = &registers.iter().map(|it| Register { id: it.id, value: it.value }).collect::<Vec<_>>();
    if config.code_of.id != 0 {
        require(config.program_count == 0, HOTSHADE_INVALID, "a shader has programs or code_of, and not both")?;
        return Ok(runtime.register_again(&config.code_of.of(owner)?.shader, registers, target, schedule)?);
    }
    require(config.read.is_some(), HOTSHADE_INVALID, "read is null")?;
    require(config.program_count <= 64, HOTSHADE_INVALID, "a shader has at most 64 programs")?;
    let code = |index| {
        // SAFETY: the caller's promise.
        let program = unsafe { pointers::sized_at(config.programs, index, "programs") }?;
        let size = (program.code_bytes != 0).then_some(program.code_bytes.into());
        Ok(Code { role: Role(program.role), address: program.address, size })
    };
    let programs = &(0..config.program_count).map(code).collect::<Outcome<Vec<_>>>()?;
    // SAFETY: the caller's promise.
    let mut memory = unsafe { guest::memory(config.read, config.user) };
    Ok(runtime.register(&Registration { programs, registers, target }, schedule, &mut memory)?)
}

/// Copies a shader's code, so that the guest may replace it once this returns, and builds it as its schedule says. A
/// refusal that only a build can find comes from `hotshade_resolve` if the build is put off.
///
/// Thread: any. The shader is yours to release, and nothing is kept of `config`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_shader_create(
    runtime: hotshade_runtime,
    config: *const hotshade_shader_config,
    shader: *mut hotshade_shader,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_shader_create", error, || {
            let (out, config) = (Out::plain(shader, "shader")?, pointers::sized(config, "config")?);
            let shader = register(runtime, &RUNTIMES.get(runtime.id)?.runtime, &config)?;
            SHADERS.insert(Registered { owner: runtime, shader }).map(|id| out.write(hotshade_shader { id }))
        })
    }
}

/// Starts to build a deferred or queued shader ahead of all background work. It does not wait.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_shader_hurry(shader: hotshade_shader) -> hotshade_status {
    call("hotshade_shader_hurry", || {
        let registered = SHADERS.get(shader.id)?;
        RUNTIMES.get(registered.owner.id).map(|host| host.runtime.hurry(&registered.shader))
    })
}

/// Lets go of a shader. What was resolved from it stays valid, and what was built stays in the cache.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_shader_release(shader: hotshade_shader) -> hotshade_status {
    call("hotshade_shader_release", || SHADERS.remove(shader.id))
}
