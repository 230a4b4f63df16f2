//! Writes one pack from its first record to its index, for the appender and for merges alike.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};

use super::Store;
use super::disk::{Access, File};
use super::format::{self, ALIGN, Contents, KindTag, MAX_ROWS, Row};
use super::name::{PackName, Stage};

/// The disk is told to begin after this many bytes, so that a sync finds little left to do.
const WRITEBACK_BYTES: u64 = 4 << 20;

/// An entry as it will be stored. The row's offset and kind are filled in when it is.
pub(super) struct Record<'a> {
    pub kind: &'a KindTag,
    pub row: Row,
    pub stored: &'a [u8],
}

/// After an error the file's end is unknown, and the writer must not be appended to again.
pub(super) struct PackWriter {
    pub name: PackName,
    pub path: PathBuf,
    pub contents: Contents,
    pub len: u64,
    file: Box<dyn File>,
    written_back: u64,
}

impl Store {
    /// Makes a file under a new name and locks it, which tells janitors that its writer lives.
    pub(super) fn create_locked(&self, sequence: u64, stage: Stage) -> io::Result<(PackName, PathBuf, Box<dyn File>)> {
        for _ in 0..8 {
            let name = PackName::new(sequence, stage);
            let path = self.writable()?.join(name.to_string());
            let file = self.disk.open(&path, Access::Create)?;
            // Until it is locked, a janitor may take it for a leftover. One deletes only while it holds the lock.
            let ours = file.try_lock().and_then(|locked| Ok(locked && self.disk.size(&path)? == 0));
            match ours {
                Ok(true) => return Ok((name, path, file)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    let _ = self.disk.remove(&path);
                    return Err(error);
                }
                _ => {}
            }
        }
        Err(io::Error::other("new files keep being deleted"))
    }
}

impl PackWriter {
    pub fn create(store: &Store, sequence: u64, stage: Stage) -> io::Result<PackWriter> {
        let (name, path, file) = store.create_locked(sequence, stage)?;
        Ok(PackWriter { name, path, contents: Contents::default(), len: 0, file, written_back: 0 })
    }

    /// How many of these records, from the first, the pack has room for. An empty one takes any record.
    pub fn room_for(&self, store: &Store, records: &[Record<'_>]) -> usize {
        let mut len = self.len + (self.contents.rows.len() * format::ROW) as u64;
        let fits = |record: &&Record<'_>| {
            len += record.row.footprint();
            len <= store.pack_bytes()
        };
        let count = records.iter().take(MAX_ROWS - self.contents.rows.len()).take_while(fits).count();
        count.max(usize::from(self.contents.rows.is_empty()))
    }

    pub fn append(&mut self, records: &[Record<'_>]) -> io::Result<()> {
        let (mut headers, mut cuts, mut rows) = (Vec::new(), vec![0], Vec::with_capacity(records.len()));
        let mut at = self.len;
        for record in records {
            let start = headers.len();
            format::put_header(&mut headers, at, record.kind, &record.row);
            cuts.push(headers.len());
            at += (headers.len() - start) as u64;
            rows.push(Row { offset: at as u32, dead: false, ..record.row });
            at += record.stored.len().next_multiple_of(ALIGN) as u64;
        }
        let parts = records.iter().zip(cuts.windows(2)).flat_map(|(record, cut)| {
            let padding = record.stored.len().next_multiple_of(ALIGN) - record.stored.len();
            [&headers[cut[0]..cut[1]], record.stored, &[0; ALIGN][..padding]]
        });
        self.file.append(&mut parts.filter(|part| !part.is_empty()).map(IoSlice::new).collect::<Vec<_>>())?;
        records.iter().zip(rows).for_each(|(record, row)| self.contents.push(record.kind, row));
        self.len = at;
        if self.len - self.written_back >= WRITEBACK_BYTES {
            let end = self.len - self.len % WRITEBACK_BYTES;
            self.file.start_writeback(self.written_back, end - self.written_back);
            self.written_back = end;
        }
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    /// Says that everything so far has been synced.
    pub fn mark(&mut self) -> io::Result<()> {
        let mut mark = Vec::new();
        format::put_mark(&mut mark, self.len);
        self.append_bytes(&mark)
    }

    /// Writes the index and syncs. Only then may the file take its sealed name.
    pub fn finish(&mut self) -> io::Result<()> {
        self.append_bytes(&format::index(&self.contents, self.len))?;
        self.file.sync()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    fn append_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.append(&mut [IoSlice::new(bytes)])?;
        self.len += bytes.len() as u64;
        Ok(())
    }
}
