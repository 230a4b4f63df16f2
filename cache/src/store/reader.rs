//! Finds out what a pack holds: from its index, or without one by walking its records.

use std::io;
use std::ops::Range;

use super::disk::File;
use super::format::{self, ALIGN, Contents, Directory, MAX_HEADER, MAX_PACK, MAX_ROWS, RECORD_MAGIC, Row};

/// Holds the directory of any ordinary pack, so that one read finds it.
const TAIL: u64 = 2048;
const SEARCH_WINDOW: usize = 64 << 10;

/// The rows of a sealed pack, and where its records end. With `id`, only the rows near that id are read.
/// `None` means that the index is damaged.
pub(super) fn read_index(file: &dyn File, len: u64, id: Option<u64>) -> io::Result<Option<(Contents, u64)>> {
    let read_tail = |bytes: u64| file.read(len - bytes.min(len), bytes.min(len) as usize);
    let mut tail = read_tail(TAIL)?;
    if let Some(needed) = Directory::length(&tail).filter(|&needed| needed > tail.len()) {
        tail = read_tail(needed as u64)?;
    }
    let Some(directory) = Directory::parse(&tail, len) else { return Ok(None) };
    let blocks = id.map_or(directory.all_blocks(), |id| directory.blocks_for(id));
    let (offset, bytes) = directory.extent(&blocks);
    let rows = directory.rows(blocks, &file.read(offset, bytes)?);
    Ok(rows.map(|rows| (Contents { kinds: directory.kinds, rows }, directory.rows_at)))
}

/// What a walk over records found.
#[derive(Default)]
pub(super) struct Scan {
    pub contents: Contents,
    /// Where bytes that are no whole record begin.
    pub gaps: Vec<u64>,
    /// Everything before this was synced, so a fault there is damage and not an unfinished write.
    pub synced: u64,
    /// The end of the last whole record. A pack that is still growing is walked on from here.
    pub end: u64,
}

/// Walks the records in `range`, stepping over damage. Payloads are not read.
pub(super) fn scan(file: &dyn File, range: Range<u64>) -> io::Result<Scan> {
    let (mut at, limit) = (range.start, range.end.min(MAX_PACK));
    let mut scan = Scan { end: at, ..Scan::default() };
    while at < limit && scan.contents.rows.len() <= MAX_ROWS {
        let Some((kind, row)) = format::header(&file.read(at, MAX_HEADER.min((limit - at) as usize))?, at) else {
            scan.gaps.push(at);
            at = next_header(file, at + ALIGN as u64..limit)?;
            continue;
        };
        let end = row.range().end.next_multiple_of(ALIGN) as u64;
        if end > limit {
            scan.gaps.push(at);
            break;
        }
        match kind.name.is_empty() {
            true => scan.synced = at,
            false => scan.contents.push(&kind, row),
        }
        (at, scan.end) = (end, end);
    }
    scan.contents.rows.truncate(MAX_ROWS);
    Ok(scan)
}

/// Like [`scan`], less the entries whose write never finished. One of those would hide an older copy that is whole.
pub(super) fn scan_unsealed(file: &dyn File, range: Range<u64>) -> io::Result<Scan> {
    let mut scan = scan(file, range)?;
    let mut whole = Vec::with_capacity(scan.contents.rows.len());
    for row in &scan.contents.rows {
        if u64::from(row.offset) <= scan.synced || read_stored(file, row)?.is_some() {
            whole.push(*row);
        }
    }
    scan.contents.rows = whole;
    Ok(scan)
}

/// An entry's stored bytes, or `None` if they are damaged.
pub(super) fn read_stored(file: &dyn File, row: &Row) -> io::Result<Option<Vec<u8>>> {
    match file.read(row.offset.into(), row.stored as usize) {
        Ok(bytes) => Ok(Some(bytes).filter(|bytes| format::payload_checksum(row.key, bytes) == row.checksum)),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

/// The offset of the first valid header in `range`, or its end.
fn next_header(file: &dyn File, range: Range<u64>) -> io::Result<u64> {
    for start in range.clone().step_by(SEARCH_WINDOW) {
        let window = file.read(start, (SEARCH_WINDOW + MAX_HEADER).min((range.end - start) as usize))?;
        let is_header = |&at: &usize| {
            window[at..].starts_with(&RECORD_MAGIC) && format::header(&window[at..], start + at as u64).is_some()
        };
        if let Some(at) = (0..window.len().min(SEARCH_WINDOW)).step_by(ALIGN).find(is_header) {
            return Ok(start + at as u64);
        }
    }
    Ok(range.end)
}
