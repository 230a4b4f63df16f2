//! The `recipe` entry: how to make a pipeline again with no title running, under any driver and any plugins.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Description, Stage};
use crate::runtime::Origin;

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    /// As the caller gave it, since what our modules add may change with the plugins.
    pub description: Description,
    pub ingredients: Vec<Ingredient>,
}

#[derive(Serialize, Deserialize)]
pub enum Ingredient {
    Ours(Origin),
    /// With the hash that keys its `code` entry.
    Own(Stage, [u8; 32]),
}

/// Names its shaders, for the log.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |ingredient: &Ingredient| match ingredient {
            Ingredient::Ours(origin) => format!("shader {origin}"),
            Ingredient::Own(_, hash) => format!("the SPIR-V with BLAKE3 hash {}", hex::encode(&hash[..8])),
        };
        f.write_str(&self.ingredients.iter().map(name).collect::<Vec<_>>().join(" and "))
    }
}
