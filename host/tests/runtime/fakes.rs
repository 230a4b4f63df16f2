//! A frontend for a toy instruction set, two passes, two backends and a policy. Options make each misbehave.
//!
//! A toy shader stores a checksum of its code through the buffer descriptor that user data 0 and 1 point to. Its
//! module is no real SPIR-V: it spells out the checksum, the backend's flavour and what it was specialised on.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use hotshade_plugin_api::compile::*;
use hotshade_plugin_api::ir::{Block, Function, Op, Stage};
use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Policy, Slot, View, When};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};
use parking_lot::{Condvar, Mutex};

pub const END: u32 = 0xE000_0000;
/// The next word is the address of more code.
pub const CALL: u32 = 0xC000_0000;
pub const UNSUPPORTED: u32 = 0xD000_0000;
/// Makes the frontend wait at its gate.
pub const SLOW: u32 = 0x5000_0000;
/// Makes the allocator watch the shader's IR.
pub const WATCHED: u32 = 0x6000_0000;
/// Only its low byte matters.
pub const MODE: u32 = register::COMPUTE_PGM_RSRC1;

pub fn checksum(words: &[u32]) -> u32 {
    words.iter().fold(7, |sum: u32, &word| sum.wrapping_mul(31).wrapping_add(word))
}

/// A place where plugins wait until a test opens it. Options name it.
#[derive(Default)]
pub struct Gate {
    state: Mutex<(Vec<u32>, bool)>,
    changed: Condvar,
}

impl Gate {
    pub fn named(name: &str) -> Arc<Self> {
        static GATES: LazyLock<Mutex<HashMap<String, Arc<Gate>>>> = LazyLock::new(Mutex::default);
        GATES.lock().entry(name.to_owned()).or_default().clone()
    }

    pub fn open(&self) {
        self.state.lock().1 = true;
        self.changed.notify_all();
    }

    /// Waits for so many arrivals, and gives the tag of each.
    pub fn arrivals(&self, count: usize) -> Vec<u32> {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.0.len() < count, Duration::from_secs(300));
        assert!(state.0.len() >= count, "only {:?} arrived", state.0);
        state.0.clone()
    }

    pub fn pass(&self, tag: u32, waits: bool) {
        let mut state = self.state.lock();
        state.0.push(tag);
        self.changed.notify_all();
        self.changed.wait_while(&mut state, |state| waits && !state.1);
    }
}

/// What a fake's options ask of it.
pub struct Script {
    act: String,
    gate: Option<Arc<Gate>>,
    flavour: u32,
}

impl Script {
    fn perform(&self, tag: u32, waits: bool) {
        assert!(self.act != "panic", "as the test asked");
        self.gate.as_ref().inspect(|gate| gate.pass(tag, waits));
    }
}

macro_rules! fake {
    ($module:ident, $kind:ident, $type:ident, $name:literal) => {
        pub struct $type(Script);

        impl Plugin for $type {
            const NAME: &'static str = $name;
            const VERSION: &'static str = "1";
            const ABOUT: &'static str = "A fake";

            fn options() -> Vec<OptionSpec> {
                let act = OptionSpec::choice("act", &["well", "panic", "wrong", "refuse", "few"], "What it does");
                vec![act, OptionSpec::text("gate", "", "Where it waits"), OptionSpec::integer("flavour", 0, "A mark")]
            }

            fn new(options: &Options) -> Result<Self, String> {
                let gate = Some(options.text("gate")?).filter(|name| !name.is_empty()).map(Gate::named);
                Ok(Self(Script { act: options.text("act")?.into(), gate, flavour: options.integer("flavour")? as u32 }))
            }
        }

        mod $module {
            hotshade_plugin_api::builtin!($kind: super::$type);
        }
    };
}

fake!(toy, frontend, Toy, "toy");
fake!(first, pass, First, "first");
fake!(second, pass, Second, "second");
fake!(spell, backend, Spell, "spell");
fake!(last, backend, LastResort, "backend-spirv");
fake!(lazy, policy, Lazy, "lazy");

pub fn link() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        [toy::BUILTIN, first::BUILTIN, second::BUILTIN, spell::BUILTIN, last::BUILTIN, lazy::BUILTIN]
            .iter()
            .for_each(hotshade::internal::plugins::link)
    });
}

impl Frontend for Toy {
    fn survey(&self, request: &Request<'_>) -> Result<Survey, Refusal> {
        let mut lengths = Vec::new();
        for program in request.programs() {
            let code = program.code();
            let end = code.iter().position(|&word| word == END);
            let end = end.ok_or(Refusal::needs_code(program.address() + 4 * code.len() as u64))?;
            let mut callees = code[..end].windows(2).filter(|pair| pair[0] == CALL).map(|pair| u64::from(pair[1]));
            if let Some(callee) = callees.find(|&callee| request.programs().iter().all(|it| it.address() != callee)) {
                return Err(Refusal::needs_code(callee));
            }
            lengths.push(end as u32 + 1);
        }
        Ok(Survey::new(lengths, vec![Register { id: MODE, value: request.register(MODE) & 0xFF }]))
    }

    fn translate(&self, request: &Request<'_>) -> Result<Vec<Function>, Refusal> {
        let code: Vec<u32> = request.programs().iter().flat_map(|program| program.code()).copied().collect();
        self.0.perform(code[0], code.contains(&SLOW));
        if let Some(at) = code.iter().position(|&word| word == UNSUPPORTED) {
            return Err(Refusal::unsupported("toy_op is not lowered").at(4 * at as u32));
        }
        // Zero, unless the thread flushes denormals.
        let flushes = u32::from((std::hint::black_box(f32::MIN_POSITIVE) / 2.0).to_bits() == 0);
        let sum = checksum(&code) ^ request.register(MODE) ^ flushes;
        let text = format!(
            "function compute wave-size=32 group-size-x=1 group-size-y=1 group-size-z=1
            start:
              %low = user_data [0]
              %high = user_data [1]
              %pointer = pack %low, %high
              %table = global %pointer
              %words = load %table, true [bytes=16]
              %0 = extract %words [0]
              %1 = extract %words [1]
              %2 = extract %words [2]
              %3 = extract %words [3]
              %buffer = descriptor %0, %1, %2, %3
              %place = element %buffer, 0, 0, 0
              store %place, {sum:#x}, true
              end"
        );
        let mut function = text.parse().unwrap();
        self.0.spoil(&mut function);
        Ok(vec![if code.contains(&WATCHED) { crate::watched::copy(&function) } else { function }])
    }
}

impl Script {
    fn spoil(&self, function: &mut Function) {
        if self.act == "wrong" {
            function.remove(function.last(Block::ENTRY).unwrap());
        }
    }

    fn run(&self, function: &mut Function) -> Result<bool, Refusal> {
        self.perform(0, true);
        assert_eq!(function[function.last(Block::ENTRY).unwrap()].op, Op::END, "a pass may rely on sound IR");
        self.spoil(function);
        Ok(true)
    }
}

impl Pass for First {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        self.0.run(function)
    }
}

impl Pass for Second {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        self.0.run(function)
    }
}

/// A fake module, read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelled {
    pub checksum: u32,
    pub flavour: u32,
    pub push_offset: u32,
    pub stride: u32,
}

impl Spelled {
    pub fn read(words: &[u32]) -> Self {
        Self { checksum: words[6], flavour: words[7], push_offset: words[8], stride: words[9] }
    }
}

impl Backend for Spell {
    fn compile(&self, functions: &[Function], _: &Target) -> Result<Vec<u32>, Refusal> {
        self.0.perform(0, true);
        if self.0.act == "refuse" {
            return Err(Refusal::unsupported("not today"));
        }
        let function = &functions[0];
        let store = function.insts(Block::ENTRY).find(|&value| function[value].op == Op::STORE).unwrap();
        Ok(vec![function.as_constant(function.operands(store)[1]).unwrap() as u32, self.0.flavour])
    }

    fn specialise(&self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        assert_eq!(prepared[1], self.0.flavour, "a backend is given only what it prepared itself");
        let flavour = if self.0.act == "few" && !prepared[0].is_multiple_of(4) { 0 } else { prepared[1] };
        let spelled = [5 << 16, prepared[0], flavour, state.push_range().start, state.buffers()[0].stride()];
        let mut words = [&[0x0723_0203, 0x10500, 0, 1, 0], &spelled[..], &[1 << 16 | 56]].concat();
        words.truncate(if self.0.act == "wrong" { 8 } else { words.len() });
        let buffers = state.layout().iter().filter(|it| it.role == BindingRole::BUFFERS);
        let properties = Properties::new().with(ModuleProperty::PUSH_BYTES, 8);
        Ok(vec![Module::new(
            Stage::COMPUTE,
            words,
            buffers.map(|it| Binding { count: 1, ..*it }).collect(),
            properties,
        )])
    }
}

/// It has the default backend's name, so nothing can replace it. Options that only it knows select it.
impl Backend for LastResort {
    fn compile(&self, _: &[Function], _: &Target) -> Result<Vec<u32>, Refusal> {
        self.0.perform(0, true);
        Err(Refusal::unsupported("too late"))
    }

    fn specialise(&self, _: &[u32], _: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        Err(Refusal::unsupported("it prepares nothing"))
    }
}

/// Leaves every entry for its first use.
impl Policy for Lazy {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::PREPARE
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE.batched(&[EventKind::REGISTERED]).at_once(&[EventKind::PREPARE])
    }

    fn advise(&mut self, events: &[Event], _: &View<'_>, advice: &mut Advice) {
        for event in events.iter().filter(|event| event.kind == EventKind::REGISTERED) {
            self.0.perform(0, true);
            advice.prepare(event.entry.index, When::ON_USE);
        }
    }
}
