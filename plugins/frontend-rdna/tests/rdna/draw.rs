//! Draws one triangle over a small target in the IR's interpreter, with shaders that LLVM has assembled.

use std::rc::Rc;

use hotshade_frontend_rdna::Rdna;
use hotshade_plugin_api::compile::{Feature, Frontend, Program, Refusal, Register, Request, Role, Target, register};
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::ir::interpreter::{Dispatch, Draw, Interpreter, Region};

use crate::llvm;
use crate::wave::{read, write};

pub const SIDE: usize = 4;
/// Guest memory holds the target, of four raw words for a pixel, then the depths, then what a scene puts there.
const TARGET: u64 = 0x1_0000;
const DEPTHS_AT: usize = 0x100;
pub const DATA_AT: usize = 0x200;
pub const DATA: u64 = TARGET + DATA_AT as u64;
/// What the target holds where nothing is drawn.
pub const UNDRAWN: [u32; 4] = [0xcdcd_cdcd; 4];

/// From the vertex id in v0, gives v4 to v7 the corners (0, 0), (8, 0) and (0, 8) of the screen, with w = 1, 2 and 4.
/// v8 gets 10, 30 and 70 as floats, v9 those plus one, and v10 the id plus 7.
pub const CORNERS: &str = "
    v_lshlrev_b32 v7, v0, 1
    v_cvt_f32_u32 v7, v7
    v_and_b32 v4, 1, v0
    v_lshrrev_b32 v5, 1, v0
    .irp axis, v4, v5
        v_cvt_f32_u32 \\axis, \\axis
        v_fma_f32 \\axis, \\axis, 4.0, -1.0
        v_mul_f32 \\axis, \\axis, v7
    .endr
    v_mul_f32 v6, 0.5, v7
    v_mov_b32 v8, 20.0
    v_fmaak_f32 v8, v8, v7, -10.0
    v_add_f32 v9, 1.0, v8
    v_add_nc_u32 v10, 7, v0";
pub const EXPORTS: &str = "exp pos0 v4, v5, v6, v7 done\n exp param1 v8, v9, off, v10";
/// Ends a pixel shader with v20 to v23 as its colour.
pub const SHOW: &str = "exp mrt0 v20, v21, v22, v23 done vm";

/// The weights of the three corners at a point of the screen, over their w or not.
fn weights(x: f32, y: f32, over_w: bool) -> [f32; 3] {
    let w = if over_w { [1.0, 2.0, 4.0] } else { [1.0; 3] };
    [(1.0 - x / 8.0 - y / 8.0) / w[0], x / 8.0 / w[1], y / 8.0 / w[2]]
}

pub fn inverse_w(x: f32, y: f32) -> f32 {
    weights(x, y, true).iter().sum()
}

/// What v8 of [`CORNERS`] comes to at a point of the screen.
pub fn interpolated(x: f32, y: f32, perspective: bool) -> f32 {
    let [a, b, c] = weights(x, y, perspective);
    (10.0 * a + 30.0 * b + 70.0 * c) / (a + b + c)
}

pub fn floats(numbers: [f32; 4]) -> [u32; 4] {
    numbers.map(f32::to_bits)
}

/// Two shaders with their state, and what the ISA guide says that they draw.
#[derive(Clone)]
pub struct Scene {
    pub vertex: String,
    pub pixel: String,
    pub registers: Vec<(u32, u32)>,
    /// The pixel shader's first 16 SGPRs.
    pub user_data: [u32; 16],
    pub data: Vec<u8>,
    /// By the centre of a pixel.
    pub color: Rc<dyn Fn(f32, f32) -> [u32; 4]>,
    pub depth: Option<Rc<dyn Fn(f32, f32) -> f32>>,
    pub data_after: Option<Vec<u8>>,
    /// How far a float may be off, as a share of it. With none, the bits must be equal.
    pub tolerance: f32,
    pub exact_floats: bool,
}

/// A pixel shader that has I and J in v0 and v1, and whose attribute 0 is parameter 1, after a legacy vertex shader.
pub fn scene(pixel: impl Into<String>, color: impl Fn(f32, f32) -> [u32; 4] + 'static) -> Scene {
    let registers = vec![
        (register::SPI_SHADER_PGM_RSRC1_PS, 0xc0 << 12 | 1 << 21),
        (register::SPI_SHADER_PGM_RSRC2_PS, 16 << 1),
        (register::SPI_PS_INPUT_ADDR, 2),
        (register::SPI_PS_INPUT_CNTL_0, 1),
        (register::SPI_SHADER_COL_FORMAT, 9),
    ];
    Scene {
        vertex: format!("{CORNERS}\n{EXPORTS}"),
        pixel: pixel.into(),
        registers,
        user_data: [0; 16],
        data: Vec::new(),
        color: Rc::new(color),
        depth: None,
        data_after: None,
        tolerance: 0.0,
        exact_floats: false,
    }
}

impl Scene {
    pub fn with(mut self, id: u32, value: u32) -> Scene {
        self.registers.push((id, value));
        self
    }

    pub fn roughly(self, tolerance: f32) -> Scene {
        Scene { tolerance, ..self }
    }

    pub fn after(self, vertex: impl Into<String>) -> Scene {
        Scene { vertex: vertex.into(), ..self }
    }

    pub fn registers(&self, wave64: bool) -> Vec<Register> {
        let mut registers: Vec<_> = self.registers.iter().map(|&(id, value)| Register { id, value }).collect();
        let stages = registers.iter().rfind(|it| it.id == register::VGT_SHADER_STAGES_EN).map_or(0, |it| it.value);
        if !wave64 {
            registers.push(Register { id: register::VGT_SHADER_STAGES_EN, value: stages | 3 << 22 });
            registers.push(Register { id: register::SPI_PS_IN_CONTROL, value: 1 << 15 });
        }
        registers
    }

    /// Translates as the host does: only what the survey asks for.
    pub fn translate(&self, role: Role, code: &[u32], wave64: bool) -> Result<Function, Refusal> {
        let target = Target::desktop().with(Feature::EXACT_FLOATS, self.exact_floats.into());
        let (code, registers) = ([code, &[END]].concat(), self.registers(wave64));
        let programs = [Program::new(role, 0, &code)];
        let survey = Rdna.survey(&Request::new(&programs, &registers, &target))?;
        Ok(Rdna.translate(&Request::new(&programs, survey.registers(), &target))?.remove(0))
    }

    /// One of the two shaders, for waves of 64.
    pub fn function(&self, role: Role) -> Result<Function, Refusal> {
        let text = if role == Role::VERTEX { &self.vertex } else { &self.pixel };
        self.translate(role, &llvm::assemble("gfx1013", true, &[text])[0], true)
    }

    fn check(&self, code: &[Vec<u32>], wave64: bool) -> Result<(), Box<dyn std::error::Error>> {
        let vertex = Interpreter::new(self.translate(Role::VERTEX, &code[0], wave64)?)?;
        let pixel = Interpreter::new(self.translate(Role::PIXEL, &code[1], wave64)?)?;
        let mut memory = Region { address: TARGET, bytes: [&[0xcd; DATA_AT], &self.data[..]].concat() };
        (0..SIDE * SIDE).for_each(|at| write(&mut memory.bytes, DEPTHS_AT + 4 * at, 4, 1f32.to_bits().into()));
        let given = Dispatch { user_data: &self.user_data, ..Dispatch::default() };
        let (size, depth) = ([SIDE as u32; 2], Some(TARGET + DEPTHS_AT as u64));
        let draw = Draw {
            vertex: given,
            pixel: given,
            vertices: &[0, 1, 2],
            instances: 1,
            size,
            targets: &[(TARGET, 75)],
            depth,
        };
        if let Some(address) = vertex.draw(&pixel, &draw, &mut memory)?.first_dropped {
            return Err(format!("an access at {address:#x} was dropped").into());
        }
        let word = |at: usize| read(&memory.bytes, at, 4) as u32;
        let is_close = |ours: u32, theirs: u32| {
            let [a, b] = [ours, theirs].map(f32::from_bits);
            ours == theirs || (a - b).abs() < self.tolerance * b.abs()
        };
        for at in 0..SIDE * SIDE {
            let (x, y) = ((at % SIDE) as f32 + 0.5, (at / SIDE) as f32 + 0.5);
            let (ours, theirs) = ([0, 4, 8, 12].map(|byte| word(16 * at + byte)), (self.color)(x, y));
            if !ours.iter().zip(theirs).all(|(ours, theirs)| is_close(*ours, theirs)) {
                let shown = |words: [u32; 4]| format!("{words:x?} {:?}", words.map(f32::from_bits));
                return Err(format!("({x}, {y}) is {}, not {}", shown(ours), shown(theirs)).into());
            }
            if let Some(depth) =
                self.depth.as_ref().filter(|it| !is_close(word(DEPTHS_AT + 4 * at), it(x, y).to_bits()))
            {
                return Err(format!("the depth at ({x}, {y}) is not {}", depth(x, y)).into());
            }
        }
        let expected = self.data_after.as_ref().unwrap_or(&self.data);
        match expected.iter().zip(&memory.bytes[DATA_AT..]).position(|(theirs, ours)| ours != theirs) {
            Some(at) => Err(format!(
                "the data at {at:#x} is {:#x}, not {:#x}",
                word(DATA_AT + at / 4 * 4),
                read(expected, at / 4 * 4, 4)
            )
            .into()),
            None => Ok(()),
        }
    }
}

const END: u32 = 0xbf81_0000;

/// Draws each scene with waves of each size.
pub fn check(scenes: &[Scene]) {
    let mut faults = Vec::new();
    for (lanes, wave64) in [(32, false), (64, true)] {
        let texts: Vec<_> = scenes.iter().flat_map(|scene| [scene.vertex.as_str(), &scene.pixel]).collect();
        for (scene, code) in scenes.iter().zip(llvm::assemble("gfx1013", wave64, &texts).chunks(2)) {
            faults
                .extend(scene.check(code, wave64).err().map(|fault| format!("wave{lanes} `{}`: {fault}", scene.pixel)));
        }
    }
    assert!(faults.is_empty(), "{} scenes differ:\n{}", faults.len(), faults.join("\n"));
}
