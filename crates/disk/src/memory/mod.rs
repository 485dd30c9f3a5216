mod tree;

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;

use crate::disk::{Disk, Lock, ReadFile, WriteFile, parent};
use tree::{Node, Tree};

/// A [`Disk`] in memory that fails and crashes on request. Clones share one disk.
///
/// Every operation on the disk or on an open file counts as a call and can fail. A write that
/// fails may leave some of its bytes behind, and the bytes that a failed sync covered do not
/// survive a crash even if a later sync succeeds. All choices follow from the seed.
#[derive(Clone)]
pub struct MemoryDisk {
    state: Arc<Mutex<State>>,
}

struct State {
    tree: Tree,
    rng: Rng,
    locks: BTreeSet<PathBuf>,
    /// Counts kills and crashes. Files and locks from an earlier life are dead.
    life: u64,
    calls: u64,
    failing_calls: Range<u64>,
    failure_rate: f64,
    capacity: Option<u64>,
}

impl MemoryDisk {
    /// An empty disk that works until it is told otherwise.
    pub fn new(seed: u64) -> Self {
        let state = State {
            tree: Tree::default(),
            rng: Rng::with_seed(seed),
            locks: BTreeSet::new(),
            life: 0,
            calls: 0,
            failing_calls: 0..0,
            failure_rate: 0.0,
            capacity: None,
        };
        Self { state: Arc::new(Mutex::new(state)) }
    }

    /// The number of calls so far.
    pub fn calls(&self) -> u64 {
        self.state().calls
    }

    /// Lets `n` more calls succeed and fails the next one.
    pub fn fail_nth(&self, n: u64) {
        let mut state = self.state();
        state.failing_calls = state.calls + n..state.calls + n + 1;
    }

    /// Lets `n` more calls succeed and fails all that follow, as if the process died there.
    pub fn fail_from(&self, n: u64) {
        let mut state = self.state();
        state.failing_calls = state.calls + n..u64::MAX;
    }

    /// Fails each call with a probability from 0 to 1.
    pub fn fail_randomly(&self, rate: f64) {
        self.state().failure_rate = rate;
    }

    /// Stops failing calls.
    pub fn heal(&self) {
        let mut state = self.state();
        state.failing_calls = 0..0;
        state.failure_rate = 0.0;
    }

    /// Makes writes fail with [`io::ErrorKind::StorageFull`] once the files hold this many bytes.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.state().capacity = bytes;
    }

    /// The size of all files together.
    pub fn used_bytes(&self) -> u64 {
        self.state().tree.used_bytes()
    }

    /// Acts out `kill -9`: open files and locks die and failures end, but nothing is forgotten.
    pub fn kill(&self) {
        self.state().end_life();
    }

    /// Acts out a power cut: a [`kill`](Self::kill), after which each unsynced change of a name
    /// may be undone, and each file's unsynced bytes may be lost, cut short or partly blank.
    pub fn crash(&self) {
        let state = &mut *self.state();
        state.end_life();
        state.tree.crash(&mut state.rng);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.count_call()?;
        Ok(state)
    }

    fn handle(&self, state: &State, file: usize) -> Box<MemoryFile> {
        Box::new(MemoryFile { disk: self.clone(), life: state.life, file, position: 0 })
    }
}

impl fmt::Debug for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryDisk").finish_non_exhaustive()
    }
}

impl State {
    fn count_call(&mut self) -> io::Result<()> {
        let call = self.calls;
        self.calls += 1;
        if self.failing_calls.contains(&call) || self.rng.f64() < self.failure_rate {
            return Err(io::Error::other(format!("injected failure of call {call}")));
        }
        Ok(())
    }

    fn free_bytes(&self) -> u64 {
        self.capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(self.tree.used_bytes()))
    }

    fn end_life(&mut self) {
        self.life += 1;
        self.locks.clear();
        self.failing_calls = 0..0;
        self.failure_rate = 0.0;
    }
}

impl Disk for MemoryDisk {
    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        let tree = &mut self.call()?.tree;
        let chain: Vec<_> = dir.ancestors().filter(|dir| dir.file_name().is_some()).collect();
        for dir in chain.into_iter().rev() {
            if !tree.names.contains_key(dir) {
                // Syncing the new folder, not its parent, leaves its siblings unsynced.
                tree.change(dir, vec![(dir.into(), Some(Node::Dir))]);
                tree.sync_dir(dir);
            }
            tree.require_dir(dir)?;
        }
        Ok(())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn WriteFile>> {
        let mut state = self.call()?;
        let file = state.tree.file_or_new(path)?;
        state.tree.files[file].truncate(0);
        Ok(self.handle(&state, file))
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn WriteFile>> {
        let mut state = self.call()?;
        let file = state.tree.file_or_new(path)?;
        Ok(self.handle(&state, file))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn ReadFile>> {
        let state = self.call()?;
        Ok(self.handle(&state, state.tree.file(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let tree = &mut self.call()?.tree;
        let file = tree.file(from)?;
        tree.require_dir(parent(to))?;
        tree.change(parent(to), vec![(from.into(), None), (to.into(), Some(Node::File(file)))]);
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let tree = &mut self.call()?.tree;
        tree.file(path)?;
        tree.change(parent(path), vec![(path.into(), None)]);
        Ok(())
    }

    fn remove_dir_all(&self, dir: &Path) -> io::Result<()> {
        let tree = &mut self.call()?.tree;
        tree.require_dir(dir)?;
        let inside = tree.names.keys().filter(|path| path.starts_with(dir));
        let removals = inside.map(|path| (path.clone(), None)).collect();
        tree.change(parent(dir), removals);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let tree = &self.call()?.tree;
        tree.require_dir(dir)?;
        let inside = tree.names.keys().filter(|path| parent(path) == dir);
        Ok(inside
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .collect())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let tree = &mut self.call()?.tree;
        tree.require_dir(dir)?;
        tree.sync_dir(dir);
        Ok(())
    }

    fn free_bytes(&self, _dir: &Path) -> io::Result<u64> {
        Ok(self.call()?.free_bytes())
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        let mut state = self.call()?;
        state.tree.file_or_new(path)?;
        let life = state.life;
        let lock = || Lock::new(MemoryLock { disk: self.clone(), life, path: path.into() });
        Ok(state.locks.insert(path.into()).then(lock))
    }
}

#[derive(Debug)]
struct MemoryLock {
    disk: MemoryDisk,
    life: u64,
    path: PathBuf,
}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        let mut state = self.disk.state();
        if state.life == self.life {
            state.locks.remove(&self.path);
        }
    }
}

#[derive(Clone, Debug)]
struct MemoryFile {
    disk: MemoryDisk,
    life: u64,
    file: usize,
    position: u64,
}

impl MemoryFile {
    fn state(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.disk.state();
        if state.life != self.life {
            return Err(io::Error::other("the file was opened before a crash"));
        }
        Ok(state)
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state()?;
        state.count_call()?;
        Ok(state)
    }
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.state()?;
        let outcome = state.count_call();
        let fits = state.free_bytes().min(bytes.len() as u64) as usize;
        let written = if outcome.is_ok() { fits } else { state.rng.usize(..=fits) };
        state.tree.files[self.file].bytes.extend_from_slice(&bytes[..written]);
        outcome?;
        if written == 0 && !bytes.is_empty() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl WriteFile for MemoryFile {
    fn sync(&self) -> io::Result<()> {
        let mut state = self.state()?;
        let outcome = state.count_call();
        let content = &mut state.tree.files[self.file];
        if outcome.is_ok() {
            content.sync()
        } else {
            content.fail_sync()
        }
        outcome
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.call()?.tree.files[self.file].truncate(len as usize);
        Ok(())
    }

    fn try_clone(&self) -> io::Result<Box<dyn WriteFile>> {
        drop(self.call()?);
        Ok(Box::new(self.clone()))
    }
}

impl Read for MemoryFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = {
            let bytes = &self.call()?.tree.files[self.file].bytes;
            bytes.get(self.position as usize..).unwrap_or_default().read(buffer)?
        };
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for MemoryFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.size()?.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl ReadFile for MemoryFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.call()?.tree.files[self.file].bytes.len() as u64)
    }
}
