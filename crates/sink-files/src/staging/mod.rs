//! Records on their way to a volume, kept on the local disk.
//!
//! A batch is one segment, synced once however many partitions it has. A file is a list of runs in
//! segments, so an open one holds no descriptor and no buffer.
//!
//! ```text
//! lock  manifest
//! segments/BATCH     until every file that has runs in it is done
//! files/PARTITION/   closed files, made from their runs for uploading
//! ```
//!
//! Invariants:
//! - A batch joins the files in one atomic change, and at most once.
//! - A file is offered for upload only after its closing is durable, and never changes after that.
//! - A segment is removed only after the end of its last file is durable.

mod ledger;
mod manifest;
mod rolling;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, Lock, if_found};
use bricksink_sink::BatchId;
use jiff::Timestamp;

use self::ledger::Change;
pub(crate) use self::ledger::{Load, Segment};
use self::manifest::{MANIFEST_FILE, Manifest};
use self::rolling::{Evictions, MOST_WEIGHT};
pub(crate) use self::segment::SegmentWriter;
use self::segment::{Extent, SegmentReader};
use crate::Rolling;
use crate::shape::Shape;

/// Stands for the random part in a file's name. Values and templates never yield it.
pub(crate) const RANDOM_PART: &str = "*";
pub(crate) const SEGMENTS_FOLDER: &str = "segments";

/// One pipeline's staging folder, locked. Every call blocks.
pub(crate) struct Staging {
    disk: Arc<dyn Disk>,
    segments: PathBuf,
    manifest: Manifest,
    rolling: Rolling,
    evictions: Evictions,
    /// Closed files that were handed out for uploading.
    taken: BTreeSet<u64>,
    _lock: Lock,
}

/// A file that waits for its upload.
pub(crate) struct ClosedFile {
    pub(crate) number: u64,
    pub(crate) shape: Arc<Shape>,
    /// Its path below the destination.
    pub(crate) name: String,
    /// The part of the name that no other file has.
    pub(crate) random: String,
    pub(crate) records: u64,
    disk: Arc<dyn Disk>,
    extents: Vec<Extent>,
    segments: BTreeMap<u64, PathBuf>,
}

/// The bytes of one run.
pub(crate) struct StoredRun {
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_compressed: bool,
}

impl Staging {
    pub(crate) fn exists(disk: &dyn Disk, folder: &Path) -> io::Result<bool> {
        Ok(if_found(disk.open(&folder.join(MANIFEST_FILE)))?.is_some())
    }

    /// Waits for an earlier holder, such as the last disk work of a dropped connection.
    pub(crate) fn open(
        disk: Arc<dyn Disk>,
        folder: &Path,
        rolling: Rolling,
        now: Timestamp,
    ) -> io::Result<Self> {
        let segments = folder.join(SEGMENTS_FOLDER);
        disk.create_dir_all(&segments)?;
        let _lock = disk.lock(&folder.join("lock"))?;
        let manifest = Manifest::open(Arc::clone(&disk), folder, now)?;
        let (evictions, taken) = Default::default();
        Ok(Self { disk, segments, manifest, rolling, evictions, taken, _lock })
    }

    pub(crate) fn last_batch(&self) -> Option<&BatchId> {
        self.manifest.ledger().last_batch.as_ref()
    }

    /// The records in all files, open or closed.
    pub(crate) fn records(&self) -> u64 {
        self.manifest.ledger().open_load.records + self.closed_load().records
    }

    pub(crate) fn closed_load(&self) -> Load {
        self.manifest.ledger().closed_load
    }

    /// Whether a file with this random part waits for its upload.
    pub(crate) fn has_closed(&self, random: &str) -> bool {
        self.manifest.ledger().closed.values().any(|file| file.label.random == random)
    }

    /// Whether more closed files wait than this many bytes, or than memory allows.
    pub(crate) fn is_behind(&self, max_bytes: u64) -> bool {
        self.closed_load().stored_bytes >= max_bytes || self.closed_load().weight >= MOST_WEIGHT / 3
    }

    /// Adds a finished segment to the files, unless it is the last one added.
    /// Fails with [`io::ErrorKind::NotFound`] only if the segment is gone.
    pub(crate) fn add(
        &mut self,
        batch: &BatchId,
        index_offset: u64,
        now: Timestamp,
    ) -> io::Result<()> {
        if self.last_batch() == Some(batch) {
            return Ok(());
        }
        let mut segment = SegmentReader::open(&*self.disk, &self.segments.join(batch.as_str()))?;
        let index = segment.index(index_offset)?;
        let is_empty = index.groups.is_empty();
        let changes = self.rolling.place(self.manifest.ledger(), batch, index, now);
        self.manifest.commit(changes, now).map_err(io::Error::other)?;
        if is_empty { self.discard(batch) } else { Ok(()) }
    }

    /// Removes a segment that no file has runs in.
    pub(crate) fn discard(&self, batch: &BatchId) -> io::Result<()> {
        if_found(self.disk.remove_file(&self.segments.join(batch.as_str()))).map(drop)
    }

    pub(crate) fn close_due(&mut self, now: Timestamp) -> io::Result<()> {
        let due = self.rolling.due(self.manifest.ledger(), &mut self.evictions, now);
        self.close(due, now)
    }

    pub(crate) fn close_all(&mut self, now: Timestamp) -> io::Result<()> {
        self.close(self.manifest.ledger().open.keys().copied().collect(), now)
    }

    /// Hands out the oldest closed files that are not yet taken.
    pub(crate) fn take_closed(&mut self, count: usize) -> Vec<ClosedFile> {
        let ledger = self.manifest.ledger();
        let waiting = ledger.closed.iter().filter(|(number, _)| self.taken.insert(**number));
        let path = |segment: u64| self.segments.join(ledger.segments[&segment].batch.as_str());
        let files = waiting.take(count).map(|(&number, file)| {
            let segments: BTreeSet<_> = file.extents.iter().map(|extent| extent.segment).collect();
            ClosedFile {
                number,
                shape: Arc::clone(&ledger.shapes[&file.label.shape]),
                name: file.label.name.replacen(RANDOM_PART, &file.label.random, 1),
                random: file.label.random.clone(),
                records: file.load.records,
                disk: Arc::clone(&self.disk),
                extents: file.extents.clone(),
                segments: segments.into_iter().map(|segment| (segment, path(segment))).collect(),
            }
        });
        files.collect()
    }

    /// Forgets files, each with whether all of it was uploaded. Gives the segments that this empties.
    pub(crate) fn finish(
        &mut self,
        files: &[(u64, bool)],
        now: Timestamp,
    ) -> io::Result<Vec<Segment>> {
        let done = files.iter().map(|&(file, has_landed)| Change::Done { file, has_landed });
        self.manifest.commit(done.collect(), now)?;
        self.taken.retain(|number| files.iter().all(|(file, _)| file != number));
        let emptied = self.manifest.take_emptied();
        emptied.iter().try_for_each(|segment| self.discard(&segment.batch))?;
        Ok(emptied)
    }

    /// Removes the segments that no file needs. No batch may be on its way here.
    pub(crate) fn sweep(&self) -> io::Result<()> {
        if !self.manifest.is_sound() {
            return Ok(());
        }
        let segments = self.manifest.ledger().segments.values();
        let needed: BTreeSet<_> = segments.map(|segment| segment.batch.as_str()).collect();
        let mut names = self.disk.list(&self.segments)?;
        names.retain(|name| !needed.contains(name.as_str()));
        names.iter().try_for_each(|name| self.disk.remove_file(&self.segments.join(name)))
    }

    fn close(&mut self, files: Vec<u64>, now: Timestamp) -> io::Result<()> {
        self.manifest.commit(files.into_iter().map(|file| Change::Close { file }).collect(), now)
    }
}

impl ClosedFile {
    /// Its path in a local folder. Field values can make a name longer than a file system allows,
    /// and that must not keep the file from its upload.
    pub(crate) fn local_name(&self) -> String {
        const LONGEST_PART: usize = 250;
        const LONGEST_PATH: usize = 700;
        let fits = self.name.len() <= LONGEST_PATH
            && self.name.split('/').all(|it| it.len() <= LONGEST_PART);
        if fits { self.name.clone() } else { self.random.clone() }
    }

    /// Reads the runs in order, checking each.
    pub(crate) fn runs(&self) -> impl Iterator<Item = io::Result<StoredRun>> {
        let mut last: Option<(u64, SegmentReader)> = None;
        self.extents.iter().map(move |extent| {
            let open = match last.take().filter(|(number, _)| *number == extent.segment) {
                Some((_, reader)) => reader,
                None => SegmentReader::open(&*self.disk, &self.segments[&extent.segment])?,
            };
            let bytes = last.insert((extent.segment, open)).1.frame(extent.offset)?;
            Ok(StoredRun { bytes, is_compressed: extent.is_compressed })
        })
    }
}
