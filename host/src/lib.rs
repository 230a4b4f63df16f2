//! A shader recompiler and cache for console emulators.
