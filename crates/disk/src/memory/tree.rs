//! Files and names, both as programs see them and as a power cut would leave them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::disk::parent;
use crate::frame::SECTOR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Node {
    Dir,
    /// An index into [`Tree::files`].
    File(usize),
}

#[derive(Debug, Default)]
pub(super) struct Tree {
    pub(super) files: Vec<Content>,
    pub(super) names: BTreeMap<PathBuf, Node>,
    durable_names: BTreeMap<PathBuf, Node>,
    unsynced: Vec<Change>,
}

/// An atomic change of names, which a sync of `dir` makes durable.
#[derive(Debug)]
struct Change {
    dir: PathBuf,
    names: Vec<(PathBuf, Option<Node>)>,
}

impl Change {
    fn apply(&self, names: &mut BTreeMap<PathBuf, Node>) {
        for (path, node) in &self.names {
            match node {
                Some(node) => names.insert(path.clone(), *node),
                None => names.remove(path),
            };
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.names.iter().map(|(path, _)| path)
    }
}

impl Tree {
    pub(super) fn require_dir(&self, dir: &Path) -> io::Result<()> {
        match self.names.get(dir) {
            Some(Node::Dir) => Ok(()),
            Some(Node::File(_)) => Err(io::ErrorKind::NotADirectory.into()),
            None if dir.file_name().is_none() => Ok(()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub(super) fn file(&self, path: &Path) -> io::Result<usize> {
        match self.names.get(path) {
            Some(Node::File(file)) => Ok(*file),
            Some(Node::Dir) => Err(io::ErrorKind::IsADirectory.into()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub(super) fn file_or_new(&mut self, path: &Path) -> io::Result<usize> {
        self.require_dir(parent(path))?;
        if !self.names.contains_key(path) {
            self.files.push(Content::default());
            self.change(parent(path), vec![(path.into(), Some(Node::File(self.files.len() - 1)))]);
        }
        self.file(path)
    }

    pub(super) fn change(&mut self, dir: &Path, names: Vec<(PathBuf, Option<Node>)>) {
        let change = Change { dir: dir.into(), names };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    /// Makes the changes in `dir` durable, with the earlier ones that they build on.
    pub(super) fn sync_dir(&mut self, dir: &Path) {
        let mut needed = BTreeSet::new();
        let mut synced = Vec::new();
        for change in std::mem::take(&mut self.unsynced).into_iter().rev() {
            if change.dir == dir || change.paths().any(|path| needed.contains(path)) {
                needed.extend(change.paths().cloned());
                synced.push(change);
            } else {
                self.unsynced.insert(0, change);
            }
        }
        synced.iter().rev().for_each(|change| change.apply(&mut self.durable_names));
    }

    pub(super) fn used_bytes(&self) -> u64 {
        let size = |node: &Node| match node {
            Node::File(file) => self.files[*file].bytes.len() as u64,
            Node::Dir => 0,
        };
        self.names.values().map(size).sum()
    }

    pub(super) fn crash(&mut self, rng: &mut Rng) {
        // Changes to different names are lost independently; those to one name stay in order.
        let mut lost = BTreeSet::new();
        for change in std::mem::take(&mut self.unsynced) {
            if rng.bool() || change.paths().any(|path| lost.contains(path)) {
                lost.extend(change.paths().cloned());
            } else {
                change.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        self.files.iter_mut().for_each(|file| file.crash(rng));
    }
}

#[derive(Debug, Default)]
pub(super) struct Content {
    pub(super) bytes: Vec<u8>,
    durable: Vec<u8>,
    /// `bytes` has not changed below this offset since the last sync.
    clean: usize,
    /// What a failed sync gave up on. As on Linux, no later sync writes it.
    abandoned: Vec<Range<usize>>,
}

impl Content {
    pub(super) fn truncate(&mut self, len: usize) {
        self.bytes.resize(len, 0);
        self.clean = self.clean.min(len);
        self.abandoned
            .iter_mut()
            .for_each(|range| *range = range.start.min(len)..range.end.min(len));
    }

    pub(super) fn sync(&mut self) {
        self.durable.truncate(self.clean);
        self.durable.extend_from_slice(&self.bytes[self.clean..]);
        for range in self.abandoned.drain(..) {
            self.durable[range].fill(0);
        }
        self.clean = self.bytes.len();
    }

    pub(super) fn fail_sync(&mut self) {
        self.abandoned.push(self.clean..self.bytes.len());
    }

    fn crash(&mut self, rng: &mut Rng) {
        let (clean, len) = (self.clean, self.bytes.len());
        match rng.u8(..4) {
            0 => {}
            1 => self.sync(),
            2 => {
                self.truncate(rng.usize(clean..=len));
                self.sync();
            }
            _ => {
                let sector = SECTOR as usize;
                for start in (clean / sector * sector..len).step_by(sector).filter(|_| rng.bool()) {
                    self.bytes[start.max(clean)..len.min(start + sector)].fill(0);
                }
                self.sync();
            }
        }
        self.bytes.clone_from(&self.durable);
        self.clean = self.bytes.len();
        self.abandoned.clear();
    }
}
