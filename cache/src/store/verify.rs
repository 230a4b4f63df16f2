//! Checks every byte of a folder, and tells damage from the unfinished writes of a killed run.

use std::io;
use std::path::{Path, PathBuf};

use super::disk::{Access, File};
use super::format::ALIGN;
use super::janitor::Progress;
use super::name::{PackName, Stage};
use super::{Store, notes, reader};
use crate::codec;

/// What [`Folder::verify`](crate::Folder::verify) found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// Stored copies that are whole.
    pub entries: u64,
    /// The size of the files that were checked.
    pub bytes: u64,
    /// Bytes of writes that never finished and were never flushed. They are harmless, and the cache removes them.
    pub unfinished_bytes: u64,
    /// Faults in bytes that had been flushed.
    pub damage: Vec<Damage>,
}

/// One fault in a file.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} at offset {offset}: {what}", file.display())]
#[non_exhaustive]
pub struct Damage {
    /// The damaged file.
    pub file: PathBuf,
    /// Where in it.
    pub offset: u64,
    /// What is wrong there.
    pub what: String,
}

impl Verdict {
    fn fault(&mut self, file: &Path, offset: u64, what: impl ToString) {
        self.damage.push(Damage { file: file.to_owned(), offset, what: what.to_string() });
    }
}

impl Store {
    /// Changes nothing, and takes no lock, so it can run beside a title.
    pub fn verify(&self, progress: Progress<'_>) -> io::Result<Verdict> {
        let (folder, mut verdict) = (self.writable()?, Verdict::default());
        let mut names = self.disk.list(folder)?;
        names.retain(|name| notes::is_note(name) || PackName::parse(name).is_some());
        names.sort_unstable();
        let total = names.iter().filter_map(|name| self.disk.size(&folder.join(name)).ok()).sum();
        for name in names {
            let (path, done) = (folder.join(&name), verdict.bytes);
            let checked = self.disk.open(&path, Access::Read).and_then(|file| {
                let len = file.len()?;
                verdict.bytes += len;
                match PackName::parse(&name).map(|name| name.stage) {
                    None if self.read_note(&path)?.is_none() => verdict.fault(&path, 0, "the note fails its checksum"),
                    None => {}
                    Some(Stage::Temporary) => verdict.unfinished_bytes += len,
                    Some(stage) => {
                        let mut advance = |offset| _ = progress(done + offset, total);
                        verify_pack(&*file, len, stage, &path, &mut verdict, &mut advance)?;
                    }
                }
                Ok(())
            });
            match checked {
                // A running title has merged or sealed it since the folder was listed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => verdict.fault(&path, 0, format_args!("cannot be read: {error}")),
                Ok(()) => {}
            }
        }
        let _ = progress(total, total);
        Ok(verdict)
    }
}

fn verify_pack(
    file: &dyn File,
    len: u64,
    stage: Stage,
    path: &Path,
    verdict: &mut Verdict,
    advance: &mut dyn FnMut(u64),
) -> io::Result<()> {
    let index = if stage == Stage::Sealed { reader::read_index(file, len, None)? } else { None };
    let scan = reader::scan(file, 0..index.as_ref().map_or(len, |(_, records_end)| *records_end))?;
    let flushed = match (stage, &index) {
        (Stage::Sealed, Some(_)) => len,
        (Stage::Sealed, None) => {
            verdict.fault(path, scan.end, "the index is missing or fails its checksum");
            scan.end
        }
        _ => {
            verdict.unfinished_bytes += len - scan.end;
            scan.synced
        }
    };
    for &gap in scan.gaps.iter().filter(|&&gap| gap < flushed) {
        verdict.fault(path, gap, "a record's header fails its checksum");
    }
    let mut contents = index.map_or(scan.contents, |(contents, _)| contents);
    contents.rows.sort_unstable_by_key(|row| row.offset);
    for row in &contents.rows {
        let (offset, end) = (u64::from(row.offset), row.range().end);
        advance(offset);
        let decoded =
            reader::read_stored(file, row)?.and_then(|stored| codec::decode(row.encoding, stored, row.len as _));
        let padding = file.read(end as u64, end.next_multiple_of(ALIGN) - end)?;
        let kind = &contents.kind(row).name;
        verdict.entries += u64::from(decoded.is_some());
        match decoded {
            None if offset > flushed => verdict.unfinished_bytes += u64::from(row.stored),
            None => verdict.fault(path, offset, format_args!("an entry of kind {kind} fails its checksum")),
            Some(_) if offset <= flushed && padding.iter().any(|&byte| byte != 0) => {
                verdict.fault(path, end as u64, "the padding after an entry is not zero");
            }
            Some(_) => {}
        }
    }
    Ok(())
}
