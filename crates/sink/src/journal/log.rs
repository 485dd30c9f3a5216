//! The journal's file: checksummed frames of JSON, the first of which names the format.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, Found, FrameReader, FrameWriter, WriteFile, if_found, replace_file};

use super::{Entry, Ledger};
use crate::{Context, Error, ErrorKind, Result, random_name};

const HEADER: &[u8] = b"bricksink journal 1";
/// Entries may add this much, or the size of the snapshot if that is more, before a rewrite.
const SLACK_BYTES: u64 = 1 << 20;

pub(super) struct Log {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// `None` after a failure: what is on disk is then unknown until the file is read again.
    file: Option<FrameWriter<Box<dyn WriteFile>>>,
    snapshot_bytes: u64,
}

impl Log {
    /// Rewrites the file as it opens. That drops a torn tail, and makes durable an entry that a dead
    /// process wrote but did not sync, before anything is done on the strength of it.
    pub(super) fn open(disk: Arc<dyn Disk>, path: &Path) -> Result<(Self, Ledger)> {
        let ledger = read(&*disk, path)?;
        let ledger =
            ledger.unwrap_or_else(|| Ledger { writer_id: random_name(), ..Ledger::default() });
        let mut log = Self { disk, path: path.to_owned(), file: None, snapshot_bytes: 0 };
        log.compact(ledger.clone())?;
        Ok((log, ledger))
    }

    pub(super) fn append(&mut self, entry: &Entry) -> Result<()> {
        let mut append = || {
            let mut file = self.file.take().ok_or(io::Error::other("an earlier write failed"))?;
            file.write(&serde_json::to_vec(entry)?)?;
            if !matches!(entry, Entry::Released { .. }) {
                file.get_ref().sync()?;
            }
            self.file = Some(file);
            io::Result::Ok(())
        };
        append()
            .or_fail(ErrorKind::Storage, format_args!("could not write {}", self.path.display()))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn is_worth_compacting(&self) -> bool {
        let limit = self.snapshot_bytes + self.snapshot_bytes.max(SLACK_BYTES);
        self.file.as_ref().is_some_and(|file| file.offset() > limit)
    }

    pub(super) fn compact(&mut self, ledger: Ledger) -> Result<()> {
        self.file = None;
        let rewrite = || {
            let mut frames = FrameWriter::new(Vec::new(), 0);
            frames.write(HEADER)?;
            frames.write(&serde_json::to_vec(&Entry::Snapshot(ledger))?)?;
            replace_file(&*self.disk, &self.path, frames.get_ref())?;
            io::Result::Ok(FrameWriter::new(self.disk.append(&self.path)?, frames.offset()))
        };
        let failure = format_args!("could not write {}", self.path.display());
        let file = rewrite().or_fail(ErrorKind::Storage, failure)?;
        self.snapshot_bytes = file.offset();
        self.file = Some(file);
        Ok(())
    }
}

/// Replays the file, if there is one. This is safe beside a process that writes it.
pub(crate) fn read(disk: &dyn Disk, path: &Path) -> Result<Option<Ledger>> {
    let unreadable = format!("could not read {}", path.display());
    let Some(file) = if_found(disk.open(path)).or_fail(ErrorKind::Storage, &unreadable)? else {
        return Ok(None);
    };
    // Guessing past damage could load a batch twice, so it is for the user to decide.
    let damaged = |offset| {
        let message = format!(
            "{} is damaged at byte {offset}; removing it lets loads go on, but forgets which files \
             were loaded and may load an unfinished batch twice",
            path.display()
        );
        Error::new(ErrorKind::Storage, message)
    };
    let mut ledger = None;
    for found in FrameReader::new(file).or_fail(ErrorKind::Storage, &unreadable)? {
        match found.or_fail(ErrorKind::Storage, &unreadable)? {
            Found::Frame { offset: 0, payload } if payload == HEADER => {}
            Found::Frame { offset: 0, .. } => {
                let message = format!("{unreadable}: it is from a newer version of bricksink");
                return Err(Error::new(ErrorKind::Storage, message));
            }
            Found::Frame { payload, .. } => {
                let entry =
                    serde_json::from_slice(&payload).or_fail(ErrorKind::Storage, &unreadable)?;
                ledger.get_or_insert_with(Ledger::default).apply(entry);
            }
            // The header and the snapshot are written atomically, so they are never torn.
            Found::Torn { .. } if ledger.is_some() => break,
            Found::Torn { offset } | Found::Damaged { offset, .. } => return Err(damaged(offset)),
        }
    }
    ledger.map(Some).ok_or_else(|| damaged(0))
}
