//! Brings the index in line with the folders, which other processes and people change too.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::index::Listing;
use super::name::{PackName, Stage};
use super::pack::{MAX_KEPT_OPEN, Pack};
use super::{Store, Trouble, os, reader};

/// Listing leaves no more packs open than this, until descriptors have been reserved. Others are opened when read.
const OPEN_AT_START: usize = 8;

impl Store {
    /// Reads the folders, unless that has been done.
    pub fn load(&self) {
        if !self.loaded.load(Ordering::Acquire) {
            let _catalog = self.catalog.lock();
            if !self.loaded.load(Ordering::Acquire) {
                self.compare_folders();
            }
        }
    }

    /// Picks up what other processes have written, and lets go of packs that have vanished.
    pub fn refresh(&self) {
        let _catalog = self.catalog.lock();
        self.compare_folders();
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = (usize, &Path)> {
        self.folders.iter().enumerate().filter_map(|(layer, folder)| Some((layer, folder.as_deref()?)))
    }

    /// Open and sealed packs, oldest first. A folder that is not there has none.
    pub(super) fn pack_names(&self, folder: &Path) -> io::Result<Vec<PackName>> {
        let names = match self.disk.list(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        let mut names: Vec<_> = names.iter().filter_map(|name| PackName::parse(name)).collect();
        names.retain(|name| name.stage != Stage::Temporary);
        names.sort_unstable();
        Ok(names)
    }

    fn compare_folders(&self) {
        for (layer, folder) in self.layers() {
            // A listing taken during another process's merge may lack both the old pack and the new.
            for _ in 0..4 {
                match self.compare_folder(layer, folder) {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(error) => {
                        self.log_once(Trouble::Unreadable, format_args!("cannot list {}: {error}", folder.display()));
                        break;
                    }
                }
            }
        }
        let mut index = self.index.write();
        index.bans = Vec::new();
        let has_many = !self.loaded.swap(true, Ordering::AcqRel) && index.listings().count() > OPEN_AT_START;
        drop(index);
        if has_many {
            os::reserve_descriptors(MAX_KEPT_OPEN);
        }
    }

    /// False if the folder changed meanwhile.
    fn compare_folder(&self, layer: usize, folder: &Path) -> io::Result<bool> {
        let names = self.pack_names(folder)?;
        let mut known: FxHashMap<_, _> = (self.index.read().listings())
            .filter(|listing| listing.pack.layer == layer)
            .map(|listing| (listing.pack.name, (listing.pack.clone(), listing.scanned, listing.bytes)))
            .collect();
        let mut steady = true;
        // Open packs first, since a lookup that finds one unlisted has to walk it.
        let (open, sealed): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.stage == Stage::Open);
        for name in [open, sealed].concat() {
            let result = match known.remove(&name) {
                None => self.list_pack(Pack::new(folder, layer, name)),
                Some((pack, Some(scanned), bytes)) => self.follow_pack(&pack, scanned, bytes),
                Some(_) => Ok(()),
            };
            match result {
                Err(error) if error.kind() == io::ErrorKind::NotFound => steady = false,
                Err(error) => {
                    let path = folder.join(name.to_string());
                    self.log_once(Trouble::Unreadable, format_args!("cannot read {}: {error}", path.display()));
                }
                Ok(()) => {}
            }
        }
        if !steady || self.pack_names(folder)? != names {
            return Ok(false);
        }
        if names.is_empty() && !known.is_empty() {
            self.log_once(Trouble::Deleted, format_args!("the packs in {} were deleted; rebuilding", folder.display()));
        }
        for name in known.into_keys() {
            let gone = self.index.write().remove(layer, name);
            drop(gone);
        }
        Ok(true)
    }

    /// Reads what a pack holds. Of a sealed one, with `id`, only the rows near that id.
    pub(super) fn read_listing(&self, pack: &Arc<Pack>, id: Option<u64>) -> io::Result<Listing> {
        let mut listing = Listing::new(pack.clone());
        pack.with_file(&*self.disk, |file| {
            listing.bytes = file.len()?;
            if pack.name.stage == Stage::Open {
                let scan = reader::scan_unsealed(file, 0..listing.bytes)?;
                listing.damaged = scan.gaps.first().is_some_and(|&gap| gap < scan.synced);
                (listing.contents, listing.scanned, listing.counted) = (scan.contents, Some(scan.end), false);
            } else if let Some((contents, _)) = reader::read_index(file, listing.bytes, id)? {
                listing.contents = contents;
            } else {
                listing.contents = reader::scan(file, 0..listing.bytes)?.contents;
                (listing.damaged, listing.counted) = (true, false);
            }
            Ok(listing)
        })
    }

    fn list_pack(&self, pack: Arc<Pack>) -> io::Result<()> {
        let stays_open = self.index.read().listings().count() < OPEN_AT_START || self.loaded.load(Ordering::Acquire);
        let opened = if stays_open { pack.clone() } else { pack.again() };
        let mut listing = Listing { pack: pack.clone(), ..self.read_listing(&opened, None)? };
        drop(opened);
        if listing.damaged {
            let (path, whole) = (pack.path.display(), listing.contents.rows.len());
            self.log_once(Trouble::Damage, format_args!("{path} is damaged; {whole} of its entries were found"));
        }
        let mut index = self.index.write();
        for row in &mut listing.contents.rows {
            let ban = index.bans.iter().find(|ban| ban.covers(&pack, row));
            row.dead = ban.is_some() || index.withdrawn.contains(&row.key);
            listing.damaged |= ban.is_some_and(|ban| ban.damaged_copy.is_some());
        }
        index.add(listing);
        Ok(())
    }

    /// Reads what another process has appended.
    fn follow_pack(&self, pack: &Pack, scanned: u64, seen: u64) -> io::Result<()> {
        pack.with_file(&*self.disk, |file| {
            let bytes = file.len()?;
            if bytes != seen {
                let mut scan = reader::scan_unsealed(file, scanned..bytes)?;
                let mut index = self.index.write();
                scan.contents.rows.iter_mut().for_each(|row| row.dead = index.withdrawn.contains(&row.key));
                index.extend(pack.layer, pack.name, &scan.contents, &scan.contents.rows, bytes);
                if let Some(listing) = index.listing_mut(pack.layer, pack.name) {
                    listing.scanned = Some(scan.end);
                }
            }
            Ok(())
        })
    }
}
