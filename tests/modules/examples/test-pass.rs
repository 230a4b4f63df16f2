//! A pass that does nothing, unless a test has given it a behaviour.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::{Block, Function, Op, Stage, Type, Value};
use hotshade_plugin_api::{OptionSpec, Options, Plugin, delegate, export};
use test_modules::{NAME, behaviour, misbehave};

export!(pass: Subject);

struct Subject {
    level: i64,
    inner: Option<Box<dyn Pass>>,
}

impl Plugin for Subject {
    const NAME: &'static str = NAME;
    const VERSION: &'static str = "1.2.3";
    const ABOUT: &'static str = "A subject for tests";

    fn options() -> Vec<OptionSpec> {
        misbehave("load");
        vec![OptionSpec::integer("level", 1, "Not negative"), OptionSpec::text("inner", "", "A pass to delegate to")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        misbehave("new");
        let (level, inner) = (options.integer("level")?, options.text("inner")?);
        if level < 0 {
            return Err("level is negative".into());
        }
        if level == 999 {
            loop {
                std::thread::park();
            }
        }
        Ok(Self { level, inner: (!inner.is_empty()).then(|| delegate::pass(inner)).transpose()? })
    }
}

thread_local! {
    /// Its destructor runs when a thread ends, which may be long after a swap.
    static LEFT_BEHIND: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

impl Pass for Subject {
    fn run(&self, function: &mut Function, target: &Target) -> Result<bool, Refusal> {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        misbehave("run");
        LEFT_BEHIND.with_borrow_mut(|bytes| bytes.resize(16, 0));
        if let Some(inner) = &self.inner {
            return inner.run(function, target);
        }
        // A function of no real stage asks which build this is, and where its code lies.
        if function.stage == Stage(u32::MAX) {
            let address = misbehave as *const () as usize;
            return Err(Refusal::unsupported(format!("{} {} {address}", behaviour(), self.level)));
        }
        match behaviour() {
            "bad-ir" => function.last(Block::ENTRY).into_iter().for_each(|last| function.remove(last)),
            "wrong" | "secretly" => {
                let values: Vec<Value> = function.blocks().flat_map(|block| function.insts(block)).collect();
                for value in values {
                    match (behaviour(), function[value].op, function.operands(value)) {
                        ("wrong", Op::XOR, &[a, b]) => function.replace(value, Op::OR, &[a, b], 0),
                        ("secretly", Op::XOR, &[a, b]) => function.replace(value, Op::XOR, &[b, a], 0),
                        _ => {}
                    }
                }
                return Ok(behaviour() == "wrong");
            }
            "wrong-pixels" if function.stage == Stage::PIXEL => {
                let values: Vec<Value> = function.blocks().flat_map(|block| function.insts(block)).collect();
                for value in values {
                    if let (Op::SIN, &[angle]) = (function[value].op, function.operands(value)) {
                        function.replace(value, Op::COS, &[angle], 0);
                    }
                }
            }
            "fickle" => {
                let constant = function.add_constant(Type::B32, CALLS.fetch_add(1, Ordering::Relaxed).into());
                let mut builder = hotshade_plugin_api::ir::Builder::new(function);
                builder.function().last(Block::ENTRY).into_iter().for_each(|last| builder.insert_before(last));
                builder.emit(Op::IMUL, &[constant, constant], 0);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
