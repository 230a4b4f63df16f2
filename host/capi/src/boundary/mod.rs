//! What every function of the API goes through: statuses, handles, C's pointers, the log and the floating-point state.

mod floats;
pub mod handles;
mod logging;
pub mod pointers;
pub mod status;

use std::panic::{AssertUnwindSafe, catch_unwind};

use floats::DefaultFloats;
use pointers::Out;
use status::*;

/// Runs the body of a function that has no `error` parameter.
#[inline]
pub fn call(name: &str, body: impl FnOnce() -> Outcome) -> hotshade_status {
    // SAFETY: a null pointer is never written.
    unsafe { call_with(name, std::ptr::null_mut(), body) }
}

/// Runs a function's body, and turns a failure or a panic into a status, a line of the log and `error`.
///
/// # Safety
/// `error` is null, or writable for as many bytes as it says.
#[inline]
pub unsafe fn call_with(name: &str, error: *mut hotshade_error, body: impl FnOnce() -> Outcome) -> hotshade_status {
    let _floats = DefaultFloats::enter();
    logging::install();
    let mut out = None;
    let checked = || {
        // SAFETY: the caller's promise.
        out = (!error.is_null()).then(|| unsafe { Out::sized(error, "error") }).transpose()?;
        body()
    };
    match catch_unwind(AssertUnwindSafe(checked)).unwrap_or_else(|panic| Err(Failure::of_panic(&*panic))) {
        Ok(()) => HOTSHADE_OK,
        Err(failure) => report(name, &failure, out),
    }
}

#[inline(never)]
fn report(name: &str, failure: &Failure, out: Option<Out<hotshade_error>>) -> hotshade_status {
    if let Some(level) = failure.level() {
        log::log!(level, "{name}: {}", failure.message);
    }
    if let Some(out) = out {
        out.write(failure.for_c());
    }
    failure.status
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status_with_its_text_cut_between_characters() {
        let mut error = Failure::quiet(HOTSHADE_OK, "").for_c();
        // SAFETY: the struct has its size, and its message ends in a zero.
        let (status, message) = unsafe {
            let status = call_with("test", &raw mut error, || panic!("{}", "é".repeat(1000)));
            (status, CStr::from_ptr(error.message.as_ptr()).to_str().unwrap())
        };
        assert_eq!([status, error.status], [HOTSHADE_INTERNAL; 2]);
        assert_eq!(message, format!("internal error: {}", "é".repeat(247)));
    }
}
