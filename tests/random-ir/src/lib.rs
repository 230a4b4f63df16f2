//! Seeded random programs, shaped like the guest's: registers that are written under EXEC, and a phi for each of them
//! wherever paths meet.
//!
//! Every program ends, has no races and never looks at an unspecified value. So any correct pass or backend must
//! leave memory exactly as the interpreter does.

mod flow;
mod memory;
mod stages;
mod values;

use hotshade_plugin_api::compile::Properties;
use hotshade_plugin_api::ir::interpreter::{Dispatch, Interpreter, Region};
use hotshade_plugin_api::ir::{Builder, Function, Property, Stage};

use flow::{Label, Registers};
use memory::Places;
pub use stages::{SIZE, TARGET_FORMAT, partner};

/// What programs may contain.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The stage that they run in.
    pub stage: Stage,
    /// About how many statements there are. Each is a few instructions.
    pub statements: u32,
    /// Float ops and conversions.
    pub floats: bool,
    /// Results that a device need not match bit for bit, even with exact floats: the payloads of NaNs, `rcp` to
    /// `cos`, and formats that hold floats.
    pub host_specific: bool,
    /// Ops across lanes, and scalars that outlive a branch on EXEC. Without them, lanes could run one at a time.
    pub cross_lane: bool,
    /// Loops with several ways in.
    pub irreducible: bool,
    /// Accesses by address, beside those through buffers.
    pub pointers: bool,
}

impl Default for Options {
    /// Everything, in a compute stage.
    fn default() -> Self {
        Self {
            stage: Stage::COMPUTE,
            statements: 40,
            floats: true,
            host_specific: true,
            cross_lane: true,
            irreducible: true,
            pointers: true,
        }
    }
}

/// A program with its inputs.
pub struct Case {
    /// The program, before the plan is sliced out.
    pub function: Function,
    /// A pointer to its table of descriptors, then two numbers.
    pub user_data: [u32; 4],
    /// How many workgroups run, along each axis.
    pub groups: [u32; 3],
    /// All the guest memory that it touches, as it is at the start.
    pub memory: Region,
}

impl Case {
    /// The program for a seed.
    pub fn new(seed: u64, options: Options) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let [width, height] = [[32, 1], [64, 1], [8, 8], [20, 2], [96, 1]][random.usize(..5)];
        let properties = Properties::from_iter([
            (Property::WAVE_SIZE, 32 << random.u32(..2)),
            (Property::GROUP_SIZE_X, width),
            (Property::GROUP_SIZE_Y, height),
            (Property::GROUP_SIZE_Z, 1),
            (Property::SHARED_BYTES, width * height * u64::from(memory::SLOT_BYTES)),
            (Property::PRIVATE_BYTES, memory::SLOT_BYTES.into()),
        ]);
        let is_compute = options.stage == Stage::COMPUTE;
        let of_draws =
            |(property, _): &(Property, u64)| matches!(*property, Property::WAVE_SIZE | Property::PRIVATE_BYTES);
        let properties = properties.iter().filter(|it| is_compute || of_draws(it)).collect();
        let mut function = Function::new(options.stage, properties);
        let groups = [random.u32(1..3), 1, 1];
        let threads = if is_compute { groups[0] * (width * height) as u32 } else { SIZE[0] * SIZE[1] };
        let memory = memory::contents(&mut random, threads, options);
        let user_data = [memory.address as u32, (memory.address >> 32) as u32, random.u32(..), random.u32(..8)];

        let mut ir = Builder::new(&mut function);
        let places = Places::new(&mut ir);
        let registers = Registers::new(&mut ir, &places, seed.is_multiple_of(2));
        let mut writer =
            Writer { ir, random, options, registers, places, labels: Vec::new(), depth: 0, may_skip: false };
        writer.fill_registers();
        writer.statements(options.statements);
        writer.store_results();
        writer.end();
        writer.fill_phis();
        Self { function, user_data, groups, memory }
    }

    /// The memory that the interpreter leaves after running this program, or what a pass has made of it.
    ///
    /// # Panics
    /// If the function is not valid, does not end, or reaches outside the memory.
    pub fn interpret(&self, function: &Function) -> Region {
        let interpreter = Interpreter::new(function.clone()).unwrap_or_else(|error| panic!("{error}\n{function}"));
        let dispatch = Dispatch { groups: self.groups, user_data: &self.user_data, ..Dispatch::default() };
        let mut memory = self.memory.clone();
        let other = || Interpreter::new(partner(function.stage)).expect("the partner is valid");
        let report = match function.stage {
            Stage::VERTEX => interpreter.draw(&other(), &stages::draw(dispatch), &mut memory),
            Stage::PIXEL => other().draw(&interpreter, &stages::draw(dispatch), &mut memory),
            _ => interpreter.run(&dispatch, &mut memory),
        };
        assert_eq!(report.expect("the program ends").first_dropped, None);
        memory
    }

    /// The guest address of a draw's target.
    pub fn target(&self) -> u64 {
        self.memory.address + u64::from(memory::TARGET)
    }
}

struct Writer<'f> {
    ir: Builder<'f>,
    random: fastrand::Rng,
    options: Options,
    registers: Registers,
    places: Places,
    labels: Vec<Label>,
    /// How many constructs are open.
    depth: u32,
    /// Whether other lanes have a say in how often this code runs.
    may_skip: bool,
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn statements(&mut self, mut count: u32) {
        while count > 0 {
            let nested = self.random.u32(..count);
            match self.random.u32(..23) {
                0..3 if self.depth < 3 => {
                    self.construct(nested);
                    count -= nested;
                }
                3..7 => self.access(),
                7..9 if self.options.cross_lane => self.cross_lane(),
                9 | 10 if self.options.cross_lane || !self.may_skip => self.compute(true),
                11 if self.options.floats => self.read_image(),
                12 if self.stage() == Stage::PIXEL => self.read_parameter(),
                13 if self.stage() == Stage::PIXEL && self.depth == 0 => self.kill(),
                _ => self.compute(false),
            }
            count -= 1;
        }
    }
}
