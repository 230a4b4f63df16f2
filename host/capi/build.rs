//! Names the shared library, so that a program finds it again wherever it has been moved.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // It is never unmapped, because a thread that a stalled plugin holds may return into it at any time.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libhotshade.so,-z,nodelete");
    }
}
