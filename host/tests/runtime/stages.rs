//! Vertex and pixel stages, registered apart or together, with a frontend that takes IR text and a backend that spells
//! out how each stage was linked.

use hotshade::job::Memory;
use hotshade::runtime::{Code, Config, Draw, Error, Layout, Registration, Resolved, Runtime, Schedule, Shader, Stages};
use hotshade_plugin_api::compile::*;
use hotshade_plugin_api::ir::{Function, Interpolation, Stage};
use hotshade_plugin_api::{Options, Plugin};

use crate::callers::ALLOCATIONS;

struct Text;
struct Echo;

macro_rules! plugin {
    ($module:ident, $kind:ident, $type:ident) => {
        impl Plugin for $type {
            const NAME: &'static str = stringify!($module);
            const VERSION: &'static str = "1";
            const ABOUT: &'static str = "A fake";

            fn new(_: &Options) -> Result<Self, String> {
                Ok(Self)
            }
        }

        mod $module {
            hotshade_plugin_api::builtin!($kind: super::$type);
        }
    };
}

plugin!(text, frontend, Text);
plugin!(echo, backend, Echo);

impl Frontend for Text {
    fn survey(&self, request: &Request<'_>) -> Result<Survey, Refusal> {
        Ok(Survey::new(request.programs().iter().map(|program| program.code().len() as u32).collect(), Vec::new()))
    }

    fn translate(&self, request: &Request<'_>) -> Result<Vec<Function>, Refusal> {
        let parse = |it: &Program<'_>| str::from_utf8(bytemuck::cast_slice(it.code())).unwrap().parse().unwrap();
        Ok(request.programs().iter().map(parse).collect())
    }
}

impl Backend for Echo {
    fn compile(&self, functions: &[Function], _: &Target) -> Result<Vec<u32>, Refusal> {
        Ok(functions.iter().map(|function| function.stage.0).collect())
    }

    fn specialise(&self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        let spell = |it: &Varying| u32::from_le_bytes([it.location, it.parameter, it.mode.0, it.primitive_id]);
        let header = [0x0723_0203, 0x10500, 0, 1, 0, (1 + state.varyings().len() as u32) << 16];
        let words: Vec<_> =
            header.into_iter().chain(state.varyings().iter().map(spell)).chain([1 << 16 | 56]).collect();
        Ok(prepared.iter().map(|stage| Module::new(Stage(*stage), words.clone(), vec![], Properties::new())).collect())
    }
}

const VERTEX: &str = "function vertex
    %id = input [vertex-id]\n%number = user_data [0]\n%primitive = input [primitive-id]\n%pair = words %number, %primitive
    export %id, true [parameter index=2]\nexport %pair, true [parameter index=5]\nend";
/// Reads parameter 2 in two ways, and samples a table of images.
const SHADED: &str = "function pixel
    %u = interpolate [perspective parameter=2]\n%v = interpolate [linear parameter=2]
    %all = launched\n%index = read_first %u, %all\n%offset = shl %index, 5\n%low = user_data [0]\n%sum = iadd %low, %offset
    %address = pack %sum, 0\n%place = global %address\n%words = load %place, true [bytes=16]
    %a = extract %words [0]\n%b = extract %words [1]\n%c = extract %words [2]\n%d = extract %words [3]
    %image = image %a, %b, %c, %d, 0, 0, 0, 0\n%sampler = sampler 0, 0, 0, 0
    %color = sample %image, %sampler, %u, %v [2d]\nexport %color, true [color index=1]\nend";
const NUMBERED: &str = "function pixel
    %primitive = interpolate [flat parameter=5 component=1]\n%number = user_data [0]\n%pair = words %primitive, %number
    export %pair, true [color]\nend";

const TABLE: u32 = 0x2000;
const TARGETS: [ColorTarget; 2] = [ColorTarget::FLOAT; 2];

fn start() -> Runtime {
    static LINK: std::sync::Once = std::sync::Once::new();
    LINK.call_once(|| [text::BUILTIN, echo::BUILTIN].iter().for_each(hotshade::internal::plugins::link));
    let plugins = tempfile::tempdir().unwrap();
    std::fs::write(plugins.path().join("hotshade.toml"), "frontend = 'text'\npasses = []\nbackend = 'echo'").unwrap();
    let mut config = Config::default();
    (config.plugins.dir, config.plugins.watch) = (Some(plugins.path().to_owned()), false);
    Runtime::new(config).unwrap()
}

fn register(runtime: &Runtime, texts: &[&str]) -> Shader {
    let regions: Vec<_> =
        (1..).zip(texts).map(|(index, text)| (index << 16, format!("{text:4096}").into_bytes())).collect();
    let role = |text: &str| if text == VERTEX { Role::VERTEX } else { Role::PIXEL };
    let code =
        |((address, _), text): (&(u64, _), &&str)| Code { role: role(text), address: *address, size: Some(4096) };
    let programs: Vec<_> = regions.iter().zip(texts).map(code).collect();
    let registration = Registration { programs: &programs, registers: &[], target: &Target::desktop() };
    runtime.register(&registration, Schedule::Now, &mut &Memory::with_contents(&regions)).unwrap()
}

/// Three images.
fn memory() -> Memory {
    let images = [1, 2, 3].map(|base| [base, 56 << 20, 0, 9 << 28, 0, 0, 0, 0u32]);
    Memory::with_contents(&[(TABLE.into(), bytemuck::cast_slice(&images).to_vec())])
}

/// The location, the parameter, the mode and the components with the primitive's number, of each varying of each module.
fn varyings(resolved: &[Resolved]) -> Vec<Vec<[u8; 4]>> {
    let spelled = |words: &[u32]| words[6..words.len() - 1].iter().map(|word| word.to_le_bytes()).collect();
    resolved.iter().flat_map(Resolved::modules).map(|module| spelled(module.words())).collect()
}

#[test]
fn one_vertex_shader_links_with_each_pixel_shader_and_is_built_once() {
    let runtime = start();
    let [vertex, shaded, numbered] = [VERTEX, SHADED, NUMBERED].map(|text| register(&runtime, &[text]));
    let layouts = [Layout::in_set(0, 0..64).unwrap(), Layout::in_set(1, 64..128).unwrap()];
    let [first, second] = layouts.each_ref().map(|layout| Draw { user_data: &[TABLE], layout });
    let (memory, mut resolved) = (memory(), <[Resolved; 2]>::default());
    let draw = |pixel: &Shader, resolved: &mut [Resolved]| {
        let stages = Stages { shaders: &[(&vertex, first), (pixel, second)], targets: &TARGETS };
        runtime.resolve_stages(&stages, &mut &memory, resolved).unwrap();
    };

    draw(&shaded, &mut resolved);
    let two_ways = vec![[0, 2, Interpolation::PERSPECTIVE.0, 0], [1, 2, Interpolation::LINEAR.0, 0]];
    assert_eq!(varyings(&resolved), [two_ways.clone(), two_ways]);
    assert_eq!((resolved[1].images().len(), [0, 1, 2].map(|target| resolved[1].color_mask(target))), (3, [0, 15, 0]));
    draw(&numbered, &mut resolved);
    assert_eq!(varyings(&resolved), [[[0, 5, Interpolation::FLAT.0, 0b10]]; 2]);
    assert_eq!((resolved[1].images().len(), resolved[1].color_mask(0)), (0, 0b11));
    assert_eq!(runtime.counters().builds, 3);

    let before = ALLOCATIONS.get();
    (0..100).for_each(|turn| draw([&shaded, &numbered][turn % 2], &mut resolved));
    assert_eq!(ALLOCATIONS.get(), before, "a warm draw allocates nothing");

    let swapped = Stages { shaders: &[(&shaded, second), (&vertex, first)], targets: &TARGETS };
    assert!(matches!(runtime.resolve_stages(&swapped, &mut &memory, &mut resolved), Err(Error::Invalid(_))));
    assert!(varyings(&resolved).is_empty());
}

#[test]
fn stages_that_are_registered_together_are_linked_and_keep_their_own_user_data() {
    let runtime = start();
    let (both, layout) = (register(&runtime, &[VERTEX, NUMBERED]), Layout::default());
    let mut user_data = [0; 2 * hotshade::runtime::USER_DATA_WORDS];
    (user_data[0], user_data[hotshade::runtime::USER_DATA_WORDS]) = (7, 8);
    let stages = Stages { shaders: &[(&both, Draw { user_data: &user_data, layout: &layout })], targets: &TARGETS };
    let mut resolved = [Resolved::default()];
    runtime.resolve_stages(&stages, &mut &memory(), &mut resolved).unwrap();
    assert_eq!(varyings(&resolved), [[[0, 5, Interpolation::FLAT.0, 0b10]]; 2]);
    assert_eq!(resolved[0].draw_words(), [7, 8]);
}

#[test]
fn a_lone_vertex_shader_has_no_varyings_unless_it_is_previewed() {
    let runtime = start();
    let (vertex, layout) = (register(&runtime, &[VERTEX]), Layout::default());
    let stages = Stages { shaders: &[(&vertex, Draw { user_data: &[], layout: &layout })], targets: &[] };
    let mut resolved = [Resolved::default()];
    runtime.resolve_stages(&stages, &mut &memory(), &mut resolved).unwrap();
    assert!(varyings(&resolved)[0].is_empty());
    runtime.preview_stages(&stages, &mut &memory(), &mut resolved).unwrap();
    assert_eq!(varyings(&resolved)[0].iter().map(|varying| varying[1]).collect::<Vec<_>>(), [2, 5]);
}

#[test]
fn a_layout_leaves_room_after_its_images() {
    let error = Layout::new([(BindingRole::IMAGES, 0, 1), (BindingRole::SAMPLERS, 0, 9)], 0..0).unwrap_err();
    assert_eq!(error.to_string(), "the layout has samplers after the images in set 0");
}
