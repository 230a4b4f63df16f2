//! A disk of one folder that keeps no promise it has not made: it fails calls, tears and reorders unsynced writes,
//! and loses unsynced changes to the folder in any combination.

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::store::disk::{Access, Disk, File};

const SECTOR: usize = 64;

#[derive(Clone, Default)]
struct Inode {
    bytes: Vec<u8>,
    synced: usize,
    /// What a failed sync left in memory only. No later sync writes it, as on Linux.
    doomed: Vec<Range<usize>>,
    /// The handle that holds the lock.
    locked_by: Option<u64>,
    /// While it has any, it takes room even with no name.
    handles: usize,
}

/// Takes a name away and gives one, in one step.
#[derive(Clone)]
struct Change {
    from: Option<String>,
    to: Option<(String, usize)>,
}

impl Change {
    fn apply(self, names: &mut BTreeMap<String, usize>) {
        self.from.and_then(|name| names.remove(&name));
        names.extend(self.to);
    }
}

#[derive(Clone)]
pub struct State {
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    pending: Vec<Change>,
    random: fastrand::Rng,
    handles: u64,
    /// How many calls have been made that change something.
    pub steps: u64,
    /// The step in which the process dies. Nothing after it reaches the disk.
    pub dies_at: u64,
    /// One in this many steps fails.
    pub fail_one_in: u32,
    /// One in this many calls that only look fails: a read, a listing, an opening, or a question of size.
    pub look_fails_one_in: u32,
    /// The file that cannot be opened.
    pub bad_file: Option<String>,
    /// The most bytes that the disk holds.
    pub capacity: usize,
    /// The error that every write gets.
    pub refusal: Option<io::ErrorKind>,
    /// The error that every read gets.
    pub read_refusal: Option<io::ErrorKind>,
    /// Reads that start here fail, in any file.
    pub bad_offset: Option<u64>,
    pub reads: u64,
    pub longest_read: usize,
    /// The most bytes that the folder has held.
    pub peak_bytes: usize,
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

struct Handle {
    disk: SimulatedDisk,
    inode: usize,
    number: u64,
    /// How many of the file's failed syncs this handle has no reason to report.
    failures_seen: Mutex<usize>,
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

impl State {
    pub fn is_dead(&self) -> bool {
        self.steps > self.dies_at
    }

    fn step(&mut self) -> io::Result<()> {
        self.steps += 1;
        match self.is_dead() || (self.fail_one_in > 0 && self.random.u32(..self.fail_one_in) == 0) {
            true => Err([io::ErrorKind::StorageFull, io::ErrorKind::Other][self.random.usize(..2)].into()),
            false => Ok(()),
        }
    }

    fn look(&mut self) -> io::Result<()> {
        let fails = self.look_fails_one_in > 0 && self.random.u32(..self.look_fails_one_in) == 0;
        if fails { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    }

    pub fn used_bytes(&self) -> usize {
        let takes_room = |&(at, inode): &(usize, &Inode)| inode.handles > 0 || self.names.values().any(|&it| it == at);
        self.inodes.iter().enumerate().filter(takes_room).map(|(_, inode)| inode.bytes.len()).sum()
    }

    fn change(&mut self, from: Option<String>, to: Option<(String, usize)>) -> io::Result<()> {
        self.refusal.filter(|&kind| kind != io::ErrorKind::StorageFull).map_or(Ok(()), Err)?;
        self.step()?;
        self.pending.push(Change { from, to });
        self.pending[self.pending.len() - 1].clone().apply(&mut self.names);
        Ok(())
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        self.names.get(&name(path)).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    pub fn names(&self) -> Vec<String> {
        self.names.keys().cloned().collect()
    }

    pub fn bytes(&mut self, name: &str) -> &mut Vec<u8> {
        &mut self.inodes[self.names[name]].bytes
    }
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> SimulatedDisk {
        SimulatedDisk(Arc::new(Mutex::new(State {
            inodes: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            pending: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            handles: 0,
            steps: 0,
            dies_at: u64::MAX,
            fail_one_in: 0,
            look_fails_one_in: 0,
            bad_file: None,
            capacity: usize::MAX,
            refusal: None,
            read_refusal: None,
            bad_offset: None,
            reads: 0,
            longest_read: 0,
            peak_bytes: 0,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// The disk as the next process finds it. Nothing written is lost, and nothing has become durable.
    pub fn after_kill(&self) -> SimulatedDisk {
        let mut state =
            State { steps: 0, dies_at: u64::MAX, fail_one_in: 0, look_fails_one_in: 0, ..self.state().clone() };
        state.inodes.iter_mut().for_each(|inode| (inode.locked_by, inode.handles) = (None, 0));
        SimulatedDisk(Arc::new(Mutex::new(state)))
    }

    pub fn after_power_loss(&self, seed: u64) -> SimulatedDisk {
        let (disk, mut random) = (self.after_kill(), fastrand::Rng::with_seed(seed));
        let mut guard = disk.state();
        let state = &mut *guard;
        state.pending.drain(..).filter(|_| random.bool()).for_each(|change| change.apply(&mut state.durable_names));
        state.names = state.durable_names.clone();
        for inode in &mut state.inodes {
            inode.doomed.drain(..).for_each(|range| inode.bytes[range].fill(0));
            if random.bool() {
                inode.bytes.truncate(random.usize(inode.synced..=inode.bytes.len()));
            }
            let lose_one_in = random.u32(1..12);
            for sector in inode.bytes[inode.synced..].chunks_mut(SECTOR) {
                match (random.u32(..lose_one_in), random.bool()) {
                    (0, true) => sector.fill(0),
                    (0, false) => random.fill(sector),
                    _ => {}
                }
            }
            inode.synced = inode.bytes.len();
        }
        drop(guard);
        disk
    }
}

impl Disk for SimulatedDisk {
    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        let mut state = self.state();
        state.look().map(|()| state.names())
    }

    fn make_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.state();
        state.step()?;
        if folder.parent().is_some() {
            (state.durable_names, state.pending) = (state.names.clone(), Vec::new());
        }
        Ok(())
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut state = self.state();
        state.look()?;
        if state.bad_file == Some(name(path)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        if access == Access::Create {
            if state.inode(path).is_ok() {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            let inode = state.inodes.len();
            state.inodes.push(Inode::default());
            state.change(None, Some((name(path), inode)))?;
        }
        state.handles += 1;
        let inode = state.inode(path)?;
        state.inodes[inode].handles += 1;
        let failures_seen = Mutex::new(state.inodes[inode].doomed.len());
        Ok(Box::new(Handle { disk: self.clone(), inode, number: state.handles, failures_seen }))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let mut state = self.state();
        state.look()?;
        Ok(state.inodes[state.inode(path)?].bytes.len() as u64)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        let inode = state.inode(from)?;
        state.change(Some(name(from)), Some((name(to), inode)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        state.inode(path)?;
        state.change(Some(name(path)), None)
    }
}

impl File for Handle {
    fn len(&self) -> io::Result<u64> {
        let mut state = self.disk.state();
        state.look().map(|()| state.inodes[self.inode].bytes.len() as u64)
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut state = self.disk.state();
        (state.reads, state.longest_read) = (state.reads + 1, state.longest_read.max(len));
        state.look()?;
        state
            .read_refusal
            .or((state.bad_offset == Some(offset)).then_some(io::ErrorKind::Other))
            .map_or(Ok(()), Err)?;
        let bytes = state.inodes[self.inode].bytes.get(offset as usize..offset as usize + len);
        bytes.map(<[u8]>::to_vec).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn append(&mut self, parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        let mut state = self.disk.state();
        state.refusal.map_or(Ok(()), Err)?;
        let mut bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let (was_dead, mut result) = (state.is_dead(), state.step());
        if result.is_err() {
            bytes.truncate(if was_dead { 0 } else { state.random.usize(..=bytes.len()) });
        }
        if state.capacity != usize::MAX && state.used_bytes() + bytes.len() > state.capacity {
            bytes.truncate(state.capacity - state.used_bytes());
            result = Err(io::ErrorKind::StorageFull.into());
        }
        state.inodes[self.inode].bytes.extend(bytes);
        state.peak_bytes = state.peak_bytes.max(state.names.values().map(|&at| state.inodes[at].bytes.len()).sum());
        result
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.state();
        let (result, dead) = (state.step(), state.is_dead());
        let inode = &mut state.inodes[self.inode];
        if dead {
            return result;
        }
        if result.is_err() {
            inode.doomed.push(inode.synced..inode.bytes.len());
        }
        inode.synced = inode.bytes.len();
        // Every handle that was open when a sync failed hears of it, once.
        let missed = std::mem::replace(&mut *self.failures_seen.lock(), inode.doomed.len()) < inode.doomed.len();
        if missed { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(*self.disk.state().inodes[self.inode].locked_by.get_or_insert(self.number) == self.number)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let inode = &mut self.disk.state().inodes[self.inode];
        inode.locked_by.take_if(|holder| *holder == self.number);
        inode.handles -= 1;
    }
}
