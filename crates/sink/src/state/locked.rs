//! A pipeline's state while one process holds it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, MemoryDisk, if_found};
use bricksink_dlq::{Dlq, Draft};
use bricksink_source::{History, StoredHistory, forget_files, remembered_files};
use bricksink_spool::{Limits, Spool};

use super::{Lane, PipelineFolder};
use crate::engine::LETTERS_UNWRITABLE;
use crate::journal::{BatchEntry, Entry, Journal};
use crate::{Batch, BatchId, Context, Error, ErrorKind, Result};

pub(super) const JOURNAL_FILE: &str = "journal";

/// A pipeline's journal, spool and dead letters, locked against other processes until the last
/// clone is dropped. Opening it blocks.
#[derive(Clone)]
pub struct State {
    pub(crate) journal: Journal,
    pub(crate) dlq: Dlq,
    pub(crate) history: Arc<dyn History>,
    pub(crate) spool: Option<Spool>,
    pub(crate) folder: PipelineFolder,
    pub(crate) batches: PathBuf,
    /// The disk of the journal and the batches.
    pub(crate) disk: Arc<dyn Disk>,
}

impl State {
    /// Opens the state of a pipeline's own input, with the default limits on its spool.
    ///
    /// # Errors
    ///
    /// If another process holds it, or it cannot be read or written.
    pub fn open(folder: &PipelineFolder) -> Result<Self> {
        Self::try_open(folder, Lane::Load, Limits::default())?.ok_or_else(|| {
            let message = format!("another process is using {}", folder.path().display());
            Error::new(ErrorKind::Storage, message)
        })
    }

    /// Opens one of a pipeline's lanes, or gives `None` if another process holds it.
    pub fn try_open(
        folder: &PipelineFolder,
        lane: Lane,
        spool_limits: Limits,
    ) -> Result<Option<Self>> {
        folder.create()?;
        let Some(state) = Self::lock(folder, &folder.disk, &folder.lane_path(lane))? else {
            return Ok(None);
        };
        if lane == Lane::Replay {
            return Ok(Some(state));
        }
        let spool = Spool::open(Arc::clone(&folder.disk), folder.spool_path(), spool_limits);
        let spool = Some(spool.or_fail(ErrorKind::Storage, "could not open the spool")?);
        Ok(Some(Self {
            history: Arc::new(StoredHistory::new(spool.clone(), folder.dlq())),
            spool,
            ..state
        }))
    }

    /// A state that keeps dead letters and forgets all else, for runs that start over anyway.
    pub fn forgetful(folder: &PipelineFolder) -> Result<Self> {
        let memory: Arc<dyn Disk> = Arc::new(MemoryDisk::new(0));
        let state = Self::lock(folder, &memory, Path::new("/run"))?;
        state.ok_or_else(|| Error::new(ErrorKind::Storage, "could not keep a journal in memory"))
    }

    fn lock(folder: &PipelineFolder, disk: &Arc<dyn Disk>, lane: &Path) -> Result<Option<Self>> {
        let batches = lane.join("batches");
        let lock = disk.create_dir_all(&batches).and_then(|()| disk.try_lock(&lane.join("lock")));
        let lock =
            lock.or_fail(ErrorKind::Storage, format_args!("could not lock {}", lane.display()))?;
        let Some(lock) = lock else { return Ok(None) };
        Ok(Some(Self {
            journal: Journal::open(Arc::clone(disk), &lane.join(JOURNAL_FILE), lock)?,
            dlq: folder.dlq(),
            history: Arc::new(StoredHistory::new(None, folder.dlq())),
            spool: None,
            folder: folder.clone(),
            batches,
            disk: Arc::clone(disk),
        }))
    }

    /// The spool, which only [`Lane::Load`] has.
    pub fn spool(&self) -> Option<&Spool> {
        self.spool.as_ref()
    }

    /// The route by which the unfinished batches must be finished, if there are any.
    pub fn unfinished_route(&self) -> Option<String> {
        self.journal.ledger().unsettled.front().map(|unsettled| unsettled.batch.route.clone())
    }

    /// Forgets that a file, or every file, was loaded, and says how many were forgotten.
    pub fn forget_files(&self, path: Option<&Path>) -> Result<usize> {
        let count = || remembered_files(&self.journal.ledger().checkpoint).len();
        let (before, marks) = (count(), forget_files(&self.journal.ledger().checkpoint, path));
        self.journal.write(Entry::Marks(marks))?;
        Ok(before - count())
    }

    /// Gives up the unfinished batches, and says how many there were. Their input will be read
    /// again, so any of their records that did land will be doubled.
    pub fn forget_unfinished(&self) -> Result<usize> {
        let ledger = self.journal.ledger().clone();
        self.journal.write(Entry::Restarted { identity: ledger.identity, marks: Vec::new() })?;
        Ok(ledger.unsettled.len())
    }

    pub(crate) fn batch(&self, entry: Arc<BatchEntry>) -> Batch {
        let (folder, journal) = (self.batch_folder(&entry.id), self.journal.clone());
        Batch { entry, folder, journal, history: Arc::clone(&self.history) }
    }

    pub(crate) fn batch_folder(&self, id: &BatchId) -> PathBuf {
        self.batches.join(id.as_str())
    }

    pub(crate) fn remove_batch_folder(&self, name: &str) -> Result<()> {
        let folder = self.batches.join(name);
        let removed = if_found(self.disk.remove_dir_all(&folder));
        removed
            .map(drop)
            .or_fail(ErrorKind::Storage, format_args!("could not remove {}", folder.display()))
    }

    /// The names of the letters of a batch's rejects and of its refusals. Both lanes write to one
    /// queue, so the names end in the writer's id.
    pub(crate) fn letter_files(&self, batch: &BatchId) -> [String; 2] {
        ["convert", "deliver"].map(|step| format!("{batch}-{step}-{}", self.journal.writer_id()))
    }

    pub(crate) fn draft(&self, name: &str) -> Result<Draft> {
        self.folder.create().map(|()| self.dlq.draft(name))
    }

    /// Removes the published letters of a batch whose input is being delivered again.
    pub(crate) fn withdraw_letters(&self, batch: &BatchId) -> Result<()> {
        let withdraw = |name: &String| {
            let ids = self.dlq.letters_in(name).map(|stored| Ok(stored?.letter.id));
            self.dlq.retire(name, ids.collect::<Result<Vec<_>, bricksink_dlq::Error>>()?)
        };
        self.letter_files(batch)
            .iter()
            .try_for_each(withdraw)
            .or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE)
    }

    /// Removes the folders and drafts of batches that the journal does not hold.
    pub(crate) fn remove_leftovers(&self) -> Result<()> {
        let (writer, is_held) =
            (self.journal.writer_id(), |name: &str| self.journal.ledger().holds(name));
        let discarded = self.dlq.discard_drafts(|name| !name.ends_with(&writer) || is_held(name));
        discarded.or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE)?;
        let folders = self.disk.list(&self.batches);
        let folders = folders.or_fail(
            ErrorKind::Storage,
            format_args!("could not read {}", self.batches.display()),
        )?;
        folders
            .iter()
            .filter(|name| !is_held(name))
            .try_for_each(|name| self.remove_batch_folder(name))
    }
}
