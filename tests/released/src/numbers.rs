//! The numbers that cross the plugin ABI. No layout check sees them, so a changed one would mislead an old plugin.

use hotshade_plugin_api::compile::*;
use hotshade_plugin_api::ir::*;
use hotshade_plugin_api::policy::{self, AdviceKind, EntryFlags, EventKind, PackFlags, When};

macro_rules! named {
    ($($type:path),*) => {
        [$((0..=255).filter_map(|number| Some(format!("{} {} = {number}", stringify!($type), $type(number).name()?)))
            .collect::<Vec<_>>()),*].concat()
    };
}

macro_rules! values {
    ($($value:expr),* $(,)?) => {
        vec![$(format!("{} = {}", stringify!($value).replace('\n', " "), $value)),*]
    };
}

fn ops() -> Vec<String> {
    let describe = |op: &Op| {
        let OpInfo { name, operands, result, immediate, effect, lanes, .. } = op.info();
        format!("Op {name} = {}: {operands:?} {immediate:?} -> {result:?}, {effect:?}, {lanes:?}", op.0)
    };
    Op::ALL.iter().map(describe).collect()
}

/// What each bit of an immediate means, as what it alone changes in the decoded form.
fn immediates() -> Vec<String> {
    let decoders: [fn(u64) -> String; 6] = [
        |bits| format!("{:?}", Access::from_bits(bits)),
        |bits| format!("{:?}", Attribute::from_bits(bits)),
        |bits| format!("{:?}", FloatMode::from_bits(bits)),
        |bits| format!("{:?}", Formatted::from_bits(bits)),
        |bits| format!("{:?}", Output::from_bits(bits)),
        |bits| format!("{:?}", Sampling::from_bits(bits)),
    ];
    let mut lines = Vec::new();
    for decode in decoders {
        let zero = decode(0);
        for bit in 0..64 {
            let one = decode(1 << bit);
            let changed = one.split([',', '{', '}']).zip(zero.split([',', '{', '}'])).find(|(one, zero)| one != zero);
            let name = zero.split(' ').next().unwrap();
            // The fields that hold named numbers have room for more.
            let is_named = |field: &&str| ["dimension", "kind", "mode"].contains(field);
            let field =
                changed.map(|(field, _)| field.trim()).map(|it| it.split(':').next().filter(is_named).unwrap_or(it));
            lines.extend(field.map(|field| format!("{name} bit {bit:2} = {field}")));
        }
    }
    lines
}

#[test]
fn no_number_changes_its_meaning() {
    let of_compiling = named!(BindingRole, ColorTarget, Feature, Mapping, ModuleProperty, RefusalKind, Role);
    let of_the_ir =
        named!(Atomic, Dimension, Input, Interpolation, OutputKind, Predicate, Property, Scope, Stage, Type);
    let of_policies = named!(AdviceKind, EventKind, policy::Refusal, policy::Slot, When);
    let others = values![
        Attribute::HIGH_HALVES,
        Attribute::LOW_HALVES,
        EntryFlags::QUEUED.0,
        EntryFlags::REGISTERED.0,
        EntryFlags::RELEASED.0,
        EntryFlags::RESIDENT.0,
        EntryFlags::STORED.0,
        EntryFlags::TRANSIENT.0,
        EntryFlags::USED.0,
        ImageShape::CUBES,
        ImageShape::ONE_IS_FLOAT,
        ImageShape::STORAGE,
        PackFlags::BUSY.0,
        PackFlags::FULL.0,
        PackFlags::UNCOUNTED.0,
        SamplerShape::UNNORMALIZED,
        hotshade::runtime::USER_DATA_WORDS,
    ];
    crate::snapshot::hold("numbers.txt", [of_compiling, of_the_ir, of_policies, others, ops(), immediates()].concat());
}
