//! What the plaza holds at each time of day: the light, and the things that stand in it.

use std::f32::consts::TAU;

use super::meshes::Form;
use super::vector::Vector;

pub const COLUMNS: u32 = 16;
pub const LAMPS: u32 = 6;
pub const LAMP_RING: f32 = 5.6;
pub const LAMP_HEIGHT: f32 = 0.24;
const PEDESTALS: u32 = 9;
const PEDESTAL_RING: f32 = 3.5;

/// A time of day. Colours are linear light.
pub struct Scene {
    /// The way to the sun, or to the moon.
    pub sun: Vector,
    pub sunlight: Vector,
    pub zenith: Vector,
    pub horizon: Vector,
    pub cloudiness: f32,
    pub exposure: f32,
    /// None by day.
    pub lamplight: Option<Vector>,
    /// What stands on each pedestal, and in the middle.
    exhibits: [Thing; PEDESTALS as usize],
    centre: Thing,
}

/// A mesh with a material, drawn once or several times round the plaza.
#[derive(Clone, Copy)]
pub struct Thing {
    pub material: &'static str,
    /// The pipeline that draws its shadow, if it casts one.
    pub shadow: Option<&'static str>,
    pub form: Form,
    pub tint: Vector,
    /// How often a texture or a pattern repeats over it.
    pub repeats: [f32; 2],
    pub place: Vector,
    /// Its angle round the y axis.
    pub turn: f32,
    pub scale: f32,
    pub instances: u32,
}

const fn thing(material: &'static str, form: Form, tint: [f32; 3], repeats: [f32; 2]) -> Thing {
    let (tint, place) = (Vector(tint[0], tint[1], tint[2]), Vector(0.0, 0.0, 0.0));
    Thing { material, shadow: Some("shadow"), form, tint, repeats, place, turn: 0.0, scale: 1.0, instances: 1 }
}

const BRICKS: Thing = thing("bricks", Form::Tower, [1.0, 1.0, 1.0], [3.0, 4.0]);
const CHROME: Thing = thing("chrome", Form::Sphere, [0.9, 0.92, 0.95], [1.0, 1.0]);
const GOLD: Thing = thing("gold", Form::Knot, [1.0, 0.68, 0.22], [2.0, 1.0]);
const LACQUER: Thing = thing("lacquer", Form::Sphere, [0.8, 0.02, 0.03], [6.0, 3.0]);
const LATTICE: Thing =
    Thing { shadow: Some("shadow-lattice"), ..thing("lattice", Form::Sphere, [0.9, 0.42, 0.25], [9.0, 5.0]) };
const LAVA: Thing = thing("lava", Form::Sphere, [5.0, 0.7, 0.06], [16.0, 8.0]);
const MARBLE: Thing = thing("marble", Form::Vase, [0.03, 0.1, 0.35], [12.0, 1.0]);
const PEARL: Thing = thing("pearl", Form::Gem, [1.0, 1.0, 1.0], [0.3, 0.3]);
const SERPENT: Thing =
    Thing { shadow: Some("shadow-skinned"), ..thing("serpent", Form::Serpent, [0.04, 0.5, 0.24], [6.0, 14.0]) };
const TOON: Thing = thing("toon", Form::Torus, [0.05, 0.35, 0.8], [6.0, 1.0]);
const WOOD: Thing = thing("wood", Form::Torus, [0.6, 0.28, 0.09], [1.0, 1.0]);

/// Evening, noon and night.
pub const SCENES: [Scene; 3] = [
    Scene {
        sun: Vector(-0.8, 0.5, 0.35),
        sunlight: Vector(3.0, 1.85, 0.95),
        zenith: Vector(0.05, 0.14, 0.42),
        horizon: Vector(0.75, 0.42, 0.28),
        cloudiness: 0.2,
        exposure: 0.7,
        lamplight: Some(Vector(3.0, 1.6, 0.6)),
        exhibits: [LACQUER, GOLD, CHROME, BRICKS, TOON, PEARL, LATTICE, LAVA, MARBLE],
        centre: SERPENT,
    },
    Scene {
        sun: Vector(0.45, 0.8, 0.4),
        sunlight: Vector(2.6, 2.45, 2.2),
        zenith: Vector(0.1, 0.28, 0.8),
        horizon: Vector(0.55, 0.68, 0.85),
        cloudiness: 0.15,
        exposure: 0.6,
        lamplight: None,
        exhibits: [
            WOOD,
            BRICKS,
            Thing { form: Form::Knot, ..TOON },
            MARBLE,
            Thing { form: Form::Vase, ..WOOD },
            LATTICE,
            Thing { form: Form::Sphere, tint: Vector(0.02, 0.2, 0.08), ..MARBLE },
            Thing { form: Form::Gem, ..CHROME },
            Thing { form: Form::Sphere, tint: Vector(0.8, 0.3, 0.02), ..TOON },
        ],
        centre: Thing { form: Form::Torus, ..CHROME },
    },
    Scene {
        sun: Vector(0.6, 0.5, -0.5),
        sunlight: Vector(0.2, 0.28, 0.5),
        zenith: Vector(0.008, 0.014, 0.045),
        horizon: Vector(0.04, 0.05, 0.1),
        cloudiness: 0.1,
        exposure: 1.7,
        lamplight: Some(Vector(6.0, 3.2, 1.2)),
        exhibits: [
            LAVA,
            PEARL,
            Thing { form: Form::Knot, tint: Vector(0.02, 0.3, 0.8), ..LACQUER },
            Thing { form: Form::Vase, ..GOLD },
            Thing { form: Form::Torus, tint: Vector(0.2, 2.0, 4.0), repeats: [16.0, 6.0], ..LAVA },
            Thing { form: Form::Sphere, ..PEARL },
            WOOD,
            LACQUER,
            Thing { form: Form::Torus, ..GOLD },
        ],
        centre: GOLD,
    },
];

impl Scene {
    /// All that stands in it, with what hides most coming first.
    pub fn things(&self) -> Vec<Thing> {
        let stand = |thing: Thing, base: Vector, scale: f32| {
            let is_rooted = thing.form == Form::Serpent;
            if is_rooted {
                Thing { place: base, ..thing }
            } else {
                Thing { place: base + Vector::UP * scale, scale, ..thing }
            }
        };
        let on_pedestal = |(index, exhibit): (u32, Thing)| {
            let angle = TAU * index as f32 / PEDESTALS as f32;
            stand(Thing { turn: angle, ..exhibit }, Vector::around(PEDESTAL_RING, angle, 0.5), 0.66)
        };
        let ring = |thing: Thing, instances: u32, radius: f32, turn: f32, height: f32| Thing {
            place: Vector::around(radius, turn, height),
            turn,
            instances,
            ..thing
        };
        let stone = |form| thing("stone", form, [0.55, 0.5, 0.42], [1.0, 1.0]);
        let banner = thing("banner", Form::Banner, [0.4, 0.02, 0.04], [1.0, 1.0]);
        let lamp = Thing { shadow: None, scale: 0.16, ..thing("lamp", Form::Sphere, [1.0; 3], [1.0, 1.0]) };

        let mut things: Vec<_> = (0..).zip(self.exhibits).map(on_pedestal).collect();
        things.extend([
            stand(self.centre, Vector::UP * 0.75, 1.2),
            Thing { scale: 1.5, ..stone(Form::Pedestal) },
            ring(stone(Form::Pedestal), PEDESTALS, PEDESTAL_RING, 0.0, 0.0),
            ring(stone(Form::Column), COLUMNS, 10.0, 0.0, 0.0),
            stone(Form::Lintel),
            ring(banner, COLUMNS / 2, 9.8, TAU / 2.0 / COLUMNS as f32, 4.6),
        ]);
        things.extend(self.lamplight.map(|_| ring(lamp, LAMPS, LAMP_RING, 0.0, LAMP_HEIGHT)));
        things.push(Thing { shadow: None, ..thing("paving", Form::Floor, [1.0; 3], [60.0, 60.0]) });
        things
    }
}
