//! A draw's call: resolves its vertex and pixel stages, and gives them one interface.

use hotshade_plugin_api::compile::{ColorTarget, Role, Varying};

use super::resolve::Request;
use super::{Draw, Error, GuestMemory, Resolved, Runtime, Shader};
use crate::plan::Link;

/// Each round past the first takes a swap of plugins that falls within it.
const MAX_ROUNDS: usize = 8;

/// The shaders of a draw, and what they draw to.
#[derive(Clone, Copy, Debug)]
pub struct Stages<'a> {
    /// Either one shader that has all the stages, or the vertex stage and then the pixel stage. Two need layouts
    /// that share no binding and no push constant.
    pub shaders: &'a [(&'a Shader, Draw<'a>)],
    /// What each colour export is written to. Those past the end are dropped.
    pub targets: &'a [ColorTarget],
}

impl Runtime {
    /// Does for each shader of a draw what [`resolve`](Self::resolve) does, into the result at its position, and links
    /// them. After an error, no result has a module.
    pub fn resolve_stages(
        &self,
        stages: &Stages<'_>,
        memory: &mut dyn GuestMemory,
        into: &mut [Resolved],
    ) -> Result<(), Error> {
        self.link(stages, false, memory, into).inspect_err(|_| into.iter_mut().for_each(Resolved::clear))
    }

    /// Likewise for [`preview`](Self::preview). A vertex stage with no pixel stage keeps all its parameters.
    pub fn preview_stages(
        &self,
        stages: &Stages<'_>,
        memory: &mut dyn GuestMemory,
        into: &mut [Resolved],
    ) -> Result<(), Error> {
        self.link(stages, true, memory, into).inspect_err(|_| into.iter_mut().for_each(Resolved::clear))
    }

    fn link(
        &self,
        stages: &Stages<'_>,
        assumes: bool,
        memory: &mut dyn GuestMemory,
        into: &mut [Resolved],
    ) -> Result<(), Error> {
        let mut serve = |(shader, draw): &(&Shader, Draw<'_>), partner: Option<&[Varying]>, into: &mut Resolved| {
            let link = Link { partner, targets: stages.targets };
            self.serve(Request { shader, draw, memory: &mut *memory, link, assumes }, into)
        };
        match (stages.shaders, into) {
            ([only], [into, ..]) => serve(only, None, into),
            ([vertex, pixel], [for_vertex, for_pixel, ..])
                if is_only(vertex.0, Role::VERTEX) && is_only(pixel.0, Role::PIXEL) =>
            {
                serve(pixel, None, for_pixel)?;
                // The pixel stage goes again if the vertex stage passes it the primitive's number, or after a swap.
                for _ in 0..MAX_ROUNDS {
                    serve(vertex, Some(varyings(for_pixel)), for_vertex)?;
                    if varyings(for_vertex) != varyings(for_pixel) {
                        serve(pixel, Some(varyings(for_vertex)), for_pixel)?;
                    }
                    if varyings(for_vertex) == varyings(for_pixel) {
                        return Ok(());
                    }
                }
                Err(Error::Invalid("the frontend gave stages that cannot share an interface".into()))
            }
            _ => Err(Error::Invalid(
                "a draw has one shader, or a vertex shader and then a pixel shader, and a result for each".into(),
            )),
        }
    }
}

fn is_only(shader: &Shader, role: Role) -> bool {
    shader.source().programs.iter().all(|program| program.role == role || program.role == Role::CALLEE)
}

fn varyings(resolved: &Resolved) -> &[Varying] {
    &resolved.resources.shapes().varyings
}
