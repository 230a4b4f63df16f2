//! A lossless transform that makes SPIR-V compress well. `docs/formats.md` gives its streams.
//!
//! As words, like instructions differ, because each names new ids. So a result becomes its distance from the next
//! unused id, which is mostly nothing; an operand becomes how many results ago it was defined; and opcode, length and
//! type together become one small number. Like fields then go into streams of their own.

use rustc_hash::FxHashMap;

use super::shape::{OP_FUNCTION, OP_LABEL, Shape};
use crate::varint::{put, take};

const MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();
const HEADER_BYTES: usize = 20;
/// Ids up to the largest bound that Vulkan promises are tracked. Others are written as distances.
const MAX_ID: usize = 1 << 22;
/// A form takes five times the memory of its shortest instruction. An entry with more is stored plain.
const MAX_FORMS: usize = 1 << 18;

/// Codes in the stream of ids. Any higher one is this much more than the number of results since the operand's.
const GLOBAL: u64 = 0;
const UNKNOWN: u64 = 1;
const LOCAL: u64 = 2;

#[derive(Default)]
struct Streams<S> {
    /// Lengths, the bytes around modules, and whatever else is rare.
    rare: S,
    /// One number for each instruction's [`Form`].
    forms: S,
    /// One code for each operand that is an id.
    ids: S,
    /// Which global, for each [`GLOBAL`].
    globals: S,
    literals: S,
}

/// An opcode and length, a type, and whether the result is not the expected one.
type Form = (u32, u32, bool);

/// What both directions know of a module so far.
#[derive(Default)]
struct Ids {
    /// Results before the first function, and results since.
    lists: [Vec<u32>; 2],
    in_code: bool,
    /// By id: 0, or one more than twice its place in its list, plus the number of that list.
    places: Vec<u32>,
    /// The last result, and the last label. Some compilers number labels apart.
    last: [u32; 2],
    last_unknown: u32,
}

impl Ids {
    #[inline]
    fn place(&self, id: u32) -> Option<(usize, usize)> {
        let place = self.places.get(id as usize)?.checked_sub(1)? as usize;
        Some((place % 2, place / 2))
    }

    #[inline]
    fn expected(&self, opcode: u16) -> u32 {
        let last = self.last[usize::from(opcode == OP_LABEL)];
        (1..16).map(|step| last.wrapping_add(step)).find(|&id| self.place(id).is_none()).unwrap_or(last)
    }

    #[inline]
    fn define(&mut self, opcode: u16, id: u32) {
        self.in_code |= opcode == OP_FUNCTION;
        self.last[usize::from(opcode == OP_LABEL)] = id;
        let (list, at) = (usize::from(self.in_code), id as usize);
        if at < MAX_ID {
            if self.places.len() <= at {
                self.places.resize((at + 1).next_power_of_two(), 0);
            }
            self.places[at] = (1 + 2 * self.lists[list].len() + list) as u32;
            self.lists[list].push(id);
        }
    }

    /// What an id that is not defined yet is likely to be near.
    fn near(&self, opcode: u16) -> u32 {
        match opcode {
            246..=251 => self.last[1],
            _ if self.in_code => self.last[0],
            _ => self.last_unknown,
        }
    }

    /// Starts the next module. It costs no more than the last one had results, however large their ids were.
    fn clear(&mut self) {
        self.lists.iter_mut().flat_map(|list| list.drain(..)).for_each(|id| self.places[id as usize] = 0);
        (self.in_code, self.last, self.last_unknown) = (false, [0; 2], 0);
    }
}

fn put_near(stream: &mut Vec<u8>, value: u32, near: u32) {
    let distance = value.wrapping_sub(near);
    put(stream, ((distance << 1) ^ ((distance as i32 >> 31) as u32)).into());
}

fn take_near(stream: &mut &[u8], near: u32) -> Option<u32> {
    let code = take(stream)? as u32;
    Some(near.wrapping_add((code >> 1) ^ (code & 1).wrapping_neg()))
}

fn take_size(stream: &mut &[u8]) -> Option<usize> {
    usize::try_from(take(stream)?).ok()
}

/// Splits an entry into streams, the first of which begins with their lengths. `None` if it holds no module.
pub(super) fn split(mut bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut out = Streams::<Vec<u8>>::default();
    let (mut ids, mut forms, mut found) = (Ids::default(), FxHashMap::default(), false);
    while !bytes.is_empty() {
        let start = bytes.windows(4).position(|window| window == MAGIC);
        let plain = start.map_or(bytes.len(), |start| (start + HEADER_BYTES).min(bytes.len()));
        put(&mut out.rare, plain as u64);
        out.rare.extend(bytes.split_off(..plain)?);
        let mut words = bytes.as_chunks().0;
        while let Some(instruction) = next_instruction(&mut words) {
            split_instruction(instruction, &mut ids, &mut forms, &mut out);
            (bytes, found) = (&bytes[4 * instruction.len()..], true);
        }
        put(&mut out.forms, 0);
        ids.clear();
    }
    let mut streams = vec![out.rare, out.forms, out.ids, out.globals, out.literals];
    let mut lengths = Vec::new();
    streams.iter().for_each(|stream| put(&mut lengths, stream.len() as u64));
    streams[0].splice(..0, lengths);
    found.then_some(streams)
}

/// A module ends where the words no longer look like instructions, or the next one begins.
fn next_instruction<'a>(words: &mut &'a [[u8; 4]]) -> Option<&'a [[u8; 4]]> {
    let len = u32::from_le_bytes(*words.first().filter(|&&first| first != MAGIC)?) >> 16;
    words.split_off(..len as usize).filter(|instruction| !instruction.is_empty())
}

fn split_instruction(words: &[[u8; 4]], ids: &mut Ids, forms: &mut FxHashMap<Form, u64>, out: &mut Streams<Vec<u8>>) {
    let word = |at: usize| u32::from_le_bytes(words[at]);
    let opcode = word(0) as u16;
    let shape = Shape::of(opcode, words.len() as u16);
    let (result, expected) = (shape.has_result.then(|| word(shape.head() - 1)), ids.expected(opcode));
    let form = (word(0), if shape.has_type { word(1) } else { 0 }, result.is_some_and(|result| result != expected));
    match forms.get(&form) {
        Some(&number) => put(&mut out.forms, number),
        None => {
            put(&mut out.forms, 1);
            let fields = [opcode.into(), 2 * words.len() as u64 + u64::from(form.2), form.1.into()];
            fields.into_iter().for_each(|field| put(&mut out.rare, field));
            forms.insert(form, forms.len() as u64 + 2);
        }
    }
    result.filter(|_| form.2).into_iter().for_each(|result| put_near(&mut out.rare, result, expected));
    for (operand, value) in (shape.head()..words.len()).map(word).enumerate() {
        match shape.is_id(operand).then(|| ids.place(value)) {
            None => put(&mut out.literals, value.into()),
            Some(Some((0, place))) => {
                put(&mut out.ids, GLOBAL);
                put(&mut out.globals, place as u64);
            }
            Some(Some((_, place))) => put(&mut out.ids, LOCAL + (ids.lists[1].len() - 1 - place) as u64),
            Some(None) => {
                put(&mut out.ids, UNKNOWN);
                put_near(&mut out.rare, value, ids.near(opcode));
                ids.last_unknown = value;
            }
        }
    }
    result.into_iter().for_each(|result| ids.define(opcode, result));
}

/// Undoes [`split`], giving up past `limit` bytes.
pub(super) fn join(mut bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
    let lengths = [(); 5].map(|()| take_size(&mut bytes));
    let [rare, forms, ids, globals, literals] = lengths.map(|length| bytes.split_off(..length?));
    let mut from = Streams { rare: rare?, forms: forms?, ids: ids?, globals: globals?, literals: literals? };
    let (mut out, mut ids, mut forms) = (Vec::new(), Ids::default(), Vec::new());
    out.try_reserve_exact(limit).ok()?;
    while !from.rare.is_empty() {
        let plain = take_size(&mut from.rare).filter(|&plain| plain <= limit - out.len())?;
        out.extend(from.rare.split_off(..plain)?);
        while let Some(number) = take_size(&mut from.forms)?.checked_sub(1) {
            if number == 0 {
                (forms.len() < MAX_FORMS).then_some(())?;
                let [opcode, length, ty] = [(); 3].map(|()| take(&mut from.rare));
                let (opcode, len) = (u16::try_from(opcode?).ok()?, u16::try_from(length? / 2).ok()?);
                forms.push((
                    (u32::from(len) << 16 | u32::from(opcode), ty? as u32, length? % 2 == 1),
                    Shape::of(opcode, len),
                ));
            }
            let &(form, shape) = if number == 0 { forms.last()? } else { forms.get(number - 1)? };
            join_instruction(form, shape, &mut ids, &mut from, &mut out).filter(|()| out.len() <= limit)?;
        }
        ids.clear();
    }
    Some(out)
}

#[inline]
fn join_instruction(
    form: Form,
    shape: Shape,
    ids: &mut Ids,
    from: &mut Streams<&[u8]>,
    out: &mut Vec<u8>,
) -> Option<()> {
    let ((first, ty, is_unexpected), opcode) = (form, form.0 as u16);
    let mut result = ids.expected(opcode);
    if is_unexpected {
        result = take_near(&mut from.rare, result)?;
    }
    for (word, is_there) in [(first, true), (ty, shape.has_type), (result, shape.has_result)] {
        if is_there {
            out.extend_from_slice(&word.to_le_bytes());
        }
    }
    for operand in 0..(first as usize >> 16).checked_sub(shape.head())? {
        let value = match if shape.is_id(operand) { Some(take(&mut from.ids)?) } else { None } {
            None => take(&mut from.literals)? as u32,
            Some(GLOBAL) => *ids.lists[0].get(take_size(&mut from.globals)?)?,
            Some(UNKNOWN) => {
                ids.last_unknown = take_near(&mut from.rare, ids.near(opcode))?;
                ids.last_unknown
            }
            Some(code) => *ids.lists[1].iter().nth_back(usize::try_from(code - LOCAL).ok()?)?,
        };
        out.extend_from_slice(&value.to_le_bytes());
    }
    if shape.has_result {
        ids.define(opcode, result);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Something like a module: a few constants, and a function of arithmetic on recent results.
    fn module(random: &mut fastrand::Rng, instructions: u32) -> Vec<u8> {
        let mut words =
            vec![0x0723_0203, 0x1_0500, 0, instructions + 9, 0, 4 << 16 | 71, 5, 11, 26, 3 << 16 | 22, 1, 32];
        (2..8).for_each(|id| words.extend([4 << 16 | 43, 1, id, random.u32(..)]));
        words.extend([5 << 16 | 54, 1, 8, 0, 1]);
        for id in 9..9 + instructions {
            words.extend([5 << 16 | random.choice([129, 133]).unwrap(), 1, id, id - 1, id - random.u32(1..5)]);
        }
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn any_bytes_around_or_inside_modules_come_back() {
        for seed in 0..600 {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), Vec::new());
            for _ in 0..random.u8(1..4) {
                bytes.extend((0..random.u8(..7)).map(|_| random.u8(..)));
                let instructions = random.u32(..40);
                bytes.extend(module(&mut random, instructions));
            }
            for _ in 0..random.u8(..8) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..) >> random.u8(..8);
            }
            bytes.truncate(bytes.len() - random.usize(..9));
            let Some(mut streams) = split(&bytes).map(|streams| streams.concat()) else { continue };
            assert_eq!(join(&streams, bytes.len()).as_ref(), Some(&bytes), "seed {seed}");
            // And streams that are wrong give nothing, or other bytes within bounds.
            let at = random.usize(..streams.len());
            streams[at] = random.u8(..);
            assert!(join(&streams, bytes.len()).is_none_or(|other| other.len() <= bytes.len()));
        }
    }

    #[test]
    fn streams_cannot_ask_for_more_memory_than_the_entry_is_said_to_take() {
        let streams = |rare: &[u8], forms: &[u8]| {
            let mut bytes = Vec::new();
            [rare.len(), forms.len(), 0, 0, 0].into_iter().for_each(|len| put(&mut bytes, len as u64));
            [&bytes, rare, forms].concat()
        };
        assert_eq!([3, 2].map(|limit| join(&streams(&[3, 7, 7, 7], &[0]), limit)), [Some(vec![7; 3]), None]);
        for (count, is_allowed) in [(MAX_FORMS, true), (MAX_FORMS + 1, false)] {
            let (rare, forms) = ([vec![0], [0, 2, 0].repeat(count)].concat(), [vec![1; count], vec![0]].concat());
            assert_eq!(join(&streams(&rare, &forms), 4 * count).is_some(), is_allowed);
        }
    }

    #[test]
    fn the_shapes_are_those_of_format_1() {
        let describe = |shape: Shape| {
            (0..8).map(move |operand| shape.is_id(operand)).chain([shape.has_type, shape.has_result]).map(u8::from)
        };
        let shapes = (0..=u16::MAX).flat_map(|opcode| [2, 9].map(|len| Shape::of(opcode, len)));
        let described: Vec<_> = shapes.flat_map(describe).collect();
        let checksum = twox_hash::XxHash3_64::oneshot(&described);
        assert_eq!(checksum, 3_151_943_307_986_565_218, "stored entries would decode to other bytes");
    }

    #[test]
    fn a_module_takes_far_less_than_with_zstd_alone() {
        let bytes = module(&mut fastrand::Rng::with_seed(0), 2000);
        let size = |codec| crate::codec::Compressor::default().encode(codec, bytes.clone()).1.len();
        assert!(3 * size(crate::Codec::Spirv) < size(crate::Codec::Zstd));
    }
}
