//! Where an executor binds each stage's resources, and the resolving that both executors do alike.

use hotshade_plugin_api::compile::ColorTarget;

use super::{DrawCall, Memory, Program};
use crate::job::MAX_TARGETS;
use crate::runtime::{Draw, Error, Layout, Resolved, Runtime, Stages};

/// A compute stage has set 0 and 128 bytes of push constants. A draw's stages have a set each, and halve the bytes.
#[derive(Clone, Debug)]
pub struct Layouts {
    /// The default layout.
    pub compute: Layout,
    /// Set 0, and the first half.
    pub vertex: Layout,
    /// Set 1, and the second half.
    pub pixel: Layout,
}

/// For the 128 bytes that every device has.
impl Default for Layouts {
    fn default() -> Self {
        Self::new(128)
    }
}

impl Layouts {
    pub(crate) fn new(push_bytes: u32) -> Self {
        let half = push_bytes / 8 * 4;
        let layout = |set| Layout::in_set(set, set * half..(set + 1) * half).expect("the halves are whole words");
        Self { compute: Layout::default(), vertex: layout(0), pixel: layout(1) }
    }

    /// Resolves a compute stage; or with `call`, a vertex and a pixel stage.
    pub(crate) fn resolve<const N: usize>(
        &self,
        runtime: &Runtime,
        programs: [Program<'_>; N],
        call: Option<&DrawCall>,
        mut memory: &Memory,
        into: &mut [Resolved],
    ) -> Result<(), Error> {
        let layouts = if call.is_some() { [&self.vertex, &self.pixel] } else { [&self.compute; 2] };
        let shaders: [_; N] = std::array::from_fn(|stage| {
            (programs[stage].shader, Draw { user_data: programs[stage].user_data, layout: layouts[stage] })
        });
        let mut targets = [ColorTarget::NONE; MAX_TARGETS];
        for (kind, target) in targets.iter_mut().zip(call.iter().flat_map(|call| &call.targets)) {
            *kind = target.format.kind();
        }
        runtime.resolve_stages(&Stages { shaders: &shaders, targets: &targets }, &mut memory, into)
    }
}
