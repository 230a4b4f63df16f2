//! The title's picture: scenes as plain data, and the two ways in which they are drawn.
//!
//! A [`World`] says what to draw in no platform's terms. [`Guest`] lays it out as the console's driver would, for
//! RDNA code. [`Native`] draws it on Vulkan from the GLSL source's own SPIR-V, and [`compare`] judges one by the other.

mod compare;
mod guest;
mod meshes;
mod native;
mod pipeline;
mod plaza;
mod scenes;
mod textures;
mod vector;
mod world;

pub use compare::{Difference, compare};
pub use guest::Guest;
pub use native::{Native, NativeError};
pub use pipeline::{Binding, Pipeline, Stage, pipelines};
pub use plaza::{Plaza, Quality};
pub use world::{Draw, Format, Frame, Image, Resource, Sampler, Shape, World};
