//! Draws triangles: runs the vertex stage, finds each triangle's quads, runs the pixel stage, and writes its targets.
//!
//! Edges are evaluated in homogeneous coordinates, so a triangle is never cut: each pixel is tested against the near,
//! far and clip planes instead.

use super::convert::Conversion;
use super::interface::{Exports, Inputs, Pixel};
use super::{Dispatch, Interpreter, Memory, Report, RunError, UNSPECIFIED};
use crate::compile::BufferShape;
use crate::ir::{Formatted, OutputKind, Property, Stage};

/// Vertices snap to this many steps in a pixel.
const SUBPIXELS: f64 = 256.0;

/// A list of triangles, drawn with one sample for each pixel, no culling and no blending.
///
/// Clip space is Vulkan's, the viewport is the whole target, and a triangle that runs anticlockwise faces front.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draw<'a> {
    /// What the vertex stage is given. Its `groups` do not count, and its limits hold for the whole draw.
    pub vertex: Dispatch<'a>,
    /// What the pixel stage is given, likewise.
    pub pixel: Dispatch<'a>,
    /// The id of each vertex, three for a triangle.
    pub vertices: &'a [u32],
    /// How often the list is drawn.
    pub instances: u32,
    /// The width and the height of every target.
    pub size: [u32; 2],
    /// For each colour export: the guest address of its unpadded rows, and their gfx10 buffer format.
    pub targets: &'a [(u64, u8)],
    /// The guest address of 32-bit depths. A pixel passes if its own is less, and then writes it.
    pub depth: Option<u64>,
}

impl Interpreter {
    /// Draws with this vertex stage and a pixel stage.
    #[doc(hidden)]
    pub fn draw(&self, pixel: &Self, draw: &Draw<'_>, memory: &mut dyn Memory) -> Result<Report, RunError> {
        if (self.function.stage, pixel.function.stage) != (Stage::VERTEX, Stage::PIXEL) {
            return Err(RunError::Unsupported("a draw without a vertex and a pixel stage"));
        }
        let mut canvas = Canvas { draw, memory, report: Report::default() };
        for instance in 0..draw.instances {
            for (ids, primitive) in draw.vertices.as_chunks::<3>().0.iter().zip(0..) {
                let mut corners = Vec::new();
                for &vertex in ids {
                    let inputs = Inputs { vertex, instance, primitive, launched: 1, ..Inputs::default() };
                    let [exports, ..] = self.run_wave(&draw.vertex, inputs, canvas.memory, &mut canvas.report)?.exports;
                    corners.push(exports);
                }
                if let Some(triangle) = Triangle::new(&corners, draw.size) {
                    let inputs =
                        Inputs { primitive, is_front: triangle.is_front, corners: &corners, ..Inputs::default() };
                    triangle.quads().try_for_each(|quad| canvas.shade(pixel, &triangle, quad, inputs))?;
                }
            }
        }
        Ok(canvas.report)
    }
}

struct Triangle<'a> {
    corners: &'a [Exports],
    /// For each vertex, its weight over w at a point of the screen is the dot product of this with (x, y, 1).
    edges: [[f64; 3]; 3],
    is_front: bool,
    /// The pixels that it may cover, along x and y.
    bounds: [std::ops::Range<u32>; 2],
}

impl<'a> Triangle<'a> {
    fn new(corners: &'a [Exports], size: [u32; 2]) -> Option<Self> {
        let is_culled = |plane| corners.iter().all(|corner| corner.float(OutputKind::CULL_DISTANCE, plane, 0) < 0.0);
        let points: [[f64; 3]; 3] = std::array::from_fn(|corner| {
            let [x, y, _, w] = [0, 1, 2, 3].map(|axis| corners[corner].float(OutputKind::POSITION, 0, axis));
            let [x, y] = [(x, size[0]), (y, size[1])].map(|(clip, side)| (clip + w) * f64::from(side) / 2.0);
            let snapped = |at: f64| if w > 0.0 { (at / w * SUBPIXELS).round_ties_even() / SUBPIXELS * w } else { at };
            [snapped(x), snapped(y), w]
        });
        let edges = [(1, 2), (2, 0), (0, 1)].map(|(from, to)| {
            let (a, b) = (points[from], points[to]);
            [(1, 2), (2, 0), (0, 1)].map(|(first, second)| a[first] * b[second] - a[second] * b[first])
        });
        let area = dot(edges[0], points[0]);
        let bounds = [0, 1].map(|axis| match points.map(|point| point[axis] / point[2]) {
            [a, b, c] if points.iter().all(|point| point[2] > 0.0) => {
                a.min(b).min(c) as u32..(a.max(b).max(c).ceil() as u32).min(size[axis])
            }
            _ => 0..size[axis],
        });
        let edges = edges.map(|edge| edge.map(|term| term / area));
        (area.is_normal() && !(0..8).any(is_culled)).then_some(Self { corners, edges, is_front: area < 0.0, bounds })
    }

    /// The top left pixel of each quad that it may cover.
    fn quads(&self) -> impl Iterator<Item = [u32; 2]> {
        let along = |axis: usize| (self.bounds[axis].start & !1..self.bounds[axis].end).step_by(2);
        along(1).flat_map(move |y| along(0).map(move |x| [x, y]))
    }

    /// A pixel's place in the triangle's plane, and whether it is covered.
    fn locate(&self, [x, y]: [u32; 2]) -> (Pixel, bool) {
        let centre = [f64::from(x) + 0.5, f64::from(y) + 0.5, 1.0];
        let over_w = self.edges.map(|edge| dot(edge, centre));
        let each = |kind, index, component| [0, 1, 2].map(|corner| self.corners[corner].float(kind, index, component));
        let (inverse_w, z) = (over_w.iter().sum::<f64>(), dot(over_w, each(OutputKind::POSITION, 0, 2)));
        let w = each(OutputKind::POSITION, 0, 3);
        let weights = [over_w.map(|weight| weight / inverse_w), [0, 1, 2].map(|corner| over_w[corner] * w[corner])];

        // A pixel on an edge belongs to the triangle that lies to its right, or else below it.
        let is_inside =
            over_w.iter().zip(self.edges).all(|(weight, [right, down, _])| (*weight, right, down) > (0., 0., 0.));
        let is_clipped = |plane| dot(over_w, each(OutputKind::CLIP_DISTANCE, plane, 0)) < 0.0;
        let is_covered = is_inside
            && x < self.bounds[0].end
            && y < self.bounds[1].end
            && (0.0..=1.0).contains(&(z as f32))
            && !(0..8).any(is_clipped);
        (Pixel { position: [centre[0], centre[1], z, inverse_w].map(|number| number as f32), weights }, is_covered)
    }
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

struct Canvas<'a> {
    draw: &'a Draw<'a>,
    memory: &'a mut dyn Memory,
    report: Report,
}

impl Canvas<'_> {
    fn shade(
        &mut self,
        stage: &Interpreter,
        triangle: &Triangle<'_>,
        [left, top]: [u32; 2],
        mut inputs: Inputs<'_>,
    ) -> Result<(), RunError> {
        let tests_early = stage.function.properties.has(Property::EARLY_TESTS);
        let width = u64::from(self.draw.size[0]);
        let places = [0, 1, 2, 3].map(|lane| [left + lane % 2, top + lane / 2]);
        let numbers = places.map(|[x, y]| u64::from(y) * width + u64::from(x));
        for lane in 0..4 {
            let (pixel, is_covered) = triangle.locate(places[lane]);
            let is_launched = is_covered && (!tests_early || self.passes_depth(numbers[lane], pixel.position[2]));
            (inputs.pixels[lane], inputs.launched) = (pixel, inputs.launched | u8::from(is_launched) << lane);
        }
        if inputs.launched == 0 {
            return Ok(());
        }

        let outputs = stage.run_wave(&self.draw.pixel, inputs, self.memory, &mut self.report)?;
        for lane in (0..4).filter(|lane| (inputs.launched & !outputs.killed) >> lane & 1 != 0) {
            let exports = &outputs.exports[lane];
            let depth = exports.word(OutputKind::DEPTH, 0, 0).map_or(inputs.pixels[lane].position[2], f32::from_bits);
            let is_covered = exports.word(OutputKind::COVERAGE, 0, 0).is_none_or(|samples| samples & 1 != 0);
            if is_covered && (tests_early || self.passes_depth(numbers[lane], depth.clamp(0.0, 1.0))) {
                self.write_colors(numbers[lane], exports);
            }
        }
        Ok(())
    }

    fn passes_depth(&mut self, pixel: u64, depth: f32) -> bool {
        let Some(address) = self.draw.depth.map(|start| start.wrapping_add(4 * pixel)) else { return true };
        let mut stored = [0; 4];
        let is_there = self.memory.read(address, &mut stored);
        self.report.note(address, is_there);
        depth < f32::from_le_bytes(stored) && self.memory.write(address, &depth.to_le_bytes())
    }

    /// A component that was not exported stays as it is.
    fn write_colors(&mut self, pixel: u64, exports: &Exports) {
        for (&(start, format), index) in self.draw.targets.iter().zip(0..8) {
            let color = [0, 1, 2, 3].map(|component| exports.word(OutputKind::COLOR, index, component));
            let how = Formatted { components: 4, format, half: false, coherent: false };
            let conversion = Conversion::new(how, BufferShape::RAW);
            let (size, mut element) = (conversion.bytes() as usize, [[0; 4]; 4]);
            let address = start.wrapping_add(pixel * size as u64);
            let is_there = self.memory.read(address, &mut element.as_flattened_mut()[..size]);
            self.report.note(address, is_there);
            let (old, new) =
                (element.map(u32::from_le_bytes), conversion.store(color.map(|it| it.unwrap_or(UNSPECIFIED))));
            let written = conversion.bits_of(color.map(|word| word.is_some()));
            let element =
                [0, 1, 2, 3].map(|word| (new[word] & written[word] | old[word] & !written[word]).to_le_bytes());
            self.memory.write(address, &element.as_flattened()[..size]);
        }
    }
}
