//! Turns a dispatch or a draw of a running title into a job, so that a failure can be run again without the game.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::registers::{self, register_name};
use super::{DrawCall, FORMAT, Job, JobError, MAX_FILE_BYTES, MAX_ITEMS, Stage, Work};
use crate::plan::USER_DATA_WORDS;
use crate::runtime::{GuestMemory, Registration};

const PAGE_BYTES: u64 = 4096;
/// How much is saved from the entry point of code whose size is not known.
const UNSIZED_CODE_BYTES: u64 = 256 << 10;
/// Hex takes two bytes for one, and the rest of the file needs some room.
const MAX_SAVED_BYTES: u64 = MAX_FILE_BYTES / 2 - (1 << 20);

/// One dispatch or draw, as an emulator knows it just before it runs.
#[derive(Clone, Copy, Debug)]
pub struct Capture<'a> {
    /// A label for the job.
    pub name: &'a str,
    /// What the shader was registered with, even if that failed. For a draw, the programs and registers of both stages.
    pub registration: &'a Registration<'a>,
    /// The user data: [`USER_DATA_WORDS`] for each stage, in the order of the programs. Missing ones are 0.
    pub user_data: &'a [u32],
    /// Its workgroups, or what it draws. A draw's indices and targets are saved, and its targets read back.
    pub work: &'a Work,
    /// The memory that it uses besides its code: [`Resolved::reads`](crate::runtime::Resolved::reads), the buffers,
    /// the images, and whatever it reaches through pointers. Ranges may overlap, and parts that cannot be read are left out.
    pub inputs: &'a [Range<u64>],
    /// The memory that holds its results. It is saved too.
    pub outputs: &'a [Range<u64>],
}

/// The longest run from `start` that can be read, up to `end` or the end of its page.
fn read_in_page(memory: &mut dyn GuestMemory, start: u64, end: u64) -> Vec<u8> {
    let mut bytes = vec![0; (end - start).min(PAGE_BYTES - start % PAGE_BYTES) as usize];
    if !memory.read(start, &mut bytes) {
        let lengths: Vec<usize> = (1..bytes.len()).collect();
        let length = lengths.partition_point(|&length| memory.read(start, &mut bytes[..length]));
        bytes.truncate(length);
        if !memory.read(start, &mut bytes) {
            bytes.clear();
        }
    }
    bytes
}

fn hex(number: u64) -> String {
    format!("{number:#x}")
}

fn describe(call: &DrawCall) -> Value {
    let targets = call.targets.iter().map(|it| json!({"address": hex(it.address), "format": it.format.to_string()}));
    json!({
        "vertices": call.vertices,
        "instances": call.instances,
        "indices": call.indices.map(|it| json!({"address": hex(it.address()), "type": format!("u{}", 8 * it.bytes())})),
        "width": call.width,
        "height": call.height,
        "targets": targets.collect::<Vec<_>>(),
        "depth": call.depth.map(|address| json!({"address": hex(address)})),
    })
}

impl Capture<'_> {
    fn draw(&self) -> Option<&DrawCall> {
        if let Work::Draw(call) = self.work { Some(call) } else { None }
    }

    fn results(&self) -> impl Iterator<Item = Range<u64>> {
        self.draw().into_iter().flat_map(DrawCall::target_ranges).chain(self.outputs.iter().cloned())
    }

    /// Disjoint regions that hold whatever can be read of the code, the inputs and the outputs.
    fn regions(&self, memory: &mut dyn GuestMemory) -> Result<Vec<(u64, Vec<u8>)>, String> {
        let code = self.registration.programs.iter().map(|code| {
            // Constant data may follow code whose size is known.
            code.address
                ..code
                    .address
                    .saturating_add(code.size.map_or(UNSIZED_CODE_BYTES, |size| size.saturating_add(PAGE_BYTES)))
        });
        let inputs = self.inputs.iter().cloned().chain(self.draw().and_then(DrawCall::index_range));
        let mut ranges: Vec<_> = code.chain(inputs).chain(self.results()).collect();
        ranges.sort_by_key(|range| range.start);
        let (mut regions, mut asked): (Vec<(u64, Vec<u8>)>, u64) = (Vec::new(), 0);
        for range in ranges {
            let end_of = |(address, bytes): &(u64, Vec<u8>)| address + bytes.len() as u64;
            let mut at = range.start.max(regions.last().map_or(0, end_of));
            asked = asked.saturating_add(range.end.saturating_sub(at));
            if asked > MAX_SAVED_BYTES {
                return Err(format!("more than {MAX_SAVED_BYTES} bytes would have to be saved"));
            }
            while at < range.end {
                let bytes = read_in_page(memory, at, range.end);
                match regions.last_mut() {
                    Some(last) if end_of(last) == at => last.1.extend(bytes),
                    _ => regions.extend((!bytes.is_empty()).then_some((at, bytes))),
                }
                at = (at | (PAGE_BYTES - 1)).saturating_add(1);
            }
        }
        Ok(regions)
    }

    /// Writes the job file, and loads it again to be sure that it will run. It holds the game's code and data.
    pub fn save(&self, memory: &mut dyn GuestMemory, path: &Path) -> Result<(), JobError> {
        let error = |field: &str, cause: String| JobError { file: path.to_owned(), field: field.into(), cause };
        let regions = self.regions(memory).map_err(|cause| error("memory", cause))?;
        if regions.len() > MAX_ITEMS {
            return Err(error("memory", format!("it would have over {MAX_ITEMS} regions")));
        }
        let mut registers: BTreeMap<_, _> = self.registration.registers.iter().map(|it| (it.id, it.value)).collect();
        let (mut shaders, mut user_data) = (Vec::new(), self.user_data.chunks(USER_DATA_WORDS));
        for code in self.registration.programs {
            let Some(stage) = Stage::ALL.into_iter().find(|stage| stage.role() == code.role) else { continue };
            let ids: Vec<_> = registers::user_data(stage, |id| registers.get(&id).copied().unwrap_or(0)).collect();
            registers.extend(ids.into_iter().zip(user_data.next().unwrap_or_default().iter().copied()));
            shaders.push(json!({"stage": stage.name(), "address": hex(code.address), "size": code.size}));
        }
        let named = |(id, value): (u32, u32)| Some((register_name(id)?, hex(value.into()).into()));
        let region = |(address, bytes): &(u64, Vec<u8>)| json!({"address": hex(*address), "hex": hex::encode(bytes)});
        let range =
            |range: Range<u64>| json!({"address": hex(range.start), "size": range.end.saturating_sub(range.start)});
        let mut job = json!({
            "format": FORMAT,
            "name": self.name,
            "memory": regions.iter().map(region).collect::<Vec<_>>(),
            "registers": registers.into_iter().filter_map(named).collect::<Map<_, _>>(),
            "shaders": shaders,
            "read": self.results().map(range).collect::<Vec<_>>(),
        });
        match self.work {
            Work::Dispatch(groups) => job["dispatch"] = json!(groups),
            Work::Draw(call) => job["draw"] = describe(call),
        }
        std::fs::write(path, format!("{job:#}\n")).map_err(|cause| error("", format!("cannot be written: {cause}")))?;
        Job::load(path).map(drop)
    }
}
