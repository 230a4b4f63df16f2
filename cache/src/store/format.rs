//! The bytes of a pack, as `docs/formats.md` gives them: records, then an index, a directory and a footer.
//!
//! Nothing here does I/O, and nothing trusts its input.

use std::ops::Range;

use twox_hash::XxHash3_64;

use crate::codec::{Codec, Encoding};
use crate::key::{Hash, MAX_KIND_NAME};

/// The most entries in one pack.
pub(crate) const MAX_ROWS: usize = 4096;
/// The most bytes in one stored entry.
pub(crate) const MAX_ENTRY: usize = 1 << 30;
/// No pack of ours is longer, so offsets fit in 32 bits.
pub(super) const MAX_PACK: u64 = 2 << 30;
pub(super) const ALIGN: usize = 8;
pub(super) const RECORD_MAGIC: [u8; 4] = *b"hsR1";
const FOOTER_MAGIC: [u8; 8] = *b"hsINDEX1";
const FIXED_HEADER: usize = 51;
pub(super) const MAX_HEADER: usize = (FIXED_HEADER + MAX_KIND_NAME).next_multiple_of(ALIGN);
pub(super) const ROW: usize = 40;
const BLOCK_ROWS: usize = 64;
pub(super) const FOOTER: usize = 28;
const MAX_DIRECTORY: usize = MAX_ROWS / BLOCK_ROWS * 16 + MAX_ROWS * (10 + MAX_KIND_NAME);

pub(crate) fn checksum(seed: u64, bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// The checksum of an entry's stored bytes. It covers the key, so bytes that belong elsewhere fail it.
pub(crate) fn payload_checksum(key: Hash, bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes) ^ key[0] ^ key[1]
}

/// A kind, as a pack records it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KindTag {
    pub name: String,
    pub version: u64,
    pub codec: Codec,
}

/// Where an entry lies in its pack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Row {
    pub key: Hash,
    pub checksum: u64,
    /// Of the stored bytes, which follow the record's header.
    pub offset: u32,
    pub stored: u32,
    /// Once decoded.
    pub len: u32,
    /// Into the pack's list of kinds.
    pub kind: u16,
    pub encoding: Encoding,
    /// Found damaged, or withdrawn. Known only in memory.
    pub dead: bool,
}

impl Row {
    pub fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.stored as usize
    }

    /// About what the entry adds to a pack.
    pub fn footprint(&self) -> u64 {
        u64::from(self.stored) + (FIXED_HEADER.next_multiple_of(ALIGN) + ROW + ALIGN) as u64
    }

    fn is_plausible(&self) -> bool {
        let sizes_agree = self.encoding.is_compressed() || self.stored == self.len;
        sizes_agree && self.stored.max(self.len) as usize <= MAX_ENTRY && (self.offset as usize).is_multiple_of(ALIGN)
    }
}

/// What a pack holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub kinds: Vec<KindTag>,
    pub rows: Vec<Row>,
}

impl Contents {
    pub fn push(&mut self, kind: &KindTag, row: Row) {
        let number = self.kinds.iter().position(|known| known == kind).unwrap_or_else(|| {
            self.kinds.push(kind.clone());
            self.kinds.len() - 1
        });
        self.rows.push(Row { kind: number as u16, ..row });
    }

    pub fn kind(&self, row: &Row) -> &KindTag {
        &self.kinds[row.kind as usize]
    }
}

/// Takes little-endian fields from the front of a slice.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// The fields that headers and rows share.
    fn entry(&mut self) -> Option<Row> {
        let (key, checksum) = ([self.u64()?, self.u64()?], self.u64()?);
        let (stored, len, encoding) = (self.u32()?, self.u32()?, Encoding::from_byte(self.u8()?)?);
        Some(Row { key, checksum, stored, len, encoding, ..Row::default() })
    }

    fn kind(&mut self) -> Option<KindTag> {
        let (version, codec, len) = (self.u64()?, Codec::from_byte(self.u8()?)?, usize::from(self.u8()?));
        let name = str::from_utf8(self.0.split_off(..len)?).ok()?;
        (name.is_empty() || crate::key::is_kind_name(name)).then(|| KindTag { name: name.to_owned(), version, codec })
    }
}

fn put_entry(out: &mut Vec<u8>, row: &Row) {
    [row.key[0], row.key[1], row.checksum].iter().for_each(|field| out.extend(field.to_le_bytes()));
    [row.stored, row.len].iter().for_each(|field| out.extend(field.to_le_bytes()));
    out.push(row.encoding as u8);
}

fn put_kind(out: &mut Vec<u8>, kind: &KindTag) {
    out.extend(kind.version.to_le_bytes());
    out.extend([kind.codec as u8, kind.name.len() as u8]);
    out.extend(kind.name.as_bytes());
}

/// Appends the header of a record that starts at `at`. The check is seeded with that offset, so a header inside
/// another record's payload is never taken for a record.
pub(super) fn put_header(out: &mut Vec<u8>, at: u64, kind: &KindTag, row: &Row) {
    let start = out.len();
    out.extend(RECORD_MAGIC);
    out.extend([0; 4]);
    put_entry(out, row);
    put_kind(out, kind);
    out.resize(start + (out.len() - start).next_multiple_of(ALIGN), 0);
    let check = checksum(at, &out[start + 8..]) as u32;
    out[start + 4..start + 8].copy_from_slice(&check.to_le_bytes());
}

/// Appends a mark: a record of no kind, which says that everything before it was synced.
pub(super) fn put_mark(out: &mut Vec<u8>, at: u64) {
    put_header(out, at, &KindTag { name: String::new(), version: 0, codec: Codec::None }, &Row::default());
}

/// Parses the header that `bytes`, read at `at`, begins with. A mark's kind has an empty name.
pub(super) fn header(bytes: &[u8], at: u64) -> Option<(KindTag, Row)> {
    let mut fields = Fields(bytes);
    let (magic, check) = (fields.array()?, fields.u32()?);
    let len = (FIXED_HEADER + usize::from(*bytes.get(FIXED_HEADER - 1)?)).next_multiple_of(ALIGN);
    if magic != RECORD_MAGIC || checksum(at, bytes.get(8..len)?) as u32 != check {
        return None;
    }
    let row = Row { offset: u32::try_from(at + len as u64).ok()?, ..fields.entry()? };
    Some((fields.kind()?, row)).filter(|_| row.is_plausible())
}

/// Everything that follows the records of a sealed pack, which end at `at`.
pub(super) fn index(contents: &Contents, at: u64) -> Vec<u8> {
    let mut rows = contents.rows.clone();
    rows.sort_unstable_by_key(|row| (row.key, row.offset));
    let (mut out, mut directory) = (Vec::with_capacity(rows.len() * (ROW + 1) + 256), Vec::new());
    for block in rows.chunks(BLOCK_ROWS) {
        let start = out.len();
        for row in block {
            put_entry(&mut out, row);
            out.push(0);
            out.extend(row.kind.to_le_bytes());
            out.extend(row.offset.to_le_bytes());
        }
        directory.extend(block[0].key[0].to_le_bytes());
        directory.extend(checksum(0, &out[start..]).to_le_bytes());
    }
    contents.kinds.iter().for_each(|kind| put_kind(&mut directory, kind));
    let sizes = [at as u32, rows.len() as u32, directory.len() as u32];
    sizes.iter().for_each(|field| directory.extend(field.to_le_bytes()));
    out.extend(&directory);
    out.extend(checksum(0, &directory).to_le_bytes());
    out.extend(FOOTER_MAGIC);
    out
}

/// The part of an index that says where the rest is.
pub(super) struct Directory {
    /// Where the records end and the rows begin.
    pub rows_at: u64,
    rows: usize,
    /// Each block's first id and checksum.
    blocks: Vec<(u64, u64)>,
    pub kinds: Vec<KindTag>,
}

impl Directory {
    /// How long the directory and footer are, going by the end of a file.
    pub fn length(tail: &[u8]) -> Option<usize> {
        let footer = tail.last_chunk::<FOOTER>()?;
        let len = Fields(&footer[8..]).u32()? as usize;
        (footer.ends_with(&FOOTER_MAGIC) && len <= MAX_DIRECTORY).then_some(len + FOOTER)
    }

    /// Parses the end of a file of `file_len` bytes.
    pub fn parse(tail: &[u8], file_len: u64) -> Option<Directory> {
        let tail = &tail[tail.len().checked_sub(Self::length(tail)?)?..];
        let (mut body, mut footer) = (Fields(&tail[..tail.len() - FOOTER]), Fields(&tail[tail.len() - FOOTER..]));
        let (rows_at, rows, _) = (u64::from(footer.u32()?), footer.u32()? as usize, footer.u32()?);
        let fits = rows <= MAX_ROWS && rows_at + (rows * ROW + tail.len()) as u64 == file_len;
        if !fits || footer.u64()? != checksum(0, &tail[..tail.len() - 16]) {
            return None;
        }
        let blocks = (0..rows.div_ceil(BLOCK_ROWS)).map(|_| Some((body.u64()?, body.u64()?))).collect::<Option<_>>()?;
        let mut kinds = Vec::new();
        while !body.0.is_empty() {
            kinds.push(body.kind().filter(|kind| !kind.name.is_empty() && kinds.len() < rows)?);
        }
        Some(Directory { rows_at, rows, blocks, kinds })
    }

    pub fn all_blocks(&self) -> Range<usize> {
        0..self.blocks.len()
    }

    /// The blocks that could hold a key with this id: nearly always one.
    pub fn blocks_for(&self, id: u64) -> Range<usize> {
        let start = self.blocks.partition_point(|block| block.0 < id).saturating_sub(1);
        start..self.blocks.partition_point(|block| block.0 <= id).max(start)
    }

    /// The offset and length of these blocks in the file.
    pub fn extent(&self, blocks: &Range<usize>) -> (u64, usize) {
        let (first, end) = (blocks.start * BLOCK_ROWS, (blocks.end * BLOCK_ROWS).min(self.rows));
        (self.rows_at + (first * ROW) as u64, (end - first) * ROW)
    }

    /// Checks and parses the bytes of [`extent`](Self::extent).
    pub fn rows(&self, blocks: Range<usize>, bytes: &[u8]) -> Option<Vec<Row>> {
        let mut rows = Vec::with_capacity(bytes.len() / ROW);
        for (block, &(_, expected)) in bytes.chunks(BLOCK_ROWS * ROW).zip(&self.blocks[blocks]) {
            if checksum(0, block) != expected {
                return None;
            }
            for mut fields in block.chunks(ROW).map(Fields) {
                let (entry, _, kind) = (fields.entry()?, fields.u8()?, u16::from_le_bytes(fields.array()?));
                let row = Row { kind, offset: fields.u32()?, ..entry };
                let inside = u64::from(row.offset) + u64::from(row.stored) <= self.rows_at;
                rows.push(Some(row).filter(|_| inside && row.is_plausible() && usize::from(kind) < self.kinds.len())?);
            }
        }
        Some(rows)
    }
}
