//! The JSON form of a job, before its fields are checked against each other. Unknown fields are ignored.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

#[derive(Deserialize)]
#[serde(expecting = "a job, which is a JSON object")]
pub struct JobFile {
    pub format: String,
    pub name: Option<String>,
    pub memory: Vec<Region>,
    #[serde(default)]
    pub registers: Registers,
    pub shaders: Vec<Shader>,
    pub dispatch: Option<Vec<Number>>,
    pub draw: Option<Draw>,
    pub read: Option<Vec<Range>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an address, and a file, hex or a size")]
pub struct Region {
    pub address: Number,
    pub size: Option<Number>,
    pub file: Option<PathBuf>,
    pub hex: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a stage, an address and a size")]
pub struct Shader {
    pub stage: String,
    pub address: Number,
    pub size: Option<Number>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with vertices, a width, a height and targets")]
pub struct Draw {
    pub vertices: Number,
    pub instances: Option<Number>,
    pub indices: Option<Indices>,
    pub width: Number,
    pub height: Number,
    pub targets: Option<Vec<Target>>,
    pub depth: Option<Depth>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an address and a type")]
pub struct Indices {
    pub address: Number,
    pub r#type: String,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an address and a format")]
pub struct Target {
    pub address: Number,
    pub format: String,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an address")]
pub struct Depth {
    pub address: Number,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an address and a size")]
pub struct Range {
    pub address: Number,
    pub size: Number,
}

/// A JSON integer, or a string in decimal or `0x` hex.
#[derive(Clone, Copy)]
pub struct Number(pub u64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an unsigned 64-bit integer, plain or as a decimal or 0x string")
    }

    fn visit_u64<E>(self, value: u64) -> Result<Number, E> {
        Ok(Number(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
        let trimmed = text.trim();
        let parsed = match trimmed.strip_prefix("0x").or_else(|| trimmed.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => trimmed.parse(),
        };
        parsed.map(Number).map_err(|_| E::invalid_value(de::Unexpected::Str(super::clip(text)), &self))
    }
}

/// Names and values in the file's order. A map would hide a name that is given twice.
#[derive(Default)]
pub struct Registers(pub Vec<(String, Number)>);

impl<'de> Deserialize<'de> for Registers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Registers::default())
    }
}

impl<'de> Visitor<'de> for Registers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object from register names to values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
