//! Reads Vulkan's `pNext` chains. What the store could not reproduce is refused, and never left out in silence.

use ash::vk::{self, TaggedStructure};

use crate::boundary::pointers;
use crate::boundary::status::*;

/// A longer chain is a loop.
const MAX_LINKS: usize = 64;

/// The structures of a chain that have not been taken yet.
pub struct Chain<'a>(Vec<*const vk::BaseInStructure<'a>>, &'static str);

pub fn unsupported(what: impl std::fmt::Display) -> Failure {
    Failure::new(HOTSHADE_UNSUPPORTED, format!("the pipeline store does not support {what}"))
}

impl<'a> Chain<'a> {
    /// Checks the type of a structure, and gives it with its chain.
    ///
    /// # Safety
    /// `pointer` is null, or it and each link of its chain lead to a Vulkan structure that lives for `'a`.
    pub unsafe fn of<T: TaggedStructure>(pointer: *const T, name: &'static str) -> Outcome<(&'a T, Self)> {
        let mut links = Vec::new();
        // SAFETY: the caller's promise, and every Vulkan structure begins as `BaseInStructure` does.
        unsafe {
            let head = pointers::reference(pointer.cast::<vk::BaseInStructure<'a>>(), name)?;
            if head.s_type != T::STRUCTURE_TYPE {
                return Err(Failure::invalid(format!("the sType of {name} is not {:?}", T::STRUCTURE_TYPE)));
            }
            let mut next = head.p_next;
            while !next.is_null() {
                require(links.len() < MAX_LINKS, HOTSHADE_INVALID, "a pNext chain has more than 64 links")?;
                links.push(next);
                next = (*next).p_next;
            }
            Ok((&*pointer, Self(links, name)))
        }
    }

    pub fn take<T: TaggedStructure>(&mut self) -> Option<&'a T> {
        // SAFETY: the promise that made `self`, and a structure is as long as its `sType` says.
        unsafe {
            let place = self.0.iter().position(|&link| (*link).s_type == T::STRUCTURE_TYPE)?;
            Some(&*self.0.swap_remove(place).cast())
        }
    }

    /// Fails if anything is left, or if the structure has `flags` that no description holds.
    pub fn end(self, flags: u32) -> Outcome {
        // SAFETY: the promise that made `self`.
        match self.0.first().map(|&link| unsafe { (*link).s_type }) {
            Some(left) => Err(unsupported(format_args!("{left:?} in the chain of {}", self.1))),
            None if flags != 0 => Err(unsupported(format_args!("the flags {flags:#x} of {}", self.1))),
            None => Ok(()),
        }
    }
}

/// An array as Vulkan gives it.
///
/// # Safety
/// As for [`pointers::slice`].
pub unsafe fn array<'a, T>(pointer: *const T, count: u32, name: &str) -> Outcome<&'a [T]> {
    // SAFETY: the caller's promise.
    unsafe { pointers::slice(pointer, count as usize, name) }
}
