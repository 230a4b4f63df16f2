//! Reads what C passes in, and writes what it gets back. A null pointer or a bad size is an error that names the field.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::ptr::NonNull;

use super::status::{Failure, Outcome};

/// A size beyond this was never set.
const MAX_STRUCT_BYTES: usize = 4096;

/// Some bytes. With a `count` of 0, `data` may be null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_bytes {
    /// The first of them.
    pub data: *const c_void,
    /// How many there are.
    pub count: usize,
}

/// A struct that may gain fields at its end.
///
/// # Safety
/// It is `repr(C)` with no padding, its first field is its size as a `usize`, and zero is valid for every field.
pub unsafe trait Versioned: Sized {
    /// Its size when it was first released. A struct that gains a field states it.
    const FIRST_SIZE: usize = size_of::<Self>();
}

/// The host's own pointer, which only its callbacks look at.
#[derive(Clone, Copy)]
pub struct User(pub *mut c_void);

// SAFETY: the header says on which threads each callback runs.
unsafe impl Send for User {}
// SAFETY: as above.
unsafe impl Sync for User {}

impl User {
    /// Through this a closure captures the whole, and not the field.
    pub fn get(self) -> *mut c_void {
        self.0
    }
}

fn non_null<T>(pointer: *const T, name: &str) -> Outcome<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| Failure::invalid(format!("{name} is null")))
}

/// # Safety
/// `pointer` is null, or leads to a `usize`.
unsafe fn stated_size<T: Versioned>(pointer: *const T, name: &str) -> Outcome<usize> {
    // SAFETY: the caller's promise.
    let size = unsafe { non_null(pointer, name)?.cast::<usize>().read_unaligned() };
    if (T::FIRST_SIZE..=MAX_STRUCT_BYTES).contains(&size) && size.is_multiple_of(size_of::<usize>()) {
        return Ok(size);
    }
    Err(Failure::invalid(format!("{name} has a size of {size}; set that field to the size of the struct")))
}

/// The struct as this version has it. Fields that the caller's version lacks are zero.
///
/// # Safety
/// `pointer` is null, or readable for as many bytes as it says.
pub unsafe fn sized<T: Versioned>(pointer: *const T, name: &str) -> Outcome<T> {
    // SAFETY: the caller's promise, and that of `Versioned`.
    unsafe {
        let bytes =
            std::slice::from_raw_parts(non_null(pointer, name)?.cast::<u8>().as_ptr(), stated_size(pointer, name)?);
        let (known, later) = bytes.split_at(bytes.len().min(size_of::<T>()));
        if later.iter().any(|&byte| byte != 0) {
            return Err(Failure::invalid(format!("{name} sets a field that this version of hotshade lacks")));
        }
        let mut value = MaybeUninit::<T>::zeroed();
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
        Ok(value.assume_init())
    }
}

/// One of an array of such structs, all of which have the first one's size.
///
/// # Safety
/// `first` is null, or begins an array with more than `index` of them.
pub unsafe fn sized_at<T: Versioned>(first: *const T, index: usize, name: &str) -> Outcome<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let stride = stated_size(first, name)?;
        let member = first.byte_add(index * stride);
        if stated_size(member, name)? != stride {
            return Err(Failure::invalid(format!("the members of {name} differ in size")));
        }
        sized(member, name)
    }
}

/// # Safety
/// `pointer` is null, or leads to a `T` that stays as it is for `'a`.
pub unsafe fn reference<'a, T>(pointer: *const T, name: &str) -> Outcome<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { slice(pointer, 1, name) }.map(|one| &one[0])
}

/// # Safety
/// `pointer` is null, or leads to `count` values that stay as they are for `'a`.
pub unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if !non_null(pointer, name)?.is_aligned() || std::alloc::Layout::array::<T>(count).is_err() {
        return Err(Failure::invalid(format!("{name} is not aligned, or cannot have {count} members")));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// # Safety
/// As for [`slice`].
pub unsafe fn bytes<'a>(bytes: hotshade_bytes, name: &str) -> Outcome<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { slice(bytes.data.cast(), bytes.count, name) }
}

/// # Safety
/// `pointer` is null, or leads to a string that stays as it is for `'a`.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(non_null(pointer, name)?.as_ptr()) };
    text.to_str().map_err(|_| Failure::invalid(format!("{name} is not UTF-8")))
}

/// `None` for a null pointer.
///
/// # Safety
/// `pointer` is null, or leads to a string.
pub unsafe fn path(pointer: *const c_char, name: &str) -> Outcome<Option<PathBuf>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller's promise.
    let path = unsafe {
        cfg_select! {
            unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(CStr::from_ptr(pointer).to_bytes()),
            _ => text(pointer, name)?,
        }
    };
    if path.is_empty() { Err(Failure::invalid(format!("{name} is empty"))) } else { Ok(Some(path.into())) }
}

/// Where a result goes. It is checked before the work is done, so that nothing is made for nobody.
pub struct Out<T> {
    pointer: NonNull<T>,
    /// For a struct that carries its size, that size.
    size: Option<usize>,
}

impl<T> Out<T> {
    /// For a number, a key or a handle. It becomes zero if it is not written, but only at the end, since an input may
    /// lie in the same place.
    ///
    /// # Safety
    /// `pointer` is null, or writable while the result lives.
    pub unsafe fn plain(pointer: *mut T, name: &str) -> Outcome<Self> {
        Ok(Self { pointer: non_null(pointer, name)?, size: None })
    }

    /// # Safety
    /// `pointer` is null, or writable for as many bytes as it says while the result lives.
    pub unsafe fn sized(pointer: *mut T, name: &str) -> Outcome<Self>
    where
        T: Versioned,
    {
        // SAFETY: the caller's promise.
        Ok(Self { pointer: non_null(pointer, name)?, size: Some(unsafe { stated_size(pointer, name) }?) })
    }

    /// A struct keeps its size, and gets zeros in the fields that this version lacks.
    pub fn write(self, value: T) {
        let (to, size) = (self.pointer.cast::<u8>().as_ptr(), self.size.unwrap_or(size_of::<T>()));
        let known = size.min(size_of::<T>());
        // SAFETY: the promise that made `self`.
        unsafe {
            to.copy_from_nonoverlapping((&raw const value).cast(), known);
            to.add(known).write_bytes(0, size - known);
            self.size.inspect(|&size| to.cast::<usize>().write_unaligned(size));
        }
        std::mem::forget(self);
    }
}

impl<T> Drop for Out<T> {
    fn drop(&mut self) {
        if self.size.is_none() {
            // SAFETY: the promise that made `self`.
            unsafe { self.pointer.cast::<u8>().write_bytes(0, size_of::<T>()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C)]
    struct Grown {
        size: usize,
        first: u64,
        added: u64,
    }

    // SAFETY: it has only numbers, and begins with its size.
    unsafe impl Versioned for Grown {
        const FIRST_SIZE: usize = 16;
    }

    #[test]
    fn a_caller_from_before_a_field_was_added_is_neither_read_nor_written_past_its_size() {
        let mut old = Grown { size: 16, first: 1, added: 77 };
        // SAFETY: the struct is as large as it says.
        unsafe {
            let read = sized(&raw const old, "old").ok().unwrap();
            assert_eq!((read.first, read.added), (1, 0));
            Out::sized(&raw mut old, "old").ok().unwrap().write(Grown { size: 0, first: 2, added: 3 });
        }
        assert_eq!((old.size, old.first, old.added), (16, 2, 77));
    }
}
