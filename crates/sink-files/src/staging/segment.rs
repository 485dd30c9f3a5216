//! One batch on disk: a frame that names the format, a frame for each run, and an index.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, Found, FrameReader, FrameWriter, ReadFile, WriteFile};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::encode::Runs;
use crate::shape::Shape;

const HEADER: &[u8] = b"bricksink segment 1";

/// A run's place in a segment. There can be very many, so it is stored as a list of numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 6]", into = "[u64; 6]")]
pub(crate) struct Extent {
    /// The segment's number in the ledger; 0 in the segment's own index.
    pub(crate) segment: u64,
    pub(crate) offset: u64,
    pub(crate) stored_bytes: u32,
    pub(crate) plain_bytes: u32,
    pub(crate) records: u32,
    pub(crate) is_compressed: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    pub(crate) shapes: BTreeMap<u64, Arc<Shape>>,
    /// In the order in which they first came.
    pub(crate) groups: Vec<Group>,
}

/// The runs of one shape and name.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) shape: u64,
    pub(crate) name: String,
    pub(crate) extents: Vec<Extent>,
}

pub(crate) struct SegmentWriter {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    frames: FrameWriter<BufWriter<Box<dyn WriteFile>>>,
    index: Index,
    group_numbers: HashMap<(u64, String), usize>,
}

impl SegmentWriter {
    pub(crate) fn create(
        disk: Arc<dyn Disk>,
        folder: &Path,
        name: &str,
        buffer_bytes: usize,
    ) -> io::Result<Self> {
        let file = BufWriter::with_capacity(buffer_bytes, disk.create(&folder.join(name))?);
        let mut frames = FrameWriter::new(file, 0);
        frames.write(HEADER)?;
        let (index, group_numbers) = Default::default();
        Ok(Self { disk, folder: folder.to_owned(), frames, index, group_numbers })
    }

    pub(crate) fn append(&mut self, piece: Runs) -> io::Result<()> {
        let shape = piece.shape.digest();
        self.index.shapes.entry(shape).or_insert(piece.shape);
        let groups = &mut self.index.groups;
        for (name, runs) in piece.names {
            let number =
                *self.group_numbers.entry((shape, name)).or_insert_with_key(|(_, name)| {
                    groups.push(Group { shape, name: name.clone(), extents: Vec::new() });
                    groups.len() - 1
                });
            for run in runs {
                let narrow = |number: usize| u32::try_from(number).map_err(io::Error::other);
                groups[number].extents.push(Extent {
                    segment: 0,
                    offset: self.frames.offset(),
                    stored_bytes: narrow(run.range.len())?,
                    plain_bytes: narrow(run.plain_bytes)?,
                    records: narrow(run.records)?,
                    is_compressed: run.is_compressed,
                });
                self.frames.write(&piece.data[run.range])?;
            }
        }
        Ok(())
    }

    /// Makes the segment durable, and gives the offset of its index.
    pub(crate) fn finish(mut self) -> io::Result<u64> {
        let index_offset = self.frames.offset();
        self.frames.write(&serde_json::to_vec(&self.index)?)?;
        self.frames.get_mut().flush()?;
        self.frames.get_ref().get_ref().sync()?;
        self.disk.sync_dir(&self.folder).map(|()| index_offset)
    }
}

pub(crate) struct SegmentReader {
    path: PathBuf,
    file: Box<dyn ReadFile>,
    size: u64,
}

impl SegmentReader {
    pub(crate) fn open(disk: &dyn Disk, path: &Path) -> io::Result<Self> {
        let file = disk.open(path)?;
        Ok(Self { path: path.to_owned(), size: file.size()?, file })
    }

    pub(crate) fn index(&mut self, offset: u64) -> io::Result<Index> {
        if self.frame(0)? != HEADER {
            return Err(io::Error::other(format!("a later release wrote {}", self.path.display())));
        }
        Ok(serde_json::from_slice(&self.frame(offset)?)?)
    }

    pub(crate) fn frame(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        match FrameReader::with_range(&mut self.file, offset, self.size)?.next().transpose()? {
            Some(Found::Frame { payload, .. }) => Ok(payload),
            _ => {
                let message = format!("{} is damaged at byte {offset}", self.path.display());
                Err(io::Error::new(io::ErrorKind::InvalidData, message))
            }
        }
    }
}

impl From<[u64; 6]> for Extent {
    fn from([segment, offset, stored, plain, records, compressed]: [u64; 6]) -> Self {
        let [stored_bytes, plain_bytes, records] = [stored, plain, records].map(|it| it as u32);
        Self { segment, offset, stored_bytes, plain_bytes, records, is_compressed: compressed != 0 }
    }
}

impl From<Extent> for [u64; 6] {
    fn from(it: Extent) -> Self {
        let [stored, plain, records] = [it.stored_bytes, it.plain_bytes, it.records].map(u64::from);
        [it.segment, it.offset, stored, plain, records, it.is_compressed.into()]
    }
}
