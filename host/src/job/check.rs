//! Checks a parsed job's fields against each other and against the limits, and loads its memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::file::{self, JobFile, Number};
use super::{
    DrawCall, DrawTarget, FORMAT, Indices, Job, JobShader, MAX_CODE_BYTES, MAX_ITEMS, MAX_MEMORY_BYTES, MAX_READ_BYTES,
    Memory, Stage, Work, clip, read_limited, registers,
};

/// On failure, the field and the cause.
type Checked<T> = Result<T, (String, String)>;

fn fail<T>(field: impl Into<String>, cause: impl Into<String>) -> Checked<T> {
    Err((field.into(), cause.into()))
}

pub fn job(path: &Path, file: JobFile) -> Checked<Job> {
    if file.format != FORMAT {
        return fail("format", format!("expected {FORMAT:?}, found {:?}", clip(&file.format)));
    }
    let registers = register_values(path, &file.registers.0)?;
    let memory = memory(path.parent().unwrap_or(path), &file.memory)?;
    let shaders = shaders(&file.shaders, &memory)?;
    let work = work(&file, &shaders, &memory)?;
    if matches!(work, Some(Work::Dispatch(_))) {
        whole_groups_from_zero(&registers)?;
    }
    let read = reads(file.read.as_deref().unwrap_or_default(), &memory)?;
    Ok(Job { file: path.to_owned(), name: file.name, memory, registers, shaders, work, read })
}

fn count(field: &str, count: usize) -> Checked<()> {
    if count > MAX_ITEMS { fail(field, format!("{count} entries, and the limit is {MAX_ITEMS}")) } else { Ok(()) }
}

fn word(field: impl FnOnce() -> String, Number(value): Number) -> Checked<u32> {
    u32::try_from(value).or_else(|_| fail(field(), format!("{value:#x} does not fit in 32 bits")))
}

fn register_values(path: &Path, named: &[(String, Number)]) -> Checked<Vec<(u32, u32)>> {
    count("registers", named.len())?;
    let mut values = BTreeMap::new();
    for (name, value) in named {
        let field = || format!("registers.{}", clip(name).escape_debug());
        let value = word(field, *value)?;
        match registers::register_id(name) {
            Some(id) if values.insert(id, value).is_some() => return fail(field(), "given twice"),
            Some(_) => {}
            None if registers::is_in_other_block(name) => {
                log::warn!("{}: {}: ignored, as no shader depends on a register of this name", path.display(), field());
            }
            None => return fail(field(), "no gfx10 register has this name"),
        }
    }
    Ok(values.into_iter().collect())
}

fn memory(folder: &Path, regions: &[file::Region]) -> Checked<Memory> {
    count("memory", regions.len())?;
    let mut room = MAX_MEMORY_BYTES;
    let mut loaded = Vec::new();
    for (index, region) in regions.iter().enumerate() {
        let field = format!("memory[{index}]");
        let bytes = contents(folder, &field, region, room)?;
        let (address, length) = (region.address.0, bytes.len() as u64);
        let size = region.size.map_or(length, |size| size.0);
        if size < length {
            return fail(format!("{field}.size"), format!("{size} is less than the {length} bytes of contents"));
        }
        if size > room {
            return fail(field, format!("takes guest memory past the limit of {MAX_MEMORY_BYTES} bytes"));
        }
        room -= size;
        let Some(end) = address.checked_add(size) else {
            return fail(field, format!("{size} bytes at {address:#x} run past the last address"));
        };
        if size > 0 {
            loaded.push((index, address..end, bytes));
        }
    }
    loaded.sort_by_key(|(_, range, _)| range.start);
    for [(first, before, _), (second, after, _)] in loaded.array_windows() {
        if after.start < before.end {
            return fail(format!("memory[{second}]"), format!("overlaps memory[{first}] at {:#x}", after.start));
        }
    }
    let mut memory = Memory::new(loaded.iter().map(|(_, range, _)| range.clone()));
    for (index, range, bytes) in loaded {
        memory.write(range.start, &bytes).or_else(|cause| fail(format!("memory[{index}]"), cause.to_string()))?;
    }
    Ok(memory)
}

fn contents(folder: &Path, field: &str, region: &file::Region, room: u64) -> Checked<Vec<u8>> {
    match (&region.file, &region.hex) {
        (Some(_), Some(_)) => fail(field, "has both file and hex; keep one"),
        (None, None) if region.size.is_none() => fail(field, "needs a file, hex or a size"),
        (None, None) => Ok(Vec::new()),
        (Some(name), None) => {
            let path = folder.join(name);
            // Opening a pipe would wait for a writer, and a device may never end.
            let bytes = match path.metadata() {
                Ok(found) if !found.is_file() => Err(std::io::Error::other("not a regular file")),
                _ => read_limited(&path, room),
            };
            bytes.or_else(|cause| fail(format!("{field}.file"), format!("cannot read {path:?}: {cause}")))
        }
        (None, Some(text)) => {
            let digits: String = text.split_ascii_whitespace().collect();
            hex::decode(&digits).or_else(|_| {
                let cause =
                    match text.chars().enumerate().find(|(_, c)| !c.is_ascii_hexdigit() && !c.is_ascii_whitespace()) {
                        Some((at, c)) => format!("{c:?} at position {at} is not a hex digit"),
                        None => format!("{} digits, but a byte takes two", digits.len()),
                    };
                fail(format!("{field}.hex"), cause)
            })
        }
    }
}

fn shaders(listed: &[file::Shader], memory: &Memory) -> Checked<Vec<JobShader>> {
    if listed.is_empty() {
        return fail("shaders", "needs at least one shader");
    }
    let mut shaders: Vec<JobShader> = Vec::new();
    for (index, shader) in listed.iter().enumerate() {
        let field = |name: &str| format!("shaders[{index}]{name}");
        let is_named = |name: &str| name.eq_ignore_ascii_case(&shader.stage);
        if let Some(name) = ["geometry", "hull", "domain", "tessellation"].into_iter().find(|name| is_named(name)) {
            return fail(field(".stage"), format!("{name} shaders are not supported"));
        }
        let Some(stage) = Stage::ALL.into_iter().find(|stage| is_named(stage.name())) else {
            let cause = format!("expected compute, vertex or pixel, found {:?}", clip(&shader.stage));
            return fail(field(".stage"), cause);
        };
        if shaders.iter().any(|earlier| earlier.stage == stage) {
            return fail(field(".stage"), format!("the job already has a {} shader", stage.name()));
        }
        let (address, size) = (shader.address.0, shader.size.map(|size| size.0));
        if address % 4 != 0 {
            return fail(field(".address"), format!("{address:#x} is not a multiple of 4"));
        }
        if let Some(size) = size.filter(|size| size % 4 != 0 || !(4..=MAX_CODE_BYTES).contains(size)) {
            return fail(field(".size"), format!("{size} is not a multiple of 4 from 4 to {MAX_CODE_BYTES}"));
        }
        memory.get(address, size.unwrap_or(4)).or_else(|cause| fail(field(""), cause.to_string()))?;
        shaders.push(JobShader { stage, address, size });
    }
    Ok(shaders)
}

fn work(file: &JobFile, shaders: &[JobShader], memory: &Memory) -> Checked<Option<Work>> {
    let (field, work, stages): (_, _, &[Stage]) = match (file.dispatch.as_deref(), &file.draw) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return fail("draw", "a job has a dispatch or a draw, not both"),
        (None, Some(listed)) => ("draw", Work::Draw(draw(listed, memory)?), &[Stage::Vertex, Stage::Pixel]),
        (Some(&[x, y, z]), None) => {
            let groups = |axis, count| word(|| format!("dispatch[{axis}]"), count);
            ("dispatch", Work::Dispatch([groups(0, x)?, groups(1, y)?, groups(2, z)?]), &[Stage::Compute])
        }
        (Some(counts), None) => {
            return fail("dispatch", format!("expected 3 counts, for x, y and z, found {}", counts.len()));
        }
    };
    match stages.iter().find(|&&stage| shaders.iter().all(|shader| shader.stage != stage)) {
        Some(missing) => fail(field, format!("needs a {} shader in shaders", missing.name())),
        None => Ok(Some(work)),
    }
}

fn draw(listed: &file::Draw, memory: &Memory) -> Checked<DrawCall> {
    let number = |name: &str, value| word(|| format!("draw.{name}"), value);
    let indices = listed.indices.as_ref().map(|it| match it.r#type.trim().to_ascii_lowercase().as_str() {
        "u16" => Ok(Indices::U16(it.address.0)),
        "u32" => Ok(Indices::U32(it.address.0)),
        _ => fail("draw.indices.type", format!("expected u16 or u32, found {:?}", clip(&it.r#type))),
    });
    count("draw.targets", listed.targets.as_ref().map_or(0, Vec::len))?;
    let targets = listed.targets.iter().flatten().enumerate().map(|(index, it)| match it.format.parse() {
        Ok(format) => Ok(DrawTarget { address: it.address.0, format }),
        Err(cause) => fail(format!("draw.targets[{index}].format"), format!("{cause}, found {:?}", clip(&it.format))),
    });
    let call = DrawCall {
        vertices: number("vertices", listed.vertices)?,
        instances: number("instances", listed.instances.unwrap_or(Number(1)))?,
        indices: indices.transpose()?,
        width: number("width", listed.width)?,
        height: number("height", listed.height)?,
        targets: targets.collect::<Checked<_>>()?,
        depth: listed.depth.as_ref().map(|depth| depth.address.0),
        ..Default::default()
    };
    call.check(memory).or_else(|(field, cause)| fail(format!("draw.{field}"), cause))?;
    Ok(call)
}

/// Refuses the registers that would give a dispatch other threads than its counts say.
fn whole_groups_from_zero(values: &[(u32, u32)]) -> Checked<()> {
    const INITIATOR: &str = "COMPUTE_DISPATCH_INITIATOR";
    const FORCE_START_AT_000: u32 = 1 << 2;
    let value = |name| {
        let id = registers::register_id(name);
        values.iter().find(|(known, _)| Some(*known) == id).map_or(0, |(_, value)| *value)
    };
    let mode = value(INITIATOR);
    for (bit, name) in [(1, "PARTIAL_TG_EN"), (5, "USE_THREAD_DIMENSIONS")] {
        if mode & 1 << bit != 0 {
            return fail(format!("registers.{INITIATOR}"), format!("{name} (bit {bit}) is not supported"));
        }
    }
    let start = ["COMPUTE_START_X", "COMPUTE_START_Y", "COMPUTE_START_Z"].into_iter().find(|name| value(name) != 0);
    match start.filter(|_| mode & FORCE_START_AT_000 == 0) {
        Some(name) => fail(format!("registers.{name}"), "a first workgroup other than 0 is not supported"),
        None => Ok(()),
    }
}

fn reads(listed: &[file::Range], memory: &Memory) -> Checked<Vec<Range<u64>>> {
    count("read", listed.len())?;
    let mut total = 0;
    let mut ranges = Vec::new();
    for (index, &file::Range { address: Number(address), size: Number(size) }) in listed.iter().enumerate() {
        let field = || format!("read[{index}]");
        memory.get(address, size).or_else(|cause| fail(field(), cause.to_string()))?;
        total += size;
        if total > MAX_READ_BYTES {
            return fail(field(), format!("takes the bytes to read past the limit of {MAX_READ_BYTES}"));
        }
        ranges.push(address..address + size);
    }
    Ok(ranges)
}
