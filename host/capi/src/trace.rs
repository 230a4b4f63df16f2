//! The first step: a trace of the emulator's own cache.

use std::ffi::c_char;

use hotshade_cache::trace::{Demand, Entry, Writer};
use parking_lot::Mutex;

use crate::boundary::handles::{Shared, Tag};
use crate::boundary::pointers::{self, Out, Versioned, hotshade_bytes};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};

static TRACES: Shared<Mutex<Writer>> = Shared::new(Tag::Trace);

/// A trace that is being written, for an emulator that keeps a cache of its own. `hotshade replay` plays it under any
/// policy. A runtime needs none: it records its own to `trace_file`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_trace {
    /// Zero is null.
    pub id: u64,
}

/// How to open a trace.
#[repr(C)]
pub struct hotshade_trace_config {
    /// The size of this struct.
    pub size: usize,
    /// The file, to which one session is added. A new one that ends in `.zst` is compressed. The salt of its ids is
    /// kept beside it, with `.salt` added to the name: pass the trace on without that.
    pub file: *const c_char,
}

/// A draw needs the entry.
pub const HOTSHADE_EVENT_USE: u32 = 1;
/// The title announces the entry, and may never use it.
pub const HOTSHADE_EVENT_REGISTER: u32 = 2;
/// The title withdraws the entry.
pub const HOTSHADE_EVENT_UNREGISTER: u32 = 3;
/// The entry's build ended. This is no use, and only brings its size and its cost.
pub const HOTSHADE_EVENT_BUILT: u32 = 4;
/// The entry's build failed.
pub const HOTSHADE_EVENT_FAILED: u32 = 5;
/// A frame was presented. It has no other field.
pub const HOTSHADE_EVENT_FRAME: u32 = 6;
/// A point of play. It has only a `name`.
pub const HOTSHADE_EVENT_MARK: u32 = 7;

/// Something that has just happened. Give each size and cost on whichever event first knows it.
#[repr(C)]
pub struct hotshade_event {
    /// The size of this struct.
    pub size: usize,
    /// One of `HOTSHADE_EVENT_*`.
    pub what: u32,
    /// For a use, how many it stands for. Zero is one.
    pub count: u32,
    /// The entry's kind, such as `plan` or `spirv`: 1 to 32 letters, digits, `-`, `_` and `.`. For a mark, any text.
    pub name: *const c_char,
    /// Any bytes that name the entry within its kind, in every session. Only a salted hash of them is written.
    pub key: hotshade_bytes,
    /// Likewise for the shader that it belongs to, or empty.
    pub group: hotshade_bytes,
    /// Its size in memory.
    pub bytes: u64,
    /// Its stored size.
    pub disk_bytes: u64,
    /// What it costs to build.
    pub build_us: u64,
    /// What it costs to load.
    pub load_us: u64,
    /// For a use, how long the title has just waited for it.
    pub stall_us: u64,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_trace_config {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_event {}

/// Begins a session in a trace. It starts no thread.
///
/// Thread: any. The trace is yours to release.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_trace_create(
    config: *const hotshade_trace_config,
    trace: *mut hotshade_trace,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_trace_create", error, || {
            let out = Out::plain(trace, "trace")?;
            let file = pointers::path(pointers::sized(config, "config")?.file, "file")?;
            let writer = Writer::open(&file.ok_or_else(|| Failure::invalid("file is null"))?)?;
            TRACES.insert(writer.into()).map(|id| out.write(hotshade_trace { id }))
        })
    }
}

/// Records an event at the present time. Four times a second, the call also writes the lines so far to the file. A
/// write that fails ends the session.
///
/// Thread: any. Nothing is kept of `event`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_trace_record(trace: hotshade_trace, event: *const hotshade_event) -> hotshade_status {
    // SAFETY: the header's rules.
    call("hotshade_trace_record", || unsafe {
        let (writer, event) = (TRACES.get(trace.id)?, pointers::sized(event, "event")?);
        let demand = match event.what {
            HOTSHADE_EVENT_USE => Demand::Use,
            HOTSHADE_EVENT_REGISTER => Demand::Register,
            HOTSHADE_EVENT_UNREGISTER => Demand::Unregister,
            HOTSHADE_EVENT_BUILT => Demand::Built,
            HOTSHADE_EVENT_FAILED => Demand::Failed,
            HOTSHADE_EVENT_FRAME => return Ok(writer.lock().end_frame()?),
            HOTSHADE_EVENT_MARK => return Ok(writer.lock().mark(pointers::text(event.name, "name")?)?),
            other => return Err(Failure::invalid(format!("this version has no event {other}"))),
        };
        let mut entry = Entry::new(pointers::text(event.name, "name")?, pointers::bytes(event.key, "key")?);
        require(!entry.key.is_empty(), HOTSHADE_INVALID, "key is empty")?;
        (entry.group, entry.count) = (pointers::bytes(event.group, "group")?, event.count);
        [entry.bytes, entry.disk_bytes, entry.build_us, entry.load_us, entry.stall_us] =
            [event.bytes, event.disk_bytes, event.build_us, event.load_us, event.stall_us]
                .map(|number| u32::try_from(number).unwrap_or(u32::MAX));
        Ok(writer.lock().entry(demand, &entry)?)
    })
}

/// Writes the lines so far to the file.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_trace_flush(trace: hotshade_trace) -> hotshade_status {
    call("hotshade_trace_flush", || Ok(TRACES.get(trace.id)?.lock().flush()?))
}

/// Writes the lines so far, and closes the file whether or not it could.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_trace_release(trace: hotshade_trace) -> hotshade_status {
    call("hotshade_trace_release", || {
        let flushed = TRACES.get(trace.id)?.lock().flush();
        TRACES.remove(trace.id)?;
        Ok(flushed?)
    })
}
