//! The long scenes that the compile and GPU suites share: a lit surface, a post-processing step and a skinned mesh.
//!
//! `make_code.py` compiles each for every kind of vertex stage, at both wave sizes.

mod worlds;

use hotshade::job::{DrawCall, DrawTarget, Indices, Memory};
use hotshade::runtime::Code;
use hotshade_plugin_api::compile::{Register, Role};
use hotshade_title::picture::{Guest, Pipeline, World};

/// The scenes, whose names begin those of their pipelines.
pub const NAMES: [&str; 3] = ["pbr", "post", "skinning"];

/// Every variant of every scene.
pub fn pipelines() -> &'static [Pipeline] {
    Pipeline::unpack(include_bytes!("../scenes.bin"))
}

/// One draw, for the source and for the guest.
pub struct Scene {
    pub world: World,
    guest: Guest,
}

impl Scene {
    /// `side` is a multiple of 64, which scales the targets, the textures and the meshes.
    pub fn new(pipeline: &'static Pipeline, side: u32) -> Self {
        let world = worlds::make(pipeline, side);
        Self { guest: Guest::new(&world, 0), world }
    }

    pub fn memory(&self) -> Memory {
        Memory::with_contents(&self.guest.memory)
    }

    /// The vertex stage, and then the pixel stage.
    pub fn code(&self) -> [Code; 2] {
        let (pipeline, addresses) = self.guest.pipelines[0];
        let size = |stage: usize| Some(pipeline.stages[stage].size.into());
        [(0, Role::VERTEX), (1, Role::PIXEL)].map(|(at, role)| Code { role, address: addresses[at], size: size(at) })
    }

    pub fn registers(&self) -> Vec<Register> {
        self.guest.pipelines[0].0.registers.iter().map(|&[id, value]| Register { id, value }).collect()
    }

    pub fn user_data(&self, stage: usize) -> &[u32] {
        &self.guest.draws[0].1[stage]
    }

    pub fn call(&self) -> DrawCall {
        let (world, address) = (&self.world, |resource: usize| self.guest.resources[resource].start);
        let target = |image: &usize| DrawTarget {
            address: address(*image),
            format: world.image(*image).format.name.parse().expect("the scenes draw to formats that jobs have"),
        };
        let draw = &world.draws[0];
        let [width, height] = world.viewport(draw);
        DrawCall {
            vertices: world.vertices(draw),
            instances: draw.instances,
            indices: draw.mesh.map(|[_, indices]| Indices::U16(address(indices))),
            width,
            height,
            targets: draw.targets.iter().map(target).collect(),
            depth: None,
            ..Default::default()
        }
    }
}
