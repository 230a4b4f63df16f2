//! Good jobs in the forms that people write, and the exact message for each kind of bad one.

use serde_json::{Value, json};

use super::{DrawTarget, Indices, TargetFormat, *};

fn sample() -> Value {
    json!({
        "format": "hotshade-job/1",
        "memory": [
            {"address": "0x1000", "file": "code.bin", "size": 8},
            {"address": 8192, "hex": "01 02Ff"},
            {"address": "8195", "size": "0X5"},
        ],
        "registers": {"COMPUTE_PGM_RSRC1": "0x60af0081", "compute_user_data_15": 7, "CB_COLOR0_BASE": 1},
        "shaders": [{"stage": "Compute", "address": "0x1000", "size": 4}],
        "dispatch": [4, "2", 1],
        "read": [{"address": "0x2001", "size": 4}],
        "from_a_later_version": [1, {"a": null}],
    })
}

fn sample_draw() -> Value {
    json!({
        "format": "hotshade-job/1",
        "memory": [{"address": "0x1000", "file": "code.bin", "size": 8}, {"address": "0x2000", "size": 256}],
        "registers": {
            "VGT_SHADER_STAGES_EN": "0x2000",
            "SPI_SHADER_USER_DATA_GS_1": 5, "SPI_SHADER_USER_DATA_VS_1": 6, "SPI_SHADER_USER_DATA_PS_31": 7,
        },
        "shaders": [{"stage": "vertex", "address": "0x1000", "size": 4}, {"stage": "pixel", "address": "0x1004"}],
        "draw": {
            "vertices": 6, "instances": "2", "indices": {"address": "0x2000", "type": "U16"}, "width": 3, "height": 2,
            "targets": [{"address": "0x2010", "format": "RGBA8"}, {"address": "0x2028", "format": "rg16f"}],
            "depth": {"address": "0x2080"},
        },
    })
}

/// Loads `text` as a job. An error comes without the folder's path.
fn load(text: impl AsRef<[u8]>) -> Result<Job, String> {
    let folder = tempfile::Builder::new().prefix("jobs é 漢").tempdir().unwrap();
    std::fs::write(folder.path().join("code.bin"), [0, 0, 0x81, 0xbf]).unwrap();
    std::fs::write(folder.path().join("job.json"), text).unwrap();
    let prefix = format!("{}{}", folder.path().display(), std::path::MAIN_SEPARATOR);
    Job::load(&folder.path().join("job.json")).map_err(|error| error.to_string().replace(&prefix, ""))
}

#[test]
fn reads_every_field_with_or_without_a_bom_and_crlf() {
    let text = serde_json::to_string_pretty(&sample()).unwrap();
    for text in [text.clone(), format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"))] {
        let job = load(text).unwrap();
        assert_eq!(job.memory.get(0x1000, 8).unwrap(), [0, 0, 0x81, 0xbf, 0, 0, 0, 0]);
        assert_eq!(job.memory.get(0x2000, 8).unwrap(), [1, 2, 0xff, 0, 0, 0, 0, 0], "regions that touch are one");
        assert_eq!(job.registers, [(0xB848, 0x60af_0081), (0xB93C, 7)]);
        assert_eq!((job.register(0xB93C), job.register(0xB84C)), (7, 0));
        assert_eq!(job.shaders, [JobShader { stage: Stage::Compute, address: 0x1000, size: Some(4) }]);
        assert_eq!(job.work, Some(Work::Dispatch([4, 2, 1])));
        assert_eq!((job.read.len(), &job.read[0]), (1, &(0x2001..0x2005)));
    }
}

#[test]
fn each_bad_field_is_named_with_its_cause() {
    let number = "expected an unsigned 64-bit integer, plain or as a decimal or 0x string";
    let shader = json!({"stage": "compute", "address": 4096, "size": 4});
    #[rustfmt::skip]
    let cases = [
        ("/format", json!("hotshade-job/2"), r#"format: expected "hotshade-job/1", found "hotshade-job/2""#),
        ("/memory/0/address", json!(-1), &format!("memory[0].address: invalid type: integer `-1`, {number}")),
        ("/memory/0/address", json!("0xg"), &format!("memory[0].address: invalid value: string \"0xg\", {number}")),
        ("/memory/0/size", json!(8.5), &format!("memory[0].size: invalid type: floating point `8.5`, {number}")),
        ("/memory/0/size", json!(3), "memory[0].size: 3 is less than the 4 bytes of contents"),
        ("/memory/0/size", json!(1u64 << 60), "memory[0]: takes guest memory past the limit of 2147483648 bytes"),
        ("/memory/0/address", json!(u64::MAX), "memory[0]: 8 bytes at 0xffffffffffffffff run past the last address"),
        ("/memory/0/file", json!("."), r#"memory[0].file: cannot read ".": not a regular file"#),
        ("/memory/1/hex", json!("123"), "memory[1].hex: 3 digits, but a byte takes two"),
        ("/memory/1/hex", json!("0x12"), "memory[1].hex: 'x' at position 1 is not a hex digit"),
        ("/memory/1", json!({"address": 0}), "memory[1]: needs a file, hex or a size"),
        ("/memory/1", json!({"size": 1}), "memory[1]: missing field `address`"),
        ("/memory/1", json!({"address": 0, "hex": "", "file": "a"}), "memory[1]: has both file and hex; keep one"),
        ("/memory/2/address", json!(8194), "memory[2]: overlaps memory[1] at 0x2002"),
        ("/registers", json!({"COMPUTE_PGM_RSCR1": 1}), "registers.COMPUTE_PGM_RSCR1: no gfx10 register has this name"),
        ("/registers", json!({"COMPUTE_USER_DATA_16": 1}),
            "registers.COMPUTE_USER_DATA_16: no gfx10 register has this name"),
        ("/registers", json!({"GE_CNTL": 1, "ge_cntl": 1}), "registers.ge_cntl: given twice"),
        ("/registers", json!({"GE_CNTL": "0x100000000"}), "registers.GE_CNTL: 0x100000000 does not fit in 32 bits"),
        ("/registers", json!({"COMPUTE_START_Y": 1}),
            "registers.COMPUTE_START_Y: a first workgroup other than 0 is not supported"),
        ("/registers", json!({"COMPUTE_DISPATCH_INITIATOR": 3}),
            "registers.COMPUTE_DISPATCH_INITIATOR: PARTIAL_TG_EN (bit 1) is not supported"),
        ("/registers", json!({"COMPUTE_DISPATCH_INITIATOR": 0x21}),
            "registers.COMPUTE_DISPATCH_INITIATOR: USE_THREAD_DIMENSIONS (bit 5) is not supported"),
        ("/shaders", json!([]), "shaders: needs at least one shader"),
        ("/shaders", json!([shader, shader]), "shaders[1].stage: the job already has a compute shader"),
        ("/shaders/0/stage", json!("a\nb"), r#"shaders[0].stage: expected compute, vertex or pixel, found "a\nb""#),
        ("/shaders/0/stage", json!("pixel"), "dispatch: needs a compute shader in shaders"),
        ("/shaders/0/address", json!(4098), "shaders[0].address: 0x1002 is not a multiple of 4"),
        ("/shaders/0/size", json!(0), "shaders[0].size: 0 is not a multiple of 4 from 4 to 16777216"),
        ("/shaders/0/size", json!(12), "shaders[0]: 12 bytes at 0x1000 are not all in guest memory"),
        ("/dispatch", json!([1, 1]), "dispatch: expected 3 counts, for x, y and z, found 2"),
        ("/dispatch/1", json!(1u64 << 32), "dispatch[1]: 0x100000000 does not fit in 32 bits"),
        ("/read/0/size", json!(u64::MAX), "read[0]: 18446744073709551615 bytes at 0x2001 are not all in guest memory"),
        ("/read", json!(vec![json!({"address": 4096, "size": 1}); 4097]), "read: 4097 entries, and the limit is 4096"),
    ];
    refuses(&sample(), cases);
}

#[test]
fn a_draw_has_its_state_and_the_user_data_of_its_kind_of_vertex_shader() {
    let job = load(sample_draw().to_string()).unwrap();
    let target = |address, name: &str| DrawTarget { address, format: name.parse().unwrap() };
    let targets = vec![target(0x2010, "rgba8"), target(0x2028, "rg16f")];
    let indices = Some(Indices::U16(0x2000));
    let call = DrawCall {
        vertices: 6,
        instances: 2,
        indices,
        width: 3,
        height: 2,
        targets,
        depth: Some(0x2080),
        ..Default::default()
    };
    assert_eq!(call.target_ranges().collect::<Vec<_>>(), [0x2010..0x2028, 0x2028..0x2040, 0x2080..0x2098]);
    assert_eq!(job.work, Some(Work::Draw(call)));
    assert_eq!((job.user_data(Stage::Vertex)[1], job.user_data(Stage::Pixel)[31]), (5, 7));
    let mut legacy = sample_draw();
    legacy["registers"]["VGT_SHADER_STAGES_EN"] = json!(0);
    assert_eq!(load(legacy.to_string()).unwrap().user_data(Stage::Vertex)[1], 6);
}

#[test]
fn target_formats_have_the_hardwares_numbers() {
    let numbers = ["r8", "rg8i", "rgba8s", "r16f", "rg16", "rgba16ui", "r32f", "rg32ui", "rgba32i"]
        .map(|name| name.parse::<TargetFormat>().unwrap().number());
    assert_eq!(numbers, [1, 19, 57, 13, 23, 69, 22, 62, 76]);
    assert_eq!(TargetFormat::all().count(), 3 * 12);
}

#[test]
fn each_bad_field_of_a_draw_is_named_with_its_cause() {
    let formats = "expected r, rg or rgba, then one of 8, 8s, 8ui, 8i, 16, 16s, 16f, 16ui, 16i, 32f, 32ui and 32i";
    let nine = vec![json!({"address": 0x2010, "format": "r8"}); 9];
    #[rustfmt::skip]
    let cases = [
        ("/draw", json!({"vertices": 3}), "draw: missing field `width`"),
        ("/draw/width", json!(0), "draw.width: 0 is not from 1 to 16384"),
        ("/draw/vertices", json!(1u64 << 32), "draw.vertices: 0x100000000 does not fit in 32 bits"),
        ("/draw/vertices", json!(129), "draw.indices: 258 bytes at 0x2000 are not all in guest memory"),
        ("/draw/indices/type", json!("u8"), r#"draw.indices.type: expected u16 or u32, found "u8""#),
        ("/draw/indices/address", json!(0x2001), "draw.indices.address: 0x2001 is not a multiple of 2"),
        ("/draw/targets", json!(nine), "draw.targets: 9 entries, and the limit is 8"),
        ("/draw/targets/1/format", json!("rgb8"), &format!(r#"draw.targets[1].format: {formats}, found "rgb8""#)),
        ("/draw/targets/1/address", json!(0x2024), "draw.targets[1]: overlaps targets[0]"),
        ("/draw/depth/address", json!(0x20f0), "draw.depth: 24 bytes at 0x20f0 are not all in guest memory"),
        ("/shaders/1/stage", json!("compute"), "draw: needs a pixel shader in shaders"),
        ("/shaders/1/stage", json!("Geometry"), "shaders[1].stage: geometry shaders are not supported"),
    ];
    refuses(&sample_draw(), cases);
}

/// Each case changes one field of a good job, and gives the message.
fn refuses<const N: usize>(good: &Value, cases: [(&str, Value, &str); N]) {
    for (pointer, value, expected) in cases {
        let mut job = good.clone();
        *job.pointer_mut(pointer).unwrap() = value;
        let error = load(job.to_string()).unwrap_err();
        assert_eq!(error.split(" at line ").next().unwrap(), format!("job.json: {expected}"));
    }
}

#[test]
fn a_file_that_is_no_job_says_so() {
    let error = |text: &str| load(text).unwrap_err();
    assert_eq!(error(""), "job.json: not valid JSON: EOF while parsing a value at line 1 column 0");
    assert_eq!(error("{\n\"name\": \"a\",}"), "job.json: not valid JSON: trailing comma at line 2 column 13");
    assert_eq!(error("{}"), "job.json: missing field `format` at line 1 column 2");
    assert!(error("7").starts_with("job.json: invalid type: integer `7`, expected a job, which is a JSON object"));
    assert!(error(&format!("{} x", sample())).starts_with("job.json: not valid JSON: trailing characters"));
    assert!(error(&format!("{{\"later\": {}", "[".repeat(1 << 20))).starts_with("job.json: not valid JSON: EOF"));
}

#[test]
fn damage_anywhere_gives_one_line_or_a_job() {
    let text = sample().to_string().into_bytes();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut damaged = text.clone();
        damaged[random.usize(..text.len())] = *random.choice(b"09x\"{}[],:-\n\xff").unwrap();
        if let Err(error) = load(&damaged) {
            assert!(error.starts_with("job.json: ") && !error.contains('\n'), "{error}");
        }
    }
}

#[test]
fn a_captured_dispatch_loads_again_with_all_that_could_be_read() {
    use hotshade_plugin_api::compile::{Register, Role, Target};

    let mut guest = Memory::new([0x1ff8..0x2010, 0x5000..0x7003, 0x9000..0x9010]);
    for address in [0x1ff8, 0x200c, 0x5ffe, 0x6fff, 0x9000] {
        guest.write(address, &(address as u32).to_le_bytes()).unwrap();
    }
    let programs = [crate::runtime::Code { role: Role::COMPUTE, address: 0x1ff8, size: Some(8) }];
    let registers = [(0xB848, 1), (0xB848, 2), (0xB900, 3), (4, 4)].map(|(id, value)| Register { id, value });
    let registration =
        crate::runtime::Registration { programs: &programs, registers: &registers, target: &Target::new() };
    let (inputs, outputs) = ([0x6000..0x8800, 0x5000..0x6100, 0x3000..0x4000], [0x9000..0x9008, 0x9008..0x9010]);
    let capture = Capture {
        name: "a \"name\"",
        registration: &registration,
        user_data: &[7, 8],
        work: &Work::Dispatch([1, 2, 3]),
        inputs: &inputs,
        outputs: &outputs,
    };
    let folder = tempfile::tempdir().unwrap();
    capture.save(&mut &guest, &folder.path().join("job.json")).unwrap();
    let job = Job::load(&folder.path().join("job.json")).unwrap();
    assert_eq!((job.memory, job.name.as_deref()), (guest.clone(), Some(capture.name)));
    assert_eq!(job.registers, [(0xB848, 2), (0xB900, 7), (0xB904, 8)]);
    assert_eq!(job.shaders, [JobShader { stage: Stage::Compute, address: 0x1ff8, size: Some(8) }]);
    assert_eq!((job.work, job.read), (Some(Work::Dispatch([1, 2, 3])), outputs.to_vec()));

    let everything = [0..u64::MAX, 0..1];
    let error =
        Capture { inputs: &everything, ..capture }.save(&mut &guest, &folder.path().join("job.json")).unwrap_err();
    assert_eq!(error.field, "memory");
}

#[test]
fn a_captured_draw_loads_again_with_its_indices_and_targets() {
    use hotshade_plugin_api::compile::{Register, Target};

    let first = load(sample_draw().to_string()).unwrap();
    let code = |it: &JobShader| crate::runtime::Code { role: it.stage.role(), address: it.address, size: it.size };
    let programs: Vec<_> = first.shaders.iter().map(code).collect();
    let registers = [Register { id: register_id("VGT_SHADER_STAGES_EN").unwrap(), value: 0x2000 }];
    let capture = Capture {
        name: "a draw",
        registration: &crate::runtime::Registration {
            programs: &programs,
            registers: &registers,
            target: &Target::new(),
        },
        user_data: &[first.user_data(Stage::Vertex), first.user_data(Stage::Pixel)].concat(),
        work: first.work.as_ref().unwrap(),
        inputs: &[],
        outputs: &[],
    };
    let folder = tempfile::tempdir().unwrap();
    capture.save(&mut &first.memory, &folder.path().join("job.json")).unwrap();
    let second = Job::load(&folder.path().join("job.json")).unwrap();
    assert_eq!((&second.work, &second.shaders), (&first.work, &first.shaders));
    assert_eq!((second.user_data(Stage::Vertex)[1], second.user_data(Stage::Pixel)[31]), (5, 7));
    assert_eq!(second.read, [0x2010..0x2028, 0x2028..0x2040, 0x2080..0x2098]);
}

/// The JSON pointer of every value in a document.
fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| pointers(field, format!("{at}/{key}"), found)),
        Value::Array(items) => {
            (0..).zip(items).for_each(|(index, item)| pointers(item, format!("{at}/{index}"), found))
        }
        _ => {}
    }
    found.push(at);
}

#[test]
fn a_mangled_job_is_refused_in_one_line_or_holds_what_it_names() {
    [sample(), sample_draw()].iter().for_each(mangle);
}

fn mangle(good: &Value) {
    let mut places = Vec::new();
    pointers(good, String::new(), &mut places);
    let numbers = [0, 1, 3, 4, 4096, 4100, 8192, 8199, u32::MAX.into(), 1 << 32, 1 << 63, u64::MAX - 3, u64::MAX];
    let others =
        json!([null, true, -1, 0.5, 1e300, "", " ", "0x", "é\n\u{0}", "code.bin", "..", "pixel", [], {}, [[]]]);
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let mut job = good.clone();
        for _ in 0..random.u32(1..4) {
            let new = match random.u32(..4) {
                0 => random.choice(others.as_array().unwrap()).cloned(),
                1 => job.pointer(random.choice(&places).unwrap()).cloned(),
                _ => random.choice(numbers).map(Value::from),
            };
            if let (Some(place), Some(new)) = (job.pointer_mut(random.choice(&places).unwrap()), new) {
                *place = new;
            }
        }
        let mut text = job.to_string().into_bytes();
        match (random.u32(..8), random.usize(..text.len())) {
            (0, at) => text.truncate(at),
            (1, at) => text[at] = random.u8(..),
            _ => {}
        }
        let shown = String::from_utf8_lossy(&text).into_owned();
        match load(text) {
            Err(error) => assert!(error.starts_with("job.json: ") && !error.contains('\n'), "{error:?} for {shown}"),
            Ok(job) => {
                let code = job.shaders.iter().map(|shader| (shader.address, shader.size.unwrap_or(4)));
                let mut ranges =
                    code.chain(job.read.iter().filter(|it| !it.is_empty()).map(|it| (it.start, it.end - it.start)));
                assert!(ranges.all(|(address, size)| job.memory.get(address, size).is_ok()), "{shown}");
                accepted += 1;
            }
        }
    }
    assert!(accepted > 30, "only {accepted} jobs were accepted");
}
