//! Image instructions, on images whose every texel says where it lies.
//!
//! A case is made from each mnemonic's suffixes, in the order that the ISA guide gives for an address.

use hotshade_frontend_rdna::opcodes;
use hotshade_plugin_api::compile::{Role, register};

use crate::draw::{CORNERS, DATA, EXPORTS, SHOW, SIDE, Scene, floats, scene};
use crate::numbers::Data::Half;
use crate::wave::{read, write};

/// The first level's width and height. Each row of each level takes 256 bytes.
const WIDTH: usize = 16;
const LEVELS: usize = 4;
const SLICES: usize = 3;
const ROW: usize = 256;
const SLICE: usize = ROW * (16 + 8 + 4 + 2);

const D2: u32 = 1;
const D3: u32 = 2;
const D2_ARRAY: u32 = 5;
/// The numbers of formats: one unsigned word, one signed byte from -1 to 1, and four floats.
const WORD: u32 = 20;
const SNORM_BYTE: u32 = 2;
const FLOATS: u32 = 77;

/// Where a row starts. A slice holds its levels from the smallest on.
fn row_at(slice: usize, level: usize, y: usize) -> usize {
    slice * SLICE + ROW * (y + (level + 1..LEVELS).map(|smaller| WIDTH >> smaller).sum::<usize>())
}

/// Half floats hold these numbers too.
fn texel(slice: usize, level: usize, [x, y]: [i32; 2]) -> [f32; 4] {
    let [x, y] = [x, y].map(|at| at.rem_euclid((WIDTH >> level) as i32));
    [(256 * level as i32 + 16 * y + x) as f32, x as f32, y as f32, (10 * slice + level) as f32]
}

fn texels() -> Vec<u8> {
    let mut bytes = vec![0; SLICES * SLICE];
    for (slice, level) in (0..SLICES).flat_map(|slice| (0..LEVELS).map(move |level| (slice, level))) {
        for (x, y) in (0..WIDTH >> level).flat_map(|x| (0..WIDTH >> level).map(move |y| (x, y))) {
            let words = floats(texel(slice, level, [x as i32, y as i32])).map(u32::to_le_bytes);
            bytes[row_at(slice, level, y) + 16 * x..][..16].copy_from_slice(words.as_flattened());
        }
    }
    bytes
}

/// A pixel shader with x and y in v2 and v3, and as whole numbers in v4 and v5; an image in `s[0:7]`; and in `s[8:11]`
/// a sampler that repeats, takes the nearest texel and level, and compares for equality.
fn with_image(dimension: u32, format: u32, text: &str, color: impl Fn(f32, f32) -> [u32; 4] + 'static) -> Scene {
    let (last, last_level) = (WIDTH as u32 - 1, LEVELS as u32 - 1);
    let image = [
        (DATA >> 8) as u32,
        format << 20 | last << 30,
        last >> 2 | last << 14,
        0xfac | last_level << 16 | (8 + dimension) << 28,
        SLICES as u32 - 1,
        last_level << 4,
    ];
    let text = format!("v_cvt_u32_f32 v4, v2\n v_cvt_u32_f32 v5, v3\n {text}\n {SHOW}");
    let mut scene = Scene { data: texels(), ..scene(text, color) }.with(register::SPI_PS_INPUT_ADDR, 0x302);
    scene.user_data[..6].copy_from_slice(&image);
    scene.user_data[8..11].copy_from_slice(&[2 << 12, 0xfff << 12, 1 << 26]);
    scene
}

/// How an address is spelt.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    InARow,
    Scattered,
    /// With A16 and D16.
    Halves,
}

fn halves(numbers: [f32; 4]) -> [u32; 4] {
    let [a, b, c, d] = numbers.map(|number| Half.bits(number.into()) as u32);
    [a | b << 16, c | d << 16, 0, 0]
}

/// s and t run over two texels of the first level for each pixel, so the quad asks for level 1.
fn sampling(mnemonic: &str, spelling: Spelling) -> Scene {
    let has = |suffix: &str| mnemonic.split('_').any(|part| part == suffix);
    let (gathers, compares, narrow, has_offset) = (has("gather4"), has("c"), spelling == Spelling::Halves, has("o"));
    let level = match () {
        _ if has("cl") || has("l") => 3,
        _ if has("b") || has("d") || has("cd") => 2,
        _ => usize::from(!has("lz")),
    };
    let found = move |x: f32, y: f32| {
        let [x, y] =
            [x, y].map(|at| (at / 8.0 + 1.0 / 64.0) * (WIDTH >> level) as f32 - if gathers { 0.5 } else { 0.0 });
        let [x, y] = [x.floor() as i32 + i32::from(has_offset), y.floor() as i32 - 2 * i32::from(has_offset)];
        let gathered = [[0, 1], [1, 1], [1, 0], [0, 0]].map(|[right, down]| texel(0, level, [x + right, y + down])[0]);
        if gathers { gathered } else { texel(0, level, [x, y]) }
    };
    let reference = found(1.5, 2.5)[0];

    // Each group of numbers starts a register, and may be packed into halves.
    let number = |number: f32| format!("{:#x}", number.to_bits());
    let mut groups: Vec<(Vec<String>, bool)> = Vec::new();
    groups.extend(has_offset.then(|| (vec!["0x3e01".into()], false)));
    groups.extend(has("b").then(|| (vec![number(1.0)], narrow)));
    groups.extend(compares.then(|| (vec![number(reference)], false)));
    if has("d") || has("cd") {
        groups.extend([[0.0, 0.25], [0.0625, 0.0]].map(|gradient| (gradient.map(number).into(), has("g16"))));
    }
    groups.push((["v6".into(), "v7".into()].into_iter().chain((level == 3).then(|| number(3.0))).collect(), narrow));
    let mut text =
        String::from("v_mov_b32 v8, 0.125\n v_fmaak_f32 v6, v8, v2, 0x3c800000\n v_fmaak_f32 v7, v8, v3, 0x3c800000\n");
    let words: Vec<_> = groups
        .iter()
        .flat_map(|(group, packs)| group.chunks(1 + usize::from(*packs)).map(move |word| (word, *packs)))
        .collect();
    let registers: Vec<_> =
        (0..words.len()).map(|at| if spelling == Spelling::Scattered { 60 - 2 * at } else { 30 + at }).collect();
    for ((word, packs), v) in words.iter().zip(&registers) {
        text += &format!("v_mov_b32 v{v}, {}\n", word[0]);
        if *packs {
            text += &format!("v_cvt_pkrtz_f16_f32_e64 v{v}, v{v}, {}\n", word.get(1).map_or("-1.0", String::as_str));
        }
    }
    let address = match (spelling, registers.len()) {
        (Spelling::Scattered, _) => {
            format!("[{}]", registers.iter().map(|v| format!("v{v}")).collect::<Vec<_>>().join(","))
        }
        (_, 1) => "v30".into(),
        (_, count) => format!("v[30:{}]", 29 + count),
    };
    let (data, flags) = if narrow { ("v[20:21]", "a16 d16") } else { ("v[20:23]", "") };
    let mask = if gathers { 1 } else { 15 };
    text += &format!("{mnemonic} {data}, {address}, s[0:7], s[8:11] dmask:{mask} dim:2D {flags}");
    with_image(D2, FLOATS, &text, move |x, y| {
        let (found, equals) = (found(x, y), |number: f32| f32::from(u8::from(number == reference)));
        let result = match (compares, gathers) {
            (false, _) => found,
            (true, true) => found.map(equals),
            (true, false) => [equals(found[0]); 4],
        };
        if narrow { halves(result) } else { floats(result) }
    })
}

fn samples() -> Vec<Scene> {
    let is_sampling =
        |name: &&str| name.starts_with("image_sample") || name.starts_with("image_gather4") && !name.ends_with('h');
    let names = opcodes().map(|opcode| opcode.mnemonic).filter(is_sampling);
    let spellings = [Spelling::InARow, Spelling::Scattered, Spelling::Halves];
    let mut scenes: Vec<_> = names.flat_map(|name| spellings.map(|spelling| sampling(name, spelling))).collect();
    let whole = |x: f32, y: f32| [x as i32, y as i32];
    let coordinates = "v_mul_f32 v6, 0.25, v2\n v_mul_f32 v7, 0.25, v3\n v_mov_b32 v8, 2.0";
    let text = |rest: &str| format!("{coordinates}\n {rest}");
    let in_vertex = text("image_sample v[8:9], v[6:7], s[0:7], s[8:11] dmask:9 dim:2D")
        .replace("v2\n", "v10\n")
        .replace("v3\n", "v10\n");
    let in_vertex = format!(
        "{CORNERS}\n exp pos0 v4, v5, v6, v7 done\n v_mov_b32 v10, 0.5\n {in_vertex}\n {}",
        EXPORTS.lines().last().unwrap()
    );
    scenes.extend([
        with_image(D2, FLOATS, &text("image_get_lod v[20:21], v[6:7], s[0:7], s[8:11] dmask:3 dim:2D"), |_, _| {
            floats([2.0, 2.0, 0.0, 0.0])
        }),
        with_image(
            D2_ARRAY,
            FLOATS,
            &text("image_sample v[20:23], v[6:8], s[0:7], s[8:11] dmask:15 dim:2D_ARRAY"),
            move |x, y| floats(texel(2, 2, whole(x, y))),
        ),
        with_image(
            D2,
            FLOATS,
            "v_mov_b32 v22, 9\n image_sample_lz v[20:22], v[2:3], s[0:7], s[8:11] dmask:6 dim:2D unorm tfe",
            |x, y| floats([x.floor(), y.floor(), 0.0, 0.0]),
        ),
        with_image(D2, FLOATS, "image_gather4_lz v[20:23], v[2:3], s[0:7], s[8:11] dmask:4 dim:2D unorm", |_, y| {
            floats([1.0, 1.0, 0.0, 0.0].map(|down| y.floor() + down))
        }),
        with_image(D2, FLOATS, "v_interp_mov_f32 v20, p0, attr0.x", |_, _| {
            floats([texel(0, 0, [2, 2])[0], 0.0, 0.0, 0.0])
        })
        .with(register::SPI_SHADER_PGM_RSRC2_VS, 16 << 1)
        .after(in_vertex),
    ]);
    scenes
}

fn loads() -> Vec<Scene> {
    let loaded = |slice, level| move |x: f32, y: f32| floats(texel(slice, level, [x as i32, y as i32]));
    let with = |rest: &str| format!("v_mov_b32 v6, 2\n v_mov_b32 v7, 1\n {rest}");
    let packed = with(
        "v_lshl_or_b32 v12, v5, 16, v4\n v_lshl_or_b32 v13, v7, 16, v6\n \
         image_load_mip v[20:21], v[12:13], s[0:7] dmask:15 dim:2D_ARRAY a16 d16",
    );
    // These read the floats of the first texels of a row as bytes.
    let raw = |mnemonic: &str, level, signed: bool| {
        let (address, bytes) = (if level == 0 { "v[4:5]" } else { "[v4,v5,v7]" }, texels());
        with_image(D2, SNORM_BYTE, &with(&format!("{mnemonic} v20, {address}, s[0:7] dmask:1 dim:2D")), move |x, y| {
            let byte = bytes[row_at(0, level, y as usize) + x as usize];
            [if signed { byte as i8 as u32 } else { byte.into() }, 0, 0, 0]
        })
    };
    let size = |dimension, name: &str, level: u32, size: [u32; 4]| {
        with_image(
            dimension,
            FLOATS,
            &format!("v_mov_b32 v6, {level}\n image_get_resinfo v[20:23], v6, s[0:7] dmask:15 dim:{name}"),
            move |_, _| size,
        )
    };
    let mut from_second_level = size(D2_ARRAY, "2D_ARRAY", 1, [4, 4, 2, 3]);
    (from_second_level.user_data[3], from_second_level.user_data[4]) =
        (from_second_level.user_data[3] | 1 << 12, 2 | 1 << 16);
    vec![
        with_image(D2, FLOATS, "image_load v[20:23], v[4:5], s[0:7] dmask:15 dim:2D", loaded(0, 0)),
        with_image(D3, FLOATS, &with("image_load v[20:23], v[4:6], s[0:7] dmask:15 dim:3D"), loaded(2, 0)),
        with_image(
            D2_ARRAY,
            FLOATS,
            &with("image_load_mip v[20:23], v[4:7], s[0:7] dmask:15 dim:2D_ARRAY"),
            loaded(2, 1),
        ),
        with_image(D2_ARRAY, FLOATS, &packed, |x, y| halves(texel(2, 1, [x as i32, y as i32]))),
        raw("image_load_pck", 0, false),
        raw("image_load_pck_sgn", 0, true),
        raw("image_load_mip_pck", 1, false),
        raw("image_load_mip_pck_sgn", 1, true),
        size(D2, "2D", 1, [8, 8, 1, 4]),
        size(D2, "2D", 4, [0, 0, 0, 4]),
        size(D3, "3D", 1, [8, 8, 1, 4]),
        from_second_level,
        Scene { user_data: [0; 16], ..size(D2, "2D", 0, [0; 4]) },
    ]
}

/// A scene whose every pixel changes the bytes of its own texel, at a level.
fn changing(scene: Scene, level: usize, size: usize, change: impl Fn(&mut [u8])) -> Scene {
    let mut after = texels();
    (0..SIDE * SIDE).for_each(|at| change(&mut after[row_at(0, level, at / SIDE) + size * (at % SIDE)..][..size]));
    Scene { data_after: Some(after), ..scene }
}

fn stores() -> Vec<Scene> {
    let store = |format, level, text: &str, bytes: &[u8]| {
        let text = format!("v_mov_b32 v6, 1\n v_mov_b32 v12, 0x40003c81\n v_mov_b32 v13, 4.0\n {text} dim:2D");
        changing(
            with_image(D2, format, &text.replace("d16 dim:2D", "dim:2D d16"), |_, _| [0; 4]),
            level,
            bytes.len(),
            |texel| texel.copy_from_slice(bytes),
        )
    };
    let bytes = |words: [u32; 4]| words.map(u32::to_le_bytes).concat();
    vec![
        store(FLOATS, 0, "image_store v[12:13], v[4:5], s[0:7] dmask:10", &bytes([0, 0x4000_3c81, 0, 4f32.to_bits()])),
        store(
            FLOATS,
            1,
            "image_store_mip v12, v[4:6], s[0:7] dmask:3 d16",
            &bytes(floats([Half.value(0x3c81) as f32, 2.0, 0.0, 0.0])),
        ),
        store(
            FLOATS,
            0,
            "image_store_pck v[12:13], v[4:5], s[0:7] dmask:3",
            &bytes([0x4000_3c81, 4f32.to_bits(), 0, 0]),
        ),
        store(SNORM_BYTE, 1, "v_mov_b32 v12, 0x81\n image_store_mip_pck v12, v[4:6], s[0:7] dmask:1", &[0x81]),
    ]
}

/// The words that these change are the first texels' floats: zeros, and the small whole numbers up to 48.
fn atomics() -> Vec<Scene> {
    const DATA: u32 = 0x4180_0000;
    const NEGATIVE: u32 = 0x8000_0005;
    type Change = fn(u32) -> u32;
    let changes: [(&str, u32, Change); 16] = [
        ("swap", DATA, |_| DATA),
        ("cmpswap", DATA, |old| if old == 0 { DATA } else { old }),
        ("add", DATA, |old| old.wrapping_add(DATA)),
        ("sub", DATA, |old| old.wrapping_sub(DATA)),
        ("smin", NEGATIVE, |_| NEGATIVE),
        ("umin", DATA, |old| old.min(DATA)),
        ("smax", DATA, |old| old.max(DATA)),
        ("umax", NEGATIVE, |_| NEGATIVE),
        ("and", DATA, |old| old & DATA),
        ("or", DATA, |old| old | DATA),
        ("xor", DATA, |old| old ^ DATA),
        ("inc", DATA, |old| if old >= DATA { 0 } else { old + 1 }),
        ("dec", DATA, |old| if old == 0 || old > DATA { DATA } else { old - 1 }),
        ("fcmpswap", DATA, |old| if old == 0 { DATA } else { old }),
        ("fmin", DATA, |old| old.min(DATA)),
        ("fmax", DATA, |old| old.max(DATA)),
    ];
    let scenes = changes.map(|(name, data, change)| {
        let (registers, mask) = if name.ends_with("cmpswap") { ("v[20:21]", 3) } else { ("v20", 1) };
        let (text, before) = (
            format!(
                "v_mov_b32 v20, {data:#x}\n image_atomic_{name} {registers}, v[4:5], s[0:7] dmask:{mask} dim:2D glc"
            ),
            texels(),
        );
        let old = move |x: f32, y: f32| [read(&before, row_at(0, 0, y as usize) + 4 * x as usize, 4) as u32, 0, 0, 0];
        changing(with_image(D2, WORD, &text, old), 0, 4, |word| {
            write(word, 0, 4, change(read(word, 0, 4) as u32).into())
        })
    });
    scenes.into()
}

pub fn scenes() -> Vec<Scene> {
    [samples(), loads(), stores(), atomics()].concat()
}

/// The interpreter has no multisampled images, so this looks at the IR.
#[test]
fn a_sample_number_stands_in_place_of_the_level() {
    let numbers = "v_mov_b32 v4, 11\n v_mov_b32 v5, 12\n v_mov_b32 v6, 13\n v_mov_b32 v7, 14";
    let cases = [
        ("image_load v20, v[4:7], s[0:7] dmask:1 dim:2D_MSAA_ARRAY", ", 11, 12, 13, 14 [2d-samples-array]"),
        ("image_msaa_load v20, v[4:6], s[0:7] dmask:4 dim:2D_MSAA", "iadd 13, 2"),
    ];
    for (text, wanted) in cases {
        let function =
            with_image(D2, FLOATS, &format!("{numbers}\n {text}"), |_, _| [0; 4]).function(Role::PIXEL).unwrap();
        assert!(function.to_string().contains(wanted), "{function}");
    }
}
