//! What the test modules share. Each is built once, and a test makes variants by writing over the marks in its file.
#![allow(unsafe_code)]

use hotshade_plugin_api::log;

/// A test may write another name of the same length over this.
pub const NAME: &str = "subject-0";

static BEHAVIOUR: [u8; 40] = *b"behaviour:                              ";

/// What a test wrote after the mark: a fault, or any word that tells this build from others.
pub fn behaviour() -> &'static str {
    str::from_utf8(&std::hint::black_box(&BEHAVIOUR)[10..]).unwrap_or_default().trim()
}

/// Commits the fault that the behaviour names, if it is `FAULT-in-PLACE`.
pub fn misbehave(place: &str) {
    match behaviour().strip_suffix(place).and_then(|rest| rest.strip_suffix("-in-")) {
        Some("panic") => panic!("as asked"),
        Some("crash") => std::process::abort(),
        Some("stall") => loop {
            std::thread::park();
        },
        Some("log") => log::info!("hello from {place}"),
        Some("print") => print!("chatter with no end of line"),
        Some("hog-keys") => {
            for _ in 0..900 {
                take_thread_local_key();
            }
        }
        _ => {}
    }
}

#[cfg(unix)]
fn take_thread_local_key() {
    let mut key = 0;
    // SAFETY: `key` is valid for the write.
    unsafe { libc::pthread_key_create(&raw mut key, None) };
}

#[cfg(windows)]
fn take_thread_local_key() {
    // SAFETY: the call has no preconditions.
    unsafe { windows_sys::Win32::System::Threading::TlsAlloc() };
}
