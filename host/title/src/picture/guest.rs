//! A world as the console's driver would lay it out: guest memory with gfx10 descriptors, and user data.

use std::ops::Range;

use super::pipeline::{PUSH_WORDS, SETS, UserData};
use super::{Draw, Format, Image, Pipeline, Resource, Sampler, Shape, World};

/// The code completes its 32-bit pointers with this address's high word.
const TABLES_ADDRESS: u64 = 0x2_1000_0000;
const CODE_ADDRESS: u64 = 0x5_0000_0000;
const DATA_ADDRESS: u64 = 0x6_0000_0000;
/// Code and images start at multiples of this, and so do the rows of an image.
const ALIGNMENT: usize = 256;

/// A descriptor's `OOB_SELECT`: what it checks against its count of records.
#[derive(Clone, Copy)]
enum Bounds {
    IndexAndOffset = 0,
    Index = 1,
    Bytes = 3,
}

/// What an emulator would see of a world.
pub struct Guest {
    /// Addresses and contents. None lies where the title's compute part has any.
    pub memory: Vec<(u64, Vec<u8>)>,
    /// Where each resource lies.
    pub resources: Vec<Range<u64>>,
    /// Each pipeline that is drawn with, and the addresses of its two stages.
    pub pipelines: Vec<(&'static Pipeline, [u64; 2])>,
    /// For each draw, its position among `pipelines`, and each stage's user data.
    pub draws: Vec<(usize, [[u32; 32]; 2])>,
}

/// A region of guest memory that is being filled.
struct Heap(u64, Vec<u8>);

impl Heap {
    fn add(&mut self, bytes: &[u8]) -> Range<u64> {
        let start = self.0 + self.1.len() as u64;
        self.1.extend_from_slice(bytes);
        self.1.resize(self.1.len().next_multiple_of(ALIGNMENT), 0);
        start..start + bytes.len() as u64
    }

    fn add_table(&mut self, words: &[u32]) -> u32 {
        self.add(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).start as u32
    }
}

impl Guest {
    /// Lays a world out. Worlds with different numbers can share one guest's memory.
    pub fn new(world: &World, number: u8) -> Self {
        let heap = |address: u64, room: u32| Heap(address + (u64::from(number) << room), Vec::new());
        let (mut tables, mut code, mut data) =
            (heap(TABLES_ADDRESS, 22), heap(CODE_ADDRESS, 22), heap(DATA_ADDRESS, 32));
        let place = |resource: &Resource| match resource {
            Resource::Buffer(bytes) | Resource::Texels(_, bytes) => data.add(bytes),
            Resource::Image(image) if image.levels.is_empty() => data.add(&vec![0; resource.size()]),
            Resource::Image(image) => data.add(&linear_layout(image)),
        };
        let resources = world.resources.iter().map(place).collect();
        let mut guest = Self { memory: Vec::new(), resources, pipelines: Vec::new(), draws: Vec::new() };
        for draw in &world.draws {
            let known = guest.pipelines.iter().position(|(pipeline, _)| std::ptr::eq(*pipeline, draw.pipeline));
            let pipeline = known.unwrap_or_else(|| {
                guest
                    .pipelines
                    .push((draw.pipeline, draw.pipeline.stages.each_ref().map(|it| code.add(it.code).start)));
                guest.pipelines.len() - 1
            });
            guest.draws.push((pipeline, guest.user_data(world, draw, &mut tables)));
        }
        guest.memory = [tables, code, data].map(|Heap(address, bytes)| (address, bytes)).into();
        guest
    }

    /// What a depth image holds once it is cleared.
    pub fn cleared(&self, depth: usize) -> Vec<u8> {
        1f32.to_le_bytes().repeat((self.resources[depth].end - self.resources[depth].start) as usize / 4)
    }

    /// Writes a draw's tables as RADV lays them out, and points the registers at them.
    fn user_data(&self, world: &World, draw: &Draw, tables: &mut Heap) -> [[u32; 32]; 2] {
        let mut sets = [const { Vec::new() }; SETS as usize];
        for (binding, &resource) in draw.pipeline.bindings.iter().zip(&draw.bound) {
            let (set, range) = (&mut sets[binding.set as usize], &self.resources[resource]);
            match &world.resources[resource] {
                Resource::Buffer(_) => set.extend(buffer_descriptor(range, 0, None, Bounds::Bytes)),
                Resource::Texels(format, _) => {
                    set.extend(buffer_descriptor(range, format.bytes, Some(*format), Bounds::IndexAndOffset));
                }
                Resource::Image(image) => {
                    set.resize(set.len().next_multiple_of(8), 0);
                    // Between the two is room for a mask of fragments, which only multisampling has.
                    set.extend(
                        [&image_descriptor(range.start, image)[..], &[0; 12], &sampler_descriptor(image.sampler)]
                            .concat(),
                    );
                }
            }
        }
        let mut push = draw.push.clone();
        push.resize(PUSH_WORDS, 0);
        let stream = |[vertices, _]: [usize; 2]| {
            buffer_descriptor(&self.resources[vertices], draw.pipeline.stride, None, Bounds::Index)
        };
        let (sets, push_address) = (sets.map(|set| tables.add_table(&set)), tables.add_table(&push));
        let stream = draw.mesh.map_or(0, |mesh| tables.add_table(&stream(mesh)));
        draw.pipeline.stages.each_ref().map(|stage| {
            let mut registers = [0; 32];
            for &(register, held) in &stage.user_data {
                registers[register] = match held {
                    UserData::Set(set) => sets[set],
                    UserData::PushAddress => push_address,
                    UserData::PushWord(word) => push[word],
                    UserData::Stream => stream,
                    UserData::HalfSide(axis) => (world.viewport(draw)[axis] as f32 / 2.0).to_bits(),
                    UserData::Constant(value) => value,
                };
            }
            registers
        })
    }
}

/// Each slice in turn, with its levels from the smallest and its rows padded.
fn linear_layout(image: &Image) -> Vec<u8> {
    let mut laid = Vec::new();
    for slice in 0..image.size[2] as usize {
        for (level, texels) in image.levels.iter().enumerate().rev() {
            let [width, height] = image.level_size(level as u32).map(|side| side as usize);
            for row in texels.chunks(width * image.format.bytes as usize).skip(slice * height).take(height) {
                laid.extend_from_slice(row);
                laid.resize(laid.len().next_multiple_of(ALIGNMENT), 0);
            }
        }
    }
    laid
}

/// The four `DST_SEL` fields: the stored channels, then 0 for a missing colour and 1 for a missing alpha.
fn selectors(channels: u32) -> u32 {
    (0..4).map(|at| (if at < channels { 4 + at } else { u32::from(at == 3) }) << (3 * at)).sum()
}

fn buffer_descriptor(range: &Range<u64>, stride: u32, format: Option<Format>, bounds: Bounds) -> [u32; 4] {
    let (channels, number) = format.map_or((4, Format::R32F.guest), |format| (format.channels, format.guest));
    let records = (range.end - range.start) as u32 / stride.max(1);
    let last = selectors(channels) | number << 12 | 1 << 24 | (bounds as u32) << 28;
    [range.start as u32, (range.start >> 32) as u32 | stride << 16, records, last]
}

fn image_descriptor(address: u64, image: &Image) -> [u32; 8] {
    assert!(image.levels.len() < 2 || image.size[..2].iter().all(|side| side.is_power_of_two()), "levels must halve");
    let ([width, height, slices], last_level) = (image.size.map(|side| side - 1), image.level_count() - 1);
    let kind = match image.shape {
        Shape::Flat => 9,
        Shape::Volume => 10,
        Shape::Cube => 11,
    };
    [
        (address >> 8) as u32,
        (address >> 40) as u32 | image.format.guest << 20 | width << 30,
        width >> 2 | height << 14 | 1 << 31,
        selectors(image.format.channels) | last_level << 16 | kind << 28,
        slices,
        last_level << 4,
        0,
        0,
    ]
}

fn sampler_descriptor(sampler: Sampler) -> [u32; 4] {
    const CLAMP_EACH_AXIS: u32 = 2 | 2 << 3 | 2 << 6;
    const LESS_OR_EQUAL: u32 = 3 << 12;
    const EVERY_LEVEL: u32 = (15 * 256) << 12;
    const LINEAR: u32 = 1 << 20 | 1 << 22 | 2 << 26;
    const NEAREST: u32 = 1 << 26;
    const TRUNCATE: u32 = 1 << 27;
    let (addressing, filters) = match sampler {
        Sampler::Repeat => (0, LINEAR),
        Sampler::Clamp => (CLAMP_EACH_AXIS, LINEAR),
        Sampler::Nearest => (CLAMP_EACH_AXIS | TRUNCATE, NEAREST),
        Sampler::Shadow => (CLAMP_EACH_AXIS | LESS_OR_EQUAL, LINEAR),
    };
    [addressing, EVERY_LEVEL, filters, 0]
}
