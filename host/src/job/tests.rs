//! Good jobs in the forms that people write, and the exact message for each kind of bad one.

use serde_json::{Value, json};

use super::*;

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
    for (pointer, value, expected) in cases {
        let mut job = sample();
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
    assert!(error(&format!("{{\"draw\": {}", "[".repeat(1 << 20))).starts_with("job.json: not valid JSON: EOF"));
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
        groups: [1, 2, 3],
        inputs: &inputs,
        outputs: &outputs,
    };
    let folder = tempfile::tempdir().unwrap();
    let job = capture.save(&mut &guest, &folder.path().join("job.json")).unwrap();
    assert_eq!((job.memory, job.name.as_deref()), (guest.clone(), Some(capture.name)));
    assert_eq!(job.registers, [(0xB848, 2), (0xB900, 7), (0xB904, 8)]);
    assert_eq!(job.shaders, [JobShader { stage: Stage::Compute, address: 0x1ff8, size: Some(8) }]);
    assert_eq!((job.work, job.read), (Some(Work::Dispatch([1, 2, 3])), outputs.to_vec()));

    let everything = [0..u64::MAX, 0..1];
    let error =
        Capture { inputs: &everything, ..capture }.save(&mut &guest, &folder.path().join("job.json")).unwrap_err();
    assert_eq!(error.field, "memory");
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
    let mut places = Vec::new();
    pointers(&sample(), String::new(), &mut places);
    let numbers = [0, 1, 3, 4, 4096, 4100, 8192, 8199, u32::MAX.into(), 1 << 32, 1 << 63, u64::MAX - 3, u64::MAX];
    let others =
        json!([null, true, -1, 0.5, 1e300, "", " ", "0x", "é\n\u{0}", "code.bin", "..", "pixel", [], {}, [[]]]);
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut job = sample();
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
    assert!(accepted > 100, "only {accepted} jobs were accepted");
}
