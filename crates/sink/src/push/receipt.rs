//! What became of a push.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::watch;

use crate::{Error, ErrorKind, Result};

/// Follows one push. Dropping it changes nothing.
#[derive(Debug)]
pub struct Receipt {
    pub(super) earlier_blocks: Vec<watch::Receiver<Stage>>,
    pub(super) last_block: watch::Receiver<Stage>,
    /// The push's place among all that its producer was given.
    pub(super) lines: Range<u64>,
}

/// A pushed record that is in the dead-letter queue.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejected {
    /// Its row in a pushed batch, or 0.
    pub index: u64,
    /// The id of its dead letter.
    pub letter_id: String,
    /// The kind of fault, in snake case.
    pub code: String,
    /// The column at fault, if one is.
    pub column: Option<String>,
    /// What is wrong.
    pub reason: String,
}

/// How far a block of pushes has come.
#[derive(Debug, Clone)]
pub(super) enum Stage {
    Queued,
    Accepted,
    /// With the block's rejects by line, each with its line as its index.
    Delivered(Arc<[Rejected]>),
    Failed {
        error: Error,
        was_accepted: bool,
    },
}

impl Receipt {
    /// Waits until the records are synced to the spool. From then on they will be delivered, by this
    /// run or a later one, and must not be pushed again.
    ///
    /// # Errors
    ///
    /// The producer ended first, or dropped them at a full spool. If it ended in the middle of a
    /// write, a later run may deliver them all the same.
    pub async fn accepted(&self) -> Result<()> {
        for block in self.blocks() {
            if let Stage::Failed { error, was_accepted: false } =
                wait(block, |s| !matches!(s, Stage::Queued)).await?
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Waits until the records are at the destination or in the dead-letter queue, and gives the
    /// latter. This does not hurry their batch; [`Producer::flush`](crate::Producer::flush) does.
    ///
    /// # Errors
    ///
    /// The producer ended first. If they were accepted, they are still in the spool.
    pub async fn delivered(&self) -> Result<Vec<Rejected>> {
        let mut rejects = Vec::new();
        for block in self.blocks() {
            match wait(block, |stage| !matches!(stage, Stage::Queued | Stage::Accepted)).await? {
                Stage::Failed { error, .. } => return Err(error),
                Stage::Delivered(all) => {
                    let from = |line| all.partition_point(|reject| reject.index < line);
                    let own = all[from(self.lines.start)..from(self.lines.end)].iter();
                    rejects.extend(
                        own.map(|r| Rejected { index: r.index - self.lines.start, ..r.clone() }),
                    );
                }
                Stage::Queued | Stage::Accepted => {}
            }
        }
        Ok(rejects)
    }

    fn blocks(&self) -> impl Iterator<Item = watch::Receiver<Stage>> {
        self.earlier_blocks.iter().chain([&self.last_block]).cloned()
    }
}

async fn wait(
    mut block: watch::Receiver<Stage>,
    is_reached: impl FnMut(&Stage) -> bool,
) -> Result<Stage> {
    let stage = block.wait_for(is_reached).await.map(|stage| stage.clone());
    stage.map_err(|_| Error::new(ErrorKind::Stopped, "the producer was dropped"))
}
