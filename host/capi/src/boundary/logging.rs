//! Sends the log, and the text of any panic, to the host's callback.

use std::ffi::{CString, c_char, c_void};
use std::sync::Once;

use log::{LevelFilter, Metadata, Record};
use parking_lot::RwLock;

use super::call;
use super::pointers::User;
use super::status::hotshade_status;

/// A call failed.
pub const HOTSHADE_LOG_ERROR: u32 = 1;
/// Something went wrong, and we went on.
pub const HOTSHADE_LOG_WARNING: u32 = 2;
/// Something that a player may want to know, such as a swap.
pub const HOTSHADE_LOG_INFO: u32 = 3;
/// Detail for a developer.
pub const HOTSHADE_LOG_DEBUG: u32 = 4;

/// Takes one line of the log, with no newline, which lives until it returns. It runs on any thread, yours or ours, on
/// several at once, and must not call hotshade.
pub type hotshade_log_fn = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>;

struct Sink(RwLock<Option<(hotshade_log_fn, User)>>);

static SINK: Sink = Sink(RwLock::new(None));

impl log::Log for Sink {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = CString::new(record.args().to_string().replace(['\0', '\n'], " ")).unwrap_or_default();
        if let Some((Some(callback), user)) = *self.0.read() {
            // SAFETY: the host gave both, and cannot take them back while the lock is held.
            unsafe { callback(user.get(), record.level() as u32, message.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// The library has a copy of Rust's statics to itself, so this takes nothing from a host that has Rust in it too.
pub fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let _ = log::set_logger(&SINK);
        // The usual hook prints, and a failed test needs that.
        if !cfg!(test) {
            std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
        }
    });
}

/// Sends lines up to `level`, one of `HOTSHADE_LOG_*`, to `callback`, for the whole process. Until then, and with a
/// null callback, nothing is logged. Once this returns, the previous callback is not running and will not run again.
///
/// Thread: any. `user` stays yours, and must live until the next call of this.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_set_log(callback: hotshade_log_fn, user: *mut c_void, level: u32) -> hotshade_status {
    call("hotshade_set_log", || {
        let wanted = if callback.is_some() { level.min(HOTSHADE_LOG_DEBUG) } else { 0 };
        let mut sink = SINK.0.write();
        *sink = Some((callback, User(user)));
        log::set_max_level(LevelFilter::iter().nth(wanted as usize).unwrap_or(LevelFilter::Off));
        Ok(())
    })
}

const _: () = {
    use log::Level;
    assert!(HOTSHADE_LOG_ERROR == Level::Error as u32 && HOTSHADE_LOG_WARNING == Level::Warn as u32);
    assert!(HOTSHADE_LOG_INFO == Level::Info as u32 && HOTSHADE_LOG_DEBUG == Level::Debug as u32);
};
