//! One chunk's records, sorted by the file that they are for.

use std::ops::Range;
use std::sync::Arc;

use crate::shape::Shape;

/// One encoded chunk.
#[derive(Debug)]
pub struct Runs {
    pub(crate) shape: Arc<Shape>,
    /// File names, each with its runs.
    pub(crate) names: Vec<(String, Vec<Run>)>,
    pub(crate) data: Vec<u8>,
    /// How many records got the current time.
    pub(crate) untimed: u64,
}

/// Some records for one file. A file never ends within a run.
#[derive(Debug)]
pub(crate) struct Run {
    /// Where it is in [`Runs::data`].
    pub(crate) range: Range<usize>,
    pub(crate) records: usize,
    /// The size of the records before compression.
    pub(crate) plain_bytes: usize,
    pub(crate) is_compressed: bool,
}

impl Runs {
    pub(crate) fn count(&self) -> usize {
        self.names.iter().map(|(_, runs)| runs.len()).sum()
    }
}
