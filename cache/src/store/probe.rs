//! Looks a key up while the index does not cover the folders, by asking each pack that it lacks.
//!
//! A sealed pack answers in two small reads. One that is open, or whose index is damaged, has to be walked.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::name::PackName;
use super::pack::Pack;
use super::{Found, Row, Store};
use crate::counters::Miss;
use crate::key::Hash;

impl Store {
    #[cold]
    pub(super) fn probe(&self, key: Hash, version: u64) -> Result<Found, Miss> {
        let mut miss = Miss::New;
        for (layer, folder) in self.layers() {
            // A listing taken during a merge may name a pack that has gone, or lack both the old pack and the new.
            let mut asked = Vec::new();
            for _ in 0..4 {
                let Some(names) = self.pack_names(folder).ok().filter(|names| *names != asked) else { break };
                for &name in names.iter().rev() {
                    if self.loaded.load(Ordering::Acquire) {
                        return self.find_listed(key, version);
                    }
                    match self.ask(folder, layer, name, key, version) {
                        Ok(found) => return Ok(found),
                        Err(Miss::Deleted) => break,
                        Err(Miss::New) => {}
                        Err(cause) => miss = cause,
                    }
                }
                asked = names;
            }
        }
        Err(miss)
    }

    fn ask(&self, folder: &Path, layer: usize, name: PackName, key: Hash, version: u64) -> Result<Found, Miss> {
        let is_listed = self.index.read().listing(layer, name).is_some();
        let read = (!is_listed).then(|| self.read_listing(&Pack::new(folder, layer, name), Some(key[0])));
        let cause =
            |error: io::Error| if error.kind() == io::ErrorKind::NotFound { Miss::Deleted } else { Miss::Unreadable };
        let unlisted = read.transpose().map_err(cause)?;
        let index = self.index.read();
        // If it has been listed meanwhile, what is banned in it is known only there.
        let listed = index.listing(layer, name);
        let listing = listed.or(unlisted.as_ref()).ok_or(Miss::Deleted)?;
        let is_banned = |row: &Row| {
            let is_damaged = || index.bans.iter().any(|ban| ban.covers(&listing.pack, row));
            listed.is_none() && (index.withdrawn.contains(&key) || is_damaged())
        };
        // An unlisted pack has given only the rows near the key. A listed one has thousands, behind the table.
        let of_unlisted = || unlisted.iter().filter(|_| listed.is_none()).flat_map(|it| &it.contents.rows);
        let of_listed = || index.copies(key[0]).filter(|(it, _)| std::ptr::eq(*it, listing)).map(|(_, row)| row);
        let copies = || of_unlisted().chain(of_listed()).filter(|row| row.key == key && !row.dead && !is_banned(row));
        match copies().filter(|row| listing.contents.kind(row).version == version).max_by_key(|row| row.offset) {
            Some(row) if listed.is_some() => Ok(Found::listed(listing, row)),
            Some(&row) => Ok(Found { pack: Arc::clone(&listing.pack), row, position: None }),
            None => Err(if copies().next().is_some() { Miss::Outdated } else { Miss::New }),
        }
    }
}
