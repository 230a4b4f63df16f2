//! Where the emulator wants our resources in its pipeline layout.

use std::ops::Range;
use std::sync::Arc;

use hotshade_plugin_api::compile::{Binding, BindingRole, Specialisation};

use super::Error;
use crate::plan::Shapes;

/// The set and binding of each role, and the push constant bytes that we may use. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(Arc<Places>);

#[derive(Debug, PartialEq, Eq)]
struct Places {
    /// Sorted by role, so that equal layouts have equal keys.
    bindings: Vec<Binding>,
    push: Range<u32>,
}

impl Layout {
    /// Takes each role with its set and binding. A shader that needs a role which is left out is refused.
    ///
    /// Images take as many bindings as they need from that of their role on, so it must be the last of its set.
    pub fn new(roles: impl IntoIterator<Item = (BindingRole, u32, u32)>, push: Range<u32>) -> Result<Self, Error> {
        let mut bindings: Vec<_> =
            roles.into_iter().map(|(role, set, binding)| Binding { role, set, binding, count: 0 }).collect();
        bindings.sort_by_key(|it| it.role);
        for (index, Binding { role, set, binding, .. }) in bindings.iter().copied().enumerate() {
            let clashes = |other: &&Binding| other.role == role || (other.set, other.binding) == (set, binding);
            if let Some(other) = bindings[..index].iter().find(clashes) {
                let first = format!("{} at set {}, binding {}", other.role, other.set, other.binding);
                return Err(Error::Invalid(format!(
                    "the layout has {first}, and {role} at set {set}, binding {binding}"
                )));
            }
        }
        if let Some(images) = bindings.iter().find(|it| it.role == BindingRole::IMAGES)
            && let Some(later) = bindings.iter().find(|it| it.set == images.set && it.binding > images.binding)
        {
            return Err(Error::Invalid(format!("the layout has {} after the images in set {}", later.role, later.set)));
        }
        if push.start > push.end || !(push.start | push.end).is_multiple_of(4) {
            return Err(Error::Invalid(format!("the push range {push:?} is not made of whole words")));
        }
        Ok(Self(Arc::new(Places { bindings, push })))
    }

    /// Every role in one set, at the binding of its own number.
    pub fn in_set(set: u32, push: Range<u32>) -> Result<Self, Error> {
        let roles = (0..=BindingRole::IMAGES.0).map(|number| (BindingRole(number), set, number));
        Self::new(roles, push)
    }

    /// The push constant bytes that take the first draw words.
    pub fn push_range(&self) -> Range<u32> {
        self.0.push.clone()
    }

    pub(super) fn with_shapes<'a>(&'a self, shapes: &'a Shapes) -> Specialisation<'a> {
        Specialisation::new(&self.0.bindings, self.push_range(), &shapes.buffers)
            .with_images(&shapes.images, &shapes.samplers)
            .with_linkage(&shapes.varyings, &shapes.targets)
    }
}

/// Set 0, with each role at the binding of its own number, and the first 128 bytes of push constants.
impl Default for Layout {
    fn default() -> Self {
        Self::in_set(0, 0..128).expect("the roles have bindings of their own")
    }
}
