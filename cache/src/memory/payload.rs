//! What a resident entry is: bytes that start on a word, or an object of the host's.

use std::any::Any;

/// An entry's bytes. Make it from a `Vec<u8>` or a `Vec<u32>`, which are not copied, or from a slice.
pub struct Bytes(pub(crate) Payload);

/// A host's value as an entry. It is dropped on any thread, with no lock of the cache's held.
pub struct Object {
    value: Box<dyn Any + Send + Sync>,
    pub(crate) size: u64,
}

impl Object {
    /// `size` is what the value holds in memory, in bytes. It counts against the budget.
    pub fn new(value: impl Any + Send + Sync, size: usize) -> Object {
        Object { value: Box::new(value), size: size as u64 }
    }
}

pub(crate) enum Payload {
    Bytes(Box<[u8]>),
    Words(Box<[u32]>),
    /// Bytes that something else holds, such as a mapped pack.
    Held(Box<dyn AsRef<[u8]> + Send + Sync>),
    Object(Box<dyn Any + Send + Sync>),
}

/// Bytes that the allocator had not put on a word, copied into words.
struct Realigned(Vec<u32>, usize);

impl AsRef<[u8]> for Realigned {
    fn as_ref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[..self.1]
    }
}

impl Payload {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Payload::Bytes(bytes) => bytes,
            Payload::Words(words) => bytemuck::cast_slice(words),
            Payload::Held(held) => (**held).as_ref(),
            Payload::Object(_) => &[],
        }
    }
}

impl From<Object> for Payload {
    fn from(object: Object) -> Payload {
        Payload::Object(object.value)
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        let bytes = bytes.into_boxed_slice();
        if bytes.as_ptr().cast::<u32>().is_aligned() {
            return Bytes(Payload::Bytes(bytes));
        }
        let mut words = vec![0; bytes.len().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(&bytes);
        Bytes(Payload::Held(Box::new(Realigned(words, bytes.len()))))
    }
}

impl From<Vec<u32>> for Bytes {
    fn from(words: Vec<u32>) -> Bytes {
        Bytes(Payload::Words(words.into_boxed_slice()))
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Bytes {
        bytes.to_vec().into()
    }
}

impl From<&[u32]> for Bytes {
    fn from(words: &[u32]) -> Bytes {
        words.to_vec().into()
    }
}
