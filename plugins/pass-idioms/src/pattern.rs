//! Patterns over instructions, written as nested lists: `pattern!((IADD A (IMUL B 2)))`.

use hotshade_plugin_api::ir::{Function, Op, Value};

/// A name in a list is a constant that holds another pattern.
macro_rules! pattern {
    ($name:ident) => { $name };
    ($bits:literal) => { Pattern::Constant($bits) };
    (($op:ident $($operand:tt)*)) => { Pattern::Op(Op::$op, &[$(pattern!($operand)),*]) };
}

pub enum Pattern {
    Anything,
    Constant(u64),
    /// If the op commutes, its operands may stand in either order.
    Op(Op, &'static [Pattern]),
    Either(&'static [Pattern]),
    /// One value, wherever this number appears.
    Named(usize, &'static Pattern),
}

/// The values of the named parts.
#[derive(Clone, Copy, Default)]
pub struct Parts([Option<Value>; 10]);

impl std::ops::Index<&Pattern> for Parts {
    type Output = Value;

    fn index(&self, name: &Pattern) -> &Value {
        let value = if let Pattern::Named(number, _) = name { self.0[*number].as_ref() } else { None };
        value.expect("only the named parts of a pattern that has matched are asked for")
    }
}

impl Pattern {
    pub const fn any(number: usize) -> Self {
        Self::Named(number, &Self::Anything)
    }

    pub fn find(&self, function: &Function, value: Value) -> Option<Parts> {
        let mut parts = Parts::default();
        self.matches(function, value, &mut parts).then_some(parts)
    }

    /// The recursion is as deep as the pattern, whatever the function.
    fn matches(&self, function: &Function, value: Value, parts: &mut Parts) -> bool {
        match *self {
            Self::Anything => true,
            Self::Constant(bits) => function.as_constant(value) == Some(bits),
            Self::Op(op, _) if function[value].op != op => false,
            Self::Op(op, patterns) => {
                let operands = function.operands(value).iter();
                let matches =
                    |(pattern, operand): (&Self, &Value), parts: &mut Parts| pattern.matches(function, *operand, parts);
                parts.attempt(|parts| patterns.iter().zip(operands.clone()).all(|pair| matches(pair, parts)))
                    || op.commutes() && patterns.iter().zip(operands.rev()).all(|pair| matches(pair, parts))
            }
            Self::Either(choices) => {
                choices.iter().any(|choice| parts.attempt(|parts| choice.matches(function, value, parts)))
            }
            Self::Named(number, inner) => match parts.0[number] {
                Some(known) => function.is_same(known, value),
                None => {
                    parts.0[number] = Some(value);
                    inner.matches(function, value, parts)
                }
            },
        }
    }
}

impl Parts {
    /// Forgets the names that a failed match has bound.
    fn attempt(&mut self, matches: impl FnOnce(&mut Self) -> bool) -> bool {
        let before = *self;
        matches(self) || {
            *self = before;
            false
        }
    }
}
