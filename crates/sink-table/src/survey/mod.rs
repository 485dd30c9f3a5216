//! Passes over the input that load nothing: inferring columns, and dry runs.

mod dry_run;
mod inference;

use bricksink_sink::{Context, ErrorKind, Result};
use bricksink_source::{Chunk, ChunkLimits, Marks, Next, Notice, Source};

pub use self::dry_run::{ColumnSource, DryRun, RejectGroup};
pub use self::inference::infer;

const UNREADABLE: &str = "could not read the input";

/// A source's chunks from its start, until it ends or has nothing more waiting.
struct Chunks<S> {
    source: S,
    limits: ChunkLimits,
    /// The files that could not be read to their end.
    broken_files: Vec<String>,
}

impl<S: Source> Chunks<S> {
    fn new(mut source: S, records: usize) -> Result<Self> {
        source.resume(&Marks::new()).or_fail(ErrorKind::Input, UNREADABLE)?;
        Ok(Self {
            source,
            limits: ChunkLimits { bytes: 2 << 20, records },
            broken_files: Vec::new(),
        })
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            match self
                .source
                .next(self.limits, std::time::Duration::ZERO)
                .or_fail(ErrorKind::Input, UNREADABLE)?
            {
                Next::Chunk(chunk) => return Ok(Some(chunk)),
                Next::End | Next::Idle => return Ok(None),
                Next::Notice(notice @ Notice::Stopped { .. }) => {
                    self.broken_files.push(notice.to_string())
                }
                _ => {}
            }
        }
    }
}
