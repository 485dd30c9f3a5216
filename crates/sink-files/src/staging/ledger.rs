//! Which runs make up which file, and the changes to that. No I/O happens here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bricksink_sink::BatchId;
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::segment::Extent;
use crate::shape::Shape;

/// A file's own bookkeeping takes about as much memory as this many extents.
const FILE_WEIGHT: usize = 12;

/// Files and segments take their numbers from one sequence, so a lower number is older.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) next_number: u64,
    /// The only batch that can be here while the engine's journal has it as unsettled.
    pub(super) last_batch: Option<BatchId>,
    pub(super) shapes: BTreeMap<u64, Arc<Shape>>,
    pub(super) segments: BTreeMap<u64, Segment>,
    pub(super) open: BTreeMap<u64, StagedFile>,
    pub(super) closed: BTreeMap<u64, StagedFile>,
    /// The open file for each shape and name.
    pub(super) open_numbers: HashMap<(u64, String), u64>,
    pub(super) open_load: Load,
    pub(super) closed_load: Load,
    /// Segments that no file needs any more, until someone removes them.
    pub(super) emptied: Vec<Segment>,
}

#[derive(Debug, Clone)]
pub(crate) struct Segment {
    pub(crate) batch: BatchId,
    /// Whether every file that it had runs for, so far, was uploaded whole.
    pub(crate) has_landed: bool,
    runs: usize,
}

#[derive(Debug)]
pub(super) struct StagedFile {
    pub(super) label: Label,
    pub(super) extents: Vec<Extent>,
    pub(super) load: Load,
    /// When it last grew, or when this process first saw it.
    pub(super) touched: Timestamp,
}

/// What is fixed when a file opens.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Label {
    pub(super) shape: u64,
    /// Its path below the destination, with a placeholder for `random`.
    pub(super) name: String,
    pub(super) random: String,
    pub(super) opened: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) records: u64,
    pub(crate) plain_bytes: u64,
    pub(crate) stored_bytes: u64,
    /// The memory that the bookkeeping takes, in extents.
    pub(crate) weight: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    LastBatch(BatchId),
    Shape {
        digest: u64,
        shape: Arc<Shape>,
    },
    Segment {
        number: u64,
        batch: BatchId,
    },
    Open {
        file: u64,
        label: Label,
    },
    Extend {
        file: u64,
        extents: Vec<Extent>,
    },
    Close {
        file: u64,
    },
    /// The file was uploaded, or set aside.
    Done {
        file: u64,
        has_landed: bool,
    },
}

impl Ledger {
    pub(super) fn apply(&mut self, change: Change, now: Timestamp) {
        match change {
            Change::LastBatch(batch) => self.last_batch = Some(batch),
            Change::Shape { digest, shape } => drop(self.shapes.insert(digest, shape)),
            Change::Segment { number, batch } => {
                self.next_number = self.next_number.max(number + 1);
                self.segments.insert(number, Segment { batch, has_landed: true, runs: 0 });
            }
            Change::Open { file, label } => {
                self.next_number = self.next_number.max(file + 1);
                self.open_numbers.insert((label.shape, label.name.clone()), file);
                let load = Load { weight: FILE_WEIGHT, ..Load::default() };
                self.open_load.add(load);
                self.open
                    .insert(file, StagedFile { label, extents: Vec::new(), load, touched: now });
            }
            Change::Extend { file, extents } => {
                let Some(file) = self.open.get_mut(&file) else { return };
                for extent in &extents {
                    self.segments.entry(extent.segment).and_modify(|segment| segment.runs += 1);
                    file.load.add(extent.into());
                    self.open_load.add(extent.into());
                }
                // Thousands of lists grow in step, so doubling them would double the whole ledger.
                if file.extents.spare_capacity_mut().len() < extents.len() {
                    file.extents.reserve_exact(extents.len() + file.extents.len() / 4);
                }
                file.extents.extend(extents);
                file.touched = now;
            }
            Change::Close { file: number } => {
                let Some(file) = self.open.remove(&number) else { return };
                self.open_numbers.remove(&(file.label.shape, file.label.name.clone()));
                self.open_load.remove(file.load);
                self.closed_load.add(file.load);
                self.closed.insert(number, file);
            }
            Change::Done { file, has_landed } => {
                let Some(file) = self.closed.remove(&file) else { return };
                self.closed_load.remove(file.load);
                file.extents.iter().for_each(|extent| self.release(extent.segment, has_landed));
            }
        }
    }

    /// The changes that lead from nothing to this state, a file at a time.
    pub(super) fn history(&self) -> impl Iterator<Item = Vec<Change>> {
        let shapes =
            self.shapes.iter().map(|(&digest, it)| Change::Shape { digest, shape: it.clone() });
        let segments = self.segments.iter();
        let segments =
            segments.map(|(&number, it)| Change::Segment { number, batch: it.batch.clone() });
        let start = self
            .last_batch
            .clone()
            .map(Change::LastBatch)
            .into_iter()
            .chain(shapes)
            .chain(segments);
        // Closed files come first, since an open one may have the name that they had.
        let files = self.closed.iter().chain(&self.open).map(|(&file, staged)| {
            let open = Change::Open { file, label: staged.label.clone() };
            let extend = Change::Extend { file, extents: staged.extents.clone() };
            let close = self.closed.contains_key(&file).then_some(Change::Close { file });
            [open, extend].into_iter().chain(close).collect()
        });
        std::iter::once(start.collect()).chain(files)
    }

    pub(super) fn forget_unused_shapes(&mut self) {
        let files = self.open.values().chain(self.closed.values());
        let used: BTreeSet<_> = files.map(|file| file.label.shape).collect();
        self.shapes.retain(|digest, _| used.contains(digest));
    }

    fn release(&mut self, number: u64, has_landed: bool) {
        let Some(segment) = self.segments.get_mut(&number) else { return };
        segment.runs -= 1;
        segment.has_landed &= has_landed;
        if segment.runs == 0 {
            self.emptied.extend(self.segments.remove(&number));
        }
    }
}

impl Load {
    fn add(&mut self, other: Self) {
        self.records += other.records;
        self.plain_bytes += other.plain_bytes;
        self.stored_bytes += other.stored_bytes;
        self.weight += other.weight;
    }

    fn remove(&mut self, other: Self) {
        self.records -= other.records;
        self.plain_bytes -= other.plain_bytes;
        self.stored_bytes -= other.stored_bytes;
        self.weight -= other.weight;
    }
}

impl From<&Extent> for Load {
    fn from(extent: &Extent) -> Self {
        Self {
            records: extent.records.into(),
            plain_bytes: extent.plain_bytes.into(),
            stored_bytes: extent.stored_bytes.into(),
            weight: 1,
        }
    }
}
