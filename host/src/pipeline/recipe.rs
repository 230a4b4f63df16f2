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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::{Graphics, PushRange, SetBinding, SetLayout, decode, encode};

    /// Written from `docs/formats.md`. A field that is added or moved needs a kind of a new name.
    #[test]
    fn an_entry_has_the_documented_form() {
        let binding =
            SetBinding { binding: 3, descriptor_type: 7, count: 200, stages: 1, flags: 0, ..Default::default() };
        let description = Description {
            flags: 1,
            sets: vec![SetLayout { flags: 0, bindings: vec![binding], ..Default::default() }],
            push_constants: vec![PushRange { stages: 1, offset: 4, size: 8 }],
            graphics: Some(Graphics::default()),
            ..Default::default()
        };
        let stage = Stage { stage: 1, constants: vec![(5, vec![6])], ..Stage::default() };
        let layout = [1, 1, 0, 1, 3, 14, 0xc8, 1, 1, 0, 1, 1, 4, 8];
        let raster = [&[0; 8][..], &1f32.to_le_bytes(), &[0; 4]].concat();
        let multisample = [&[1, 0][..], &[0xff; 9], &[1, 0, 0]].concat();
        let graphics = [&[1, 0, 0, 6, 0, 0, 1][..], &raster, &multisample, &[0; 6 + 2 + 16 + 3]].concat();
        let own = [&[1, 1, 1, 4][..], b"main", &[0, 0, 1, 5, 1, 6], &[9; 32]].concat();
        let bytes = [&layout[..], &graphics, &own].concat();
        assert_eq!(encode(&Recipe { description, ingredients: vec![Ingredient::Own(stage, [9; 32])] }), bytes);

        let origin =
            [1, 3, 4, 1, 0, 1, 2, 0, 64, 1, 1, 2, 4, 1, 1, 1, 2, 3, 4, 5, 6, 7, 1, 1, 2, 3, 1, 1, 2, 3, 4, 1, 2];
        let bytes = [&[0, 0, 0, 0, 1, 0][..], &[7; 16], &origin].concat();
        let recipe: Recipe = decode(&bytes).unwrap();
        let [Ingredient::Ours(origin)] = &recipe.ingredients[..] else { panic!("{recipe}") };
        assert_eq!((origin.source, &origin.target[..], origin.push_range()), ([7; 16], &[(3, 4)][..], 0..64));
        assert_eq!(encode(&recipe), bytes);
    }
}
