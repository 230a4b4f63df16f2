//! Lets a struct that callers fill gain fields.

/// The type of a hidden last field. It cannot be named outside the crate, so callers end the struct with
/// `..Default::default()`, which `#[non_exhaustive]` would forbid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rest;
