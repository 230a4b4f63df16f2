//! The title's renderer: turns the scenes into a [`World`], and a frame's number into a [`Frame`].
//!
//! A frame draws the sun's shadow map, the things and the sky in floats, a small bloom, and the final picture.

use std::collections::HashMap;
use std::f32::consts::TAU;

use super::meshes::{Form, Mesh, SERPENT_LENGTH};
use super::scenes::{COLUMNS, LAMP_HEIGHT, LAMP_RING, LAMPS, SCENES, Scene, Thing};
use super::vector::{Vector, bytes, projection};
use super::{Draw, Format, Frame, Resource, Sampler, World, pipelines, textures};
use crate::Script;

/// Half the side of what the sun sees.
const SUN_REACH: f32 = 13.0;
/// The tangent of half the eye's vertical angle.
const EYE_SLOPE: f32 = 0.42;
const BONES: u32 = 12;

/// How finely the plaza is drawn.
#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// The final picture's width and height.
    pub size: [u32; 2],
    /// The scene is drawn with so many samples along each side of a pixel.
    samples: u32,
    shadow_side: u32,
    texture_side: u32,
    mesh_detail: u16,
    bloom_taps: u32,
}

impl Quality {
    /// Coarse enough for a software device to draw in every frame.
    pub const PLAY: Self =
        Self { size: [128, 72], samples: 1, shadow_side: 128, texture_side: 64, mesh_detail: 1, bloom_taps: 6 };
    /// For looking at.
    pub const SCREENSHOT: Self =
        Self { size: [768, 432], samples: 2, shadow_side: 2048, texture_side: 256, mesh_detail: 5, bloom_taps: 48 };
}

/// The title's scenes at one quality.
pub struct Plaza {
    /// All that they use.
    pub world: World,
    /// The `rgba8` target that a frame ends in.
    pub picture: usize,
    /// What several draws bind, by its name in the GLSL.
    shared: HashMap<&'static str, usize>,
    depth: usize,
    /// The draws of each scene.
    scenes: Vec<Vec<usize>>,
}

impl Plaza {
    /// Makes the meshes and the textures.
    pub fn new(quality: Quality) -> Self {
        let mut world = World::default();
        let [width, height] = quality.size.map(|side| side * quality.samples);
        let picture = world.add_target(Format::RGBA8, quality.size, Sampler::Clamp);
        let depth = world.add_target(Format::DEPTH, [width, height], Sampler::Nearest);
        let shared = HashMap::from([
            ("Frame", world.add(Resource::Buffer(uniforms(&SCENES[0], 0.0, 1.0)))),
            ("Bones", world.add(Resource::Buffer(bones(0.0)))),
            ("shadows", world.add_target(Format::DEPTH, [quality.shadow_side; 2], Sampler::Shadow)),
            ("scene", world.add_target(Format::RGBA16F, [width, height], Sampler::Clamp)),
            ("bloom", world.add_target(Format::RGBA16F, [width / 4, height / 4], Sampler::Clamp)),
            ("noise", world.add(Resource::Image(textures::noise(quality.texture_side)))),
            ("surroundings", world.add(Resource::Image(textures::surroundings(quality.texture_side / 2, COLUMNS)))),
            ("grade", world.add(Resource::Image(textures::grade()))),
        ]);
        let mut plaza = Self { world, picture, shared, depth, scenes: Vec::new() };
        plaza.add_scenes(quality);
        plaza
    }

    /// What the frame with this number draws. Each frame of a lap differs, and every lap is the same.
    pub fn frame(&self, number: u64) -> Frame {
        let (scene, time) =
            (Script::area(number) % SCENES.len(), TAU * (number % Script::LAP) as f32 / Script::LAP as f32);
        let [width, height, _] = self.world.image(self.picture).size;
        Frame {
            updates: vec![
                (self.shared["Frame"], uniforms(&SCENES[scene], time, width as f32 / height as f32)),
                (self.shared["Bones"], bones(time)),
            ],
            clears: vec![self.shared["shadows"], self.depth],
            draws: self.scenes[scene].clone(),
        }
    }

    fn add_scenes(&mut self, quality: Quality) {
        let [paving, bricks] = [textures::PAVING, textures::BRICKS]
            .map(|masonry| masonry.images(quality.texture_side).map(|image| self.world.add(Resource::Image(image))));
        let (scene, bloom, shadows) = (self.shared["scene"], self.shared["bloom"], self.shared["shadows"]);
        let spread = vec![0.03f32.to_bits(), 0.053f32.to_bits(), 1.2f32.to_bits(), quality.bloom_taps];
        let last = [
            Draw { targets: vec![scene], depth: Some(self.depth), ..self.draw("sky", &[]) },
            Draw { targets: vec![bloom], push: spread, ..self.draw("bloom", &[]) },
            Draw { targets: vec![self.picture], ..self.draw("post", &[]) },
        ];
        let mut meshes: HashMap<Form, [usize; 2]> = HashMap::new();
        for things in SCENES.iter().map(Scene::things) {
            let (mut cast, mut seen) = (Vec::new(), Vec::new());
            for thing in things {
                let mesh = *meshes.entry(thing.form).or_insert_with(|| {
                    let Mesh { vertices, indices } = Mesh::new(thing.form, quality.mesh_detail);
                    [vertices, indices].map(|bytes| self.world.add(Resource::Buffer(bytes)))
                });
                let [albedo, relief] = if thing.form == Form::Floor { paving } else { bricks };
                let own = [
                    ("Object", self.world.add(Resource::Buffer(object(&thing)))),
                    ("albedo", albedo),
                    ("relief", relief),
                ];
                let draw = |name, depth| Draw {
                    mesh: Some(mesh),
                    instances: thing.instances,
                    depth: Some(depth),
                    ..self.draw(name, &own)
                };
                cast.extend(thing.shadow.map(|name| draw(name, shadows)));
                seen.push(Draw { targets: vec![scene], ..draw(thing.material, self.depth) });
            }
            let first = self.world.draws.len();
            self.world.draws.extend(cast.into_iter().chain(seen).chain(last.clone()));
            self.scenes.push((first..self.world.draws.len()).collect());
        }
    }

    /// One triangle with no targets yet, which binds its `own` resources and the shared ones by name.
    fn draw(&self, name: &str, own: &[(&str, usize)]) -> Draw {
        let pipeline = pipelines().iter().find(|pipeline| pipeline.name == name).expect("the fixture has it");
        let find = |name| own.iter().find(|(known, _)| *known == name).map_or_else(|| self.shared[name], |(_, it)| *it);
        let bound = pipeline.bindings.iter().map(|binding| find(binding.name)).collect();
        Draw { pipeline, bound, push: Vec::new(), mesh: None, instances: 1, targets: Vec::new(), depth: None }
    }
}

/// The block `Object`.
fn object(thing: &Thing) -> Vec<u8> {
    let Thing { turn, scale, repeats: [across, up], .. } = *thing;
    let axes = [Vector::around(1.0, turn + TAU / 4.0, 0.0), Vector::UP, Vector::around(1.0, turn, 0.0)];
    let [x, y, z] = axes.map(|axis| (axis * scale).with(0.0));
    bytes(&[x, y, z, thing.place.with(1.0), thing.tint.with(1.0), [across, up, TAU / thing.instances as f32, 0.0]])
}

/// The block `Frame`. The eye goes once round the plaza as the time goes from 0 to 2π.
fn uniforms(scene: &Scene, time: f32, aspect: f32) -> Vec<u8> {
    const NEAR: f32 = 0.3;
    const HAZE: f32 = 0.00022;
    let (eye, sun) = (Vector::around(8.7, time + 0.17, 3.5), scene.sun.unit());
    let [right, down, ahead] = (Vector::UP * 1.6 - eye).axes();
    let (across, up) = (EYE_SLOPE * aspect, EYE_SLOPE);
    // The far plane is at infinity, where the sky is.
    let to_clip =
        projection(eye, [(right * across.recip(), 0.0), (down * up.recip(), 0.0), (ahead, -NEAR), (ahead, 0.0)]);
    let [x, y, z] = (sun * -1.0).axes().map(|axis| axis * SUN_REACH.recip());
    let to_shadow = projection(Vector::UP, [(x, 0.0), (y, 0.0), (z * 0.25, 0.4), (Vector::default(), 1.0)]);

    let mut vectors = [to_clip, to_shadow].concat();
    vectors.extend([right * across, down * up, ahead].map(|axis| axis.with(0.0)));
    vectors.extend([
        eye.with(4.0 * time),
        sun.with(f32::from_bits(scene.lamplight.map_or(0, |_| LAMPS))),
        scene.sunlight.with(scene.exposure),
        scene.zenith.with(scene.cloudiness),
        scene.horizon.with(HAZE),
        scene.lamplight.unwrap_or_default().with(0.0),
    ]);
    vectors.extend(
        (0..LAMPS).map(|lamp| Vector::around(LAMP_RING, TAU * lamp as f32 / LAMPS as f32, 2.0 * LAMP_HEIGHT).with(6.0)),
    );
    bytes(&vectors)
}

/// The block `Bones`: a chain that sways in the xy plane, and a little out of it.
fn bones(time: f32) -> Vec<u8> {
    let length = SERPENT_LENGTH / (BONES - 3) as f32;
    let (mut vectors, mut joint) = (Vec::new(), Vector::UP * -length);
    for bone in 0..BONES {
        let along = bone as f32 - 1.0;
        let angle = (0.2 * along).clamp(0.0, 1.1) * (0.85 * along + 4.0 * time).sin();
        let (axis, (sine, cosine)) = (Vector::around(1.0, 0.15 * along, 0.0), (angle / 2.0).sin_cos());
        let (real, heading) = (axis * sine, Vector::UP * angle.cos() + axis.cross(Vector::UP) * angle.sin());
        // Half of the move that takes the joint from where the turn leaves it to where the chain has come.
        let half = (joint - heading * (along * length)) * 0.5;
        vectors.extend([real.with(cosine), (half * cosine + half.cross(real)).with(-half.dot(real))]);
        joint = joint + heading * length;
    }
    bytes(&vectors)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_lap_draws_with_every_pipeline_and_no_frame_does() {
        let plaza = Plaza::new(Quality::PLAY);
        let used = |frames: std::ops::Range<u64>| {
            let draws = frames.flat_map(|frame| plaza.frame(frame).draws);
            draws.map(|draw| plaza.world.draws[draw].pipeline.name).collect::<BTreeSet<_>>().len()
        };
        assert!(used(0..Script::LAP) == pipelines().len() && pipelines().len() >= 20);
        assert!((0..Script::LAP).all(|frame| used(frame..frame + 1) < pipelines().len()));
    }
}
