//! How a call ended, for C and on the way there.

use std::any::Any;
use std::borrow::Cow;
use std::ffi::c_char;

use hotshade::runtime::Error;
use hotshade_plugin_api::compile::RefusalKind;
use log::Level;

use super::pointers::Versioned;

/// How a call ended: one of the constants below. Above zero is an ordinary result, and below zero a failure. Later
/// versions may add to both.
pub type hotshade_status = i32;

/// It did what was asked.
pub const HOTSHADE_OK: hotshade_status = 0;
/// The cache has no such entry.
pub const HOTSHADE_MISS: hotshade_status = 1;
/// A swap or an eviction wants the holder to let go, and to ask again.
pub const HOTSHADE_OUTDATED: hotshade_status = 2;
/// The work goes on in the background. Ask again later.
pub const HOTSHADE_PENDING: hotshade_status = 3;
/// The recompiler cannot take this shader, or the store this pipeline. Fall back to your own way for it.
pub const HOTSHADE_UNSUPPORTED: hotshade_status = 4;
/// The shader needs the code at the error's `address`, which could not be read. Register it again once it can be.
pub const HOTSHADE_NEEDS_CODE: hotshade_status = 5;
/// The shader's code is wrong or past a stated limit, or its programs or its layout do not fit it.
pub const HOTSHADE_MALFORMED: hotshade_status = 6;
/// An argument is null, out of range or at odds with another.
pub const HOTSHADE_INVALID: hotshade_status = -1;
/// A handle is null, has been released, or is of another type or another runtime.
pub const HOTSHADE_BAD_HANDLE: hotshade_status = -2;
/// The system refused a file, a folder or a thread.
pub const HOTSHADE_SYSTEM: hotshade_status = -3;
/// The time ran out, or the disk refused a write. The call may be repeated.
pub const HOTSHADE_UNFINISHED: hotshade_status = -4;
/// Your build callback failed, or did not put the entry that it was called for.
pub const HOTSHADE_NOT_BUILT: hotshade_status = -5;
/// There is no frontend or no backend, or one failed and nothing can replace it.
pub const HOTSHADE_NO_PLUGIN: hotshade_status = -6;
/// The Vulkan driver refused a call, with the error's `vk_result`.
pub const HOTSHADE_DRIVER: hotshade_status = -7;
/// The runtime or the store has been shut down.
pub const HOTSHADE_SHUT_DOWN: hotshade_status = -8;
/// A bug in hotshade.
pub const HOTSHADE_INTERNAL: hotshade_status = -9;

/// An error's `offset` when no instruction is to blame.
pub const HOTSHADE_NO_OFFSET: u64 = 0xFFFF_FFFF_FFFF_FFFF;

/// Why a call did not give `HOTSHADE_OK`. It is left alone if the call did.
#[repr(C)]
pub struct hotshade_error {
    /// The size of this struct.
    pub size: usize,
    /// What the call returned.
    pub status: hotshade_status,
    /// A `VkResult`, for `HOTSHADE_DRIVER`.
    pub vk_result: i32,
    /// A guest address, for `HOTSHADE_NEEDS_CODE`.
    pub address: u64,
    /// The guest instruction to blame, in bytes from the entry point, or `HOTSHADE_NO_OFFSET`.
    pub offset: u64,
    /// One line for a person, which ends in a zero.
    pub message: [c_char; 512],
}

// SAFETY: it has only numbers, and begins with its size.
unsafe impl Versioned for hotshade_error {}

pub type Outcome<T = ()> = Result<T, Failure>;

pub struct Failure {
    pub status: hotshade_status,
    pub message: Cow<'static, str>,
    vk_result: i32,
    address: u64,
    offset: Option<u32>,
}

impl Failure {
    pub fn new(status: hotshade_status, message: impl ToString) -> Self {
        Self { message: message.to_string().into(), ..Self::quiet(status, "") }
    }

    /// Allocates nothing.
    pub fn quiet(status: hotshade_status, message: &'static str) -> Self {
        Self { status, message: message.into(), vk_result: 0, address: 0, offset: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(HOTSHADE_INVALID, message)
    }

    pub fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::Internal(text.unwrap_or("a panic").into()).into()
    }

    /// What happens at every draw is not logged.
    pub fn level(&self) -> Option<Level> {
        match self.status {
            HOTSHADE_MISS | HOTSHADE_OUTDATED | HOTSHADE_PENDING => None,
            1.. | HOTSHADE_NOT_BUILT => Some(Level::Debug),
            _ => Some(Level::Error),
        }
    }

    pub fn for_c(&self) -> hotshade_error {
        let mut message = [0; 512];
        let text = &self.message[..self.message.floor_char_boundary(message.len() - 1)];
        message.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte as c_char);
        let (&Self { status, vk_result, address, .. }, size) = (self, size_of::<hotshade_error>());
        let offset = self.offset.map_or(HOTSHADE_NO_OFFSET, u64::from);
        hotshade_error { size, status, vk_result, address, offset, message }
    }
}

/// `Ok` if the condition holds.
pub fn require(holds: bool, status: hotshade_status, message: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(Failure::quiet(status, message)) }
}

/// A later version may give a reserved field a meaning, which would be lost.
pub fn require_zero(reserved: u32) -> Outcome {
    require(reserved == 0, HOTSHADE_INVALID, "reserved is not zero")
}

/// Refuses the flags of a later version, whose meaning would be lost.
pub fn require_flags(flags: u32, known: u32) -> Outcome {
    let unknown = flags & !known;
    if unknown == 0 { Ok(()) } else { Err(Failure::invalid(format!("this version has no flag {unknown:#x}"))) }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let with = |status| Self::new(status, &error);
        match &error {
            Error::Refused { refusal, .. } => {
                let status = match (refusal.kind(), refusal.address()) {
                    (_, Some(_)) => HOTSHADE_NEEDS_CODE,
                    (RefusalKind::MALFORMED, _) => HOTSHADE_MALFORMED,
                    _ => HOTSHADE_UNSUPPORTED,
                };
                Self { address: refusal.address().unwrap_or(0), offset: refusal.offset(), ..with(status) }
            }
            &Error::Memory { address, .. } => Self { address, ..with(HOTSHADE_NEEDS_CODE) },
            &Error::Driver { result, .. } => Self { vk_result: result, ..with(HOTSHADE_DRIVER) },
            Error::Invalid(_) => with(HOTSHADE_INVALID),
            Error::Plugin { .. } | Error::NoPlugin(_) => with(HOTSHADE_NO_PLUGIN),
            Error::Setup(_) => with(HOTSHADE_SYSTEM),
            Error::ShutDown => with(HOTSHADE_SHUT_DOWN),
            _ => with(HOTSHADE_INTERNAL),
        }
    }
}

impl From<hotshade_cache::Error> for Failure {
    fn from(error: hotshade_cache::Error) -> Self {
        use hotshade_cache::Error;
        let status = match error {
            Error::Kind { .. } => HOTSHADE_INVALID,
            Error::TimedOut => HOTSHADE_UNFINISHED,
            Error::ShutDown => HOTSHADE_SHUT_DOWN,
            _ => HOTSHADE_SYSTEM,
        };
        Self::new(status, error)
    }
}
