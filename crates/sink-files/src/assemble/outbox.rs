//! The folder in which closed files wait, laid out like the destination.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use bricksink_disk::if_found;
use walkdir::WalkDir;

pub(crate) struct Outbox {
    root: PathBuf,
    /// Keeps a folder from being removed between its creation and its file's.
    pruning: RwLock<()>,
}

impl Outbox {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, pruning: RwLock::default() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Makes a new file, so that a writer left over from a dropped connection cannot touch it.
    pub(crate) fn create(&self, name: &str) -> io::Result<File> {
        let (path, _guard) = (self.path(name), self.pruning.read());
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if_found(fs::remove_file(&path))?;
        File::create_new(path)
    }

    /// Removes up to `count` empty folders, and says how many.
    pub(crate) fn prune(&self, count: usize) -> usize {
        let _guard = self.pruning.write().unwrap_or_else(PoisonError::into_inner);
        let entries =
            WalkDir::new(&self.root).min_depth(1).contents_first(true).into_iter().flatten();
        // Removing fails on whatever is not an empty folder.
        entries.filter(|entry| fs::remove_dir(entry.path()).is_ok()).take(count).count()
    }

    pub(crate) fn clear(&self) -> io::Result<()> {
        if_found(fs::remove_dir_all(&self.root)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_empty_folders_are_pruned_a_batch_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let outbox = Outbox::new(root.path().to_owned());
        for name in ["a/1/gone", "a/2/gone", "b/1/gone", "b/2/waiting"] {
            outbox.create(name).unwrap();
            if name.ends_with("gone") {
                fs::remove_file(outbox.path(name)).unwrap();
            }
        }
        assert_eq!([outbox.prune(3), outbox.prune(3), outbox.prune(3)], [3, 1, 0]);
        assert!(outbox.path("b/2/waiting").exists() && !outbox.path("a").exists());
    }
}
