//! Copies what one folder has and another lacks. It only appends, so it is safe beside a running title.

use std::io;

use super::{Appender, KindTag, NewEntry, Row, Store};

const BATCH_BYTES: usize = 4 << 20;

impl Store {
    /// Returns how many entries were added. Damaged ones are left out. `progress` is told bytes done, of how many.
    pub fn import(&self, other: &Store, progress: &mut dyn FnMut(u64, u64)) -> io::Result<u64> {
        self.refresh();
        other.refresh();
        let (mut appender, mut added, mut done, total) = (Appender::new(self), 0, 0, other.size().1);
        for name in other.writable_packs() {
            let mut wanted: Vec<(Row, KindTag)> = Vec::new();
            other.for_live(name, |live| wanted.extend(live.is_served().then(|| (*live.row, live.kind.clone()))));
            wanted.sort_unstable_by_key(|(row, _)| row.offset);
            let (mut batch, mut batch_bytes) = (Vec::new(), 0);
            for (position, (row, kind)) in wanted.iter().enumerate() {
                if self.find(row.key, kind.version).is_err()
                    && let Ok(bytes) = other.find(row.key, kind.version).and_then(|found| other.read(&found))
                {
                    batch_bytes += bytes.len();
                    batch.push((row.key, kind, bytes));
                }
                done += row.footprint();
                if batch_bytes >= BATCH_BYTES || position + 1 == wanted.len() {
                    let entries: Vec<_> =
                        batch.iter().map(|(key, kind, bytes)| NewEntry { key: *key, kind, bytes }).collect();
                    appender.append(&entries)?;
                    added += entries.len() as u64;
                    (batch, batch_bytes) = (Vec::new(), 0);
                    progress(done.min(total), total);
                }
            }
        }
        appender.seal().map(|()| added)
    }
}
