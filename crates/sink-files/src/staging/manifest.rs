//! The ledger on disk: a frame that names the format, then a frame for each atomic list of changes.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, Found, FrameReader, FrameWriter, WriteFile, if_found};
use jiff::Timestamp;

use super::ledger::{Change, Ledger};

pub(super) const MANIFEST_FILE: &str = "manifest";
const HEADER: &[u8] = b"bricksink staged files 1";
/// The file is rewritten once it has doubled and grown by this much.
const SLACK_BYTES: u64 = 1 << 20;

pub(super) struct Manifest {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    /// `None` after a failure, when only reading the file again can tell what it holds.
    frames: Option<FrameWriter<Box<dyn WriteFile>>>,
    rewrite_at: u64,
    ledger: Ledger,
}

impl Manifest {
    /// Starts with a rewrite, which makes durable whatever a killed process had not yet synced.
    pub(super) fn open(disk: Arc<dyn Disk>, folder: &Path, now: Timestamp) -> io::Result<Self> {
        let ledger = replay(&*disk, &folder.join(MANIFEST_FILE), now)?;
        let mut manifest =
            Self { disk, folder: folder.to_owned(), frames: None, rewrite_at: 0, ledger };
        manifest.rewrite().map(|()| manifest)
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub(super) fn is_sound(&self) -> bool {
        self.frames.is_some()
    }

    pub(super) fn take_emptied(&mut self) -> Vec<super::Segment> {
        std::mem::take(&mut self.ledger.emptied)
    }

    /// Makes all of the changes or none, durably.
    pub(super) fn commit(&mut self, changes: Vec<Change>, now: Timestamp) -> io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut frames = self.frames.take().ok_or(io::Error::other("an earlier write failed"))?;
        frames.write(&serde_json::to_vec(&changes)?)?;
        frames.get_ref().sync()?;
        changes.into_iter().for_each(|change| self.ledger.apply(change, now));
        if frames.offset() >= self.rewrite_at {
            return self.rewrite();
        }
        self.frames = Some(frames);
        Ok(())
    }

    fn rewrite(&mut self) -> io::Result<()> {
        self.ledger.forget_unused_shapes();
        let path = self.folder.join(MANIFEST_FILE);
        let temporary = path.with_extension("tmp");
        let mut frames = FrameWriter::new(BufWriter::new(self.disk.create(&temporary)?), 0);
        frames.write(HEADER)?;
        for changes in self.ledger.history() {
            frames.write(&serde_json::to_vec(&changes)?)?;
        }
        frames.get_mut().flush()?;
        frames.get_ref().get_ref().sync()?;
        self.disk.rename(&temporary, &path)?;
        self.disk.sync_dir(&self.folder)?;
        self.rewrite_at = 2 * frames.offset() + SLACK_BYTES;
        self.frames = Some(FrameWriter::new(self.disk.append(&path)?, frames.offset()));
        Ok(())
    }
}

fn replay(disk: &dyn Disk, path: &Path, now: Timestamp) -> io::Result<Ledger> {
    let mut ledger = Ledger::default();
    let Some(file) = if_found(disk.open(path))? else { return Ok(ledger) };
    let refuse = |why: &str| Err(io::Error::other(format!("{} {why}", path.display())));
    let mut frames = FrameReader::new(file)?;
    if !matches!(frames.next().transpose()?, Some(Found::Frame { payload, .. }) if payload == HEADER)
    {
        return refuse("is damaged, or a later release wrote it");
    }
    for found in frames {
        match found? {
            Found::Frame { payload, .. } => {
                let changes: Vec<Change> = serde_json::from_slice(&payload)?;
                changes.into_iter().for_each(|change| ledger.apply(change, now));
            }
            Found::Torn { .. } => break,
            // Reading on could upload a file with other records than its first upload had.
            Found::Damaged { offset, .. } => {
                return refuse(&format!("is damaged at byte {offset}"));
            }
        }
    }
    ledger.emptied.clear();
    Ok(ledger)
}
