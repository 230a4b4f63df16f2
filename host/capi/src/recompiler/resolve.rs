//! A draw's call: from shaders, user data and guest memory to modules and what to bind for them.

use std::ffi::c_void;
use std::mem::swap;

use hotshade::pipeline::Program;
use hotshade::runtime::{Draw, GuestMemory, Layout, Resolved, Runtime, Shader, Stages, USER_DATA_WORDS};
use hotshade_plugin_api::compile::ColorTarget;

use super::guest::{self, hotshade_read_fn};
use super::layout::{LAYOUTS, Placed, hotshade_layout};
use super::reflection::Lists;
use super::shader::hotshade_shader;
use crate::boundary::handles::{Brief, Tag};
use crate::boundary::pointers::{self, Out, Versioned};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::runtime::{RUNTIMES, hotshade_runtime, require_owner};

/// A slot is empty while a call has its result, so that no lock is held meanwhile.
static RESULTS: Brief<Option<Box<Found>>> = Brief::new(Tag::Resolved);

const MAX_COLOR_TARGETS: usize = 8;

#[derive(Default)]
pub struct Found {
    pub resolved: Resolved,
    /// `None` if there is no module.
    pub origin: Option<Origin>,
    pub lists: Lists,
}

/// What a result was resolved from, which a pipeline's recipe needs.
pub struct Origin {
    owner: hotshade_runtime,
    handles: (u64, u64),
    shader: Shader,
    pub placed: Placed,
}

/// A result that a call has taken from its slot. It goes back when this is dropped.
struct Lent(hotshade_resolved, Option<Box<Found>>);

/// What one shader needs for one draw. It holds its modules in memory. Keep one and pass it again, and resolving
/// allocates nothing. Any threads may read it at once, but while it is being resolved or cleared, any other call on it
/// gives `HOTSHADE_INVALID`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_resolved {
    /// Zero is null.
    pub id: u64,
}

/// The words of user data for each of the stages that were registered together.
pub const HOTSHADE_USER_DATA_WORDS: u32 = 34;

/// A colour export is dropped.
pub const HOTSHADE_COLOR_NONE: u32 = 0;
/// It goes to an attachment with any format that is not of integers.
pub const HOTSHADE_COLOR_FLOAT: u32 = 1;
/// It goes to an attachment of unsigned integers.
pub const HOTSHADE_COLOR_UINT: u32 = 2;
/// It goes to an attachment of signed integers.
pub const HOTSHADE_COLOR_SINT: u32 = 3;
/// It is the second source of the blending of attachment 0.
pub const HOTSHADE_COLOR_SECOND_SOURCE: u32 = 4;

const _: () = {
    assert!(HOTSHADE_USER_DATA_WORDS as usize == USER_DATA_WORDS && HOTSHADE_COLOR_NONE == ColorTarget::NONE.0 as u32);
    assert!(HOTSHADE_COLOR_FLOAT == ColorTarget::FLOAT.0 as u32 && HOTSHADE_COLOR_UINT == ColorTarget::UINT.0 as u32);
    assert!(HOTSHADE_COLOR_SINT == ColorTarget::SINT.0 as u32);
    assert!(HOTSHADE_COLOR_SECOND_SOURCE == ColorTarget::SECOND_SOURCE.0 as u32);
};

/// One shader's part in a draw.
#[repr(C)]
pub struct hotshade_draw_shader {
    /// The size of this struct.
    pub size: usize,
    /// The shader.
    pub shader: hotshade_shader,
    /// Where its resources go.
    pub layout: hotshade_layout,
    /// Its user data registers, from the first. Missing ones are zero.
    pub user_data: *const u32,
    /// How many there are.
    pub user_data_count: usize,
    /// Takes the result, in place of what it held.
    pub resolved: hotshade_resolved,
}

/// Descriptors may not be in place yet, so a null one is taken for a plain buffer or image. The modules are for
/// inspection, or to have them ready.
pub const HOTSHADE_DRAW_PREVIEW: u32 = 1;

/// A draw or a dispatch.
#[repr(C)]
pub struct hotshade_draw {
    /// The size of this struct.
    pub size: usize,
    /// One shader that has all the stages, or the vertex shader and then the pixel shader.
    pub shaders: *const hotshade_draw_shader,
    /// How many there are.
    pub shader_count: usize,
    /// One of `HOTSHADE_COLOR_*` for each colour export. Those past the end are dropped.
    pub color_targets: *const u32,
    /// How many there are, up to 8.
    pub color_target_count: usize,
    /// Reads descriptors and constants. A read that fails counts as zeros.
    pub read: hotshade_read_fn,
    /// Passed to it.
    pub user: *mut c_void,
    /// Any of `HOTSHADE_DRAW_*`.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_draw_shader {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_draw {}

fn in_use() -> Failure {
    Failure::quiet(HOTSHADE_INVALID, "the resolved handle is given twice, or another call is using it")
}

fn empty() -> Failure {
    Failure::quiet(HOTSHADE_INVALID, "the resolved handle holds no result")
}

impl hotshade_resolved {
    fn lend(self) -> Outcome<Lent> {
        RESULTS.with(self.id, Option::take)?.map(|found| Lent(self, Some(found))).ok_or_else(in_use)
    }

    /// For a short look at a result, which leads to no callback.
    pub fn look<R>(self, look: impl FnOnce(&mut Found) -> Outcome<R>) -> Outcome<R> {
        RESULTS.with(self.id, |found| match found {
            Some(found) if found.origin.is_some() => look(found),
            Some(_) => Err(empty()),
            None => Err(in_use()),
        })?
    }
}

/// A copy of a result, for a call that takes too long to keep the result itself from other threads.
pub struct Snapshot {
    shader: Shader,
    layout: Layout,
    resolved: Resolved,
}

impl Snapshot {
    pub fn of(handle: hotshade_resolved, runtime: hotshade_runtime) -> Outcome<Self> {
        handle.look(|found| {
            let Origin { owner, shader, placed, .. } = found.origin.as_ref().ok_or_else(empty)?;
            require_owner(*owner, runtime, "the result is another runtime's")?;
            Ok(Self { shader: shader.clone(), layout: placed.layout.clone(), resolved: found.resolved.clone() })
        })
    }

    pub fn program(&self) -> Program<'_> {
        Program::Resolved { shader: &self.shader, layout: &self.layout, resolved: &self.resolved }
    }
}

impl Lent {
    fn found(&mut self) -> &mut Found {
        self.1.as_mut().expect("it is only taken in drop")
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // If the handle was released meanwhile, the result goes with `self`.
        let _ = RESULTS.with(self.0.id, |slot| swap(slot, &mut self.1));
    }
}

impl Found {
    fn clear(&mut self) {
        self.resolved.clear();
        self.origin = None;
    }

    /// Draws that repeat a shader write nothing that it shares with other threads.
    fn begin(&mut self, owner: hotshade_runtime, part: &hotshade_draw_shader) -> Outcome {
        let (registered, placed) = (part.shader.of(owner)?, LAYOUTS.get(part.layout.id)?);
        let handles = (part.shader.id, part.layout.id);
        self.lists.outdate();
        // The handles of one runtime's entries mean other entries to another.
        if self.origin.as_ref().is_some_and(|it| it.owner.id != owner.id) {
            self.clear();
        }
        if self.origin.as_ref().is_none_or(|it| it.handles != handles) {
            self.origin = Some(Origin { owner, handles, shader: registered.shader.clone(), placed: placed.clone() });
        }
        Ok(())
    }
}

/// # Safety
/// The pointers of `draw` and `parts` are as the header says.
unsafe fn resolve_lent<const N: usize>(
    (owner, runtime): (hotshade_runtime, &Runtime),
    draw: &hotshade_draw,
    parts: &[hotshade_draw_shader; N],
    lent: &mut [Lent; N],
) -> Outcome {
    require_flags(draw.flags, HOTSHADE_DRAW_PREVIEW)?;
    require_zero(draw.reserved)?;
    require(draw.color_target_count <= MAX_COLOR_TARGETS, HOTSHADE_INVALID, "a draw has at most 8 colour targets")?;
    // SAFETY: the caller's promise.
    let (given, mut memory) = unsafe {
        let given = pointers::slice(draw.color_targets, draw.color_target_count, "color_targets")?;
        (given, guest::memory(draw.read, draw.user))
    };
    let mut targets = [ColorTarget::NONE; MAX_COLOR_TARGETS];
    for (target, &number) in targets.iter_mut().zip(given) {
        require(number <= HOTSHADE_COLOR_SECOND_SOURCE, HOTSHADE_INVALID, "this version has no such colour target")?;
        *target = ColorTarget(number as u8);
    }
    let mut user_data: [&[u32]; N] = [&[]; N];
    for ((part, lent), user_data) in parts.iter().zip(lent.iter_mut()).zip(&mut user_data) {
        // SAFETY: the caller's promise.
        *user_data = unsafe { pointers::slice(part.user_data, part.user_data_count, "user_data") }?;
        lent.found().begin(owner, part)?;
    }

    // The runtime fills results that lie side by side.
    let mut results = lent.each_mut().map(|lent| std::mem::take(&mut lent.found().resolved));
    let origins = lent.each_mut().map(|lent| lent.found().origin.as_ref().expect("it has begun"));
    let shaders: [_; N] = std::array::from_fn(|index| {
        (&origins[index].shader, Draw { user_data: user_data[index], layout: &origins[index].placed.layout })
    });
    let (stages, memory) = (Stages { shaders: &shaders, targets: &targets[..given.len()] }, &mut memory);
    let run = if draw.flags & HOTSHADE_DRAW_PREVIEW != 0 { Runtime::preview_stages } else { Runtime::resolve_stages };
    let outcome = run(runtime, &stages, memory as &mut dyn GuestMemory, &mut results);
    lent.iter_mut().zip(&mut results).for_each(|(lent, result)| swap(&mut lent.found().resolved, result));
    Ok(outcome?)
}

/// # Safety
/// The pointers of `draw` are as the header says.
unsafe fn resolve(owner: hotshade_runtime, draw: &hotshade_draw) -> Outcome {
    let host = RUNTIMES.get(owner.id)?;
    let settle = |outcome: Outcome, lent: &mut [Lent]| {
        outcome.inspect_err(|_| lent.iter_mut().for_each(|it| it.found().clear()))
    };
    // SAFETY: the caller's promise.
    unsafe {
        let part = |index| pointers::sized_at(draw.shaders, index, "shaders");
        match draw.shader_count {
            1 => {
                let parts = [part(0)?];
                let mut lent = [parts[0].resolved.lend()?];
                settle(resolve_lent((owner, &host.runtime), draw, &parts, &mut lent), &mut lent)
            }
            2 => {
                let parts = [part(0)?, part(1)?];
                let mut lent = [parts[0].resolved.lend()?, parts[1].resolved.lend()?];
                settle(resolve_lent((owner, &host.runtime), draw, &parts, &mut lent), &mut lent)
            }
            _ => Err(Failure::invalid("a draw has one shader, or a vertex shader and then a pixel shader")),
        }
    }
}

/// Makes a place for results, which is empty at first. It suits any runtime.
///
/// Thread: any. The handle is yours to release.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolved_create(resolved: *mut hotshade_resolved) -> hotshade_status {
    call("hotshade_resolved_create", || {
        // SAFETY: the header's rules.
        let out = unsafe { Out::plain(resolved, "resolved") }?;
        RESULTS.insert(Some(Box::default())).map(|id| out.write(hotshade_resolved { id }))
    })
}

/// Finds each shader's resources, and the modules that fit them and each other. If something is missing, it waits for
/// the build, which goes ahead of all background work. After a swap, old modules serve until their successors are
/// ready. A shader that is refused leaves all of the draw's results empty.
///
/// Thread: any. Nothing is kept of `draw`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolve(
    runtime: hotshade_runtime,
    draw: *const hotshade_draw,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe { call_with("hotshade_resolve", error, || resolve(runtime, &pointers::sized(draw, "draw")?)) }
}

/// Counts a draw that reuses this result. On `HOTSHADE_OUTDATED`, resolve again.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_resolved_touch(resolved: hotshade_resolved) -> hotshade_status {
    call("hotshade_resolved_touch", || {
        // Taken first, since the last hold on a runtime drops the host's objects, which no lock may be held for.
        let host =
            RUNTIMES.get(resolved.look(|found| found.origin.as_ref().map(|it| it.owner.id).ok_or_else(empty))?)?;
        let is_current = resolved.look(|found| Ok(host.runtime.touch(&found.resolved)))?;
        require(is_current, HOTSHADE_OUTDATED, "a swap or an eviction wants the result back")
    })
}

/// Lets go of the result's modules, so that they can be evicted, and keeps the handle for another draw.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_resolved_clear(resolved: hotshade_resolved) -> hotshade_status {
    call("hotshade_resolved_clear", || resolved.lend().map(|mut lent| lent.found().clear()))
}

/// Lets go of the handle and its result.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_resolved_release(resolved: hotshade_resolved) -> hotshade_status {
    call("hotshade_resolved_release", || RESULTS.remove(resolved.id).map(drop))
}
