//! What the engine calls: a batch is settled once it is staged, and its records are then held.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bricksink_schema::Schema;
use bricksink_sink::{
    Batch, BatchId, BatchWriter, Batching, Context, Delivery, Encoder, Error, ErrorKind, Notes,
    Outcome, Result, Sink, blocking, to_stored,
};
use bricksink_source::Input;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::AtShutdown;
use crate::destination::STAGING_NOTE;
use crate::encode::{Plan, RunEncoder, Runs};
use crate::staging::SegmentWriter;
use crate::upload::Forwarder;

const BATCH_RECORDS: u64 = 10_000;
const CHUNK_RECORDS: usize = 1 << 15;
/// Bounds the memory of a segment's index.
const MOST_RUNS: usize = 50_000;

const UNWRITABLE: &str = "could not write to the staging folder";

/// An open [`FilesDestination`](crate::FilesDestination).
pub struct FilesSink {
    pub(crate) plan: Arc<Plan>,
    pub(crate) forwarder: Arc<Forwarder>,
    pub(crate) notes: Notes,
}

/// Writes one batch's segment.
pub struct BatchSegment {
    segment: Option<SegmentWriter>,
    runs: usize,
    untimed: u64,
}

/// What the engine's journal keeps of a batch.
#[derive(Serialize, Deserialize)]
struct Sealed {
    index_offset: u64,
    untimed: u64,
}

#[async_trait]
impl Sink for FilesSink {
    type Writer = BatchSegment;

    fn schema(&self) -> Option<Schema> {
        self.plan.intent.columns.clone()
    }

    fn batching(&self) -> Batching {
        let for_columns = self.plan.intent.columns.as_ref().map(Batching::chunk_records_for);
        Batching {
            records: BATCH_RECORDS,
            interval: self.forwarder.settings().rolling.precision(),
            max_bytes: Some(self.forwarder.settings().batch_bytes),
            in_flight: 1,
            chunk_records: for_columns.map_or(CHUNK_RECORDS, |most| most.min(CHUNK_RECORDS)),
        }
    }

    fn encoder(&self, input: &Input) -> Result<Box<dyn Encoder<Runs>>> {
        Ok(Box::new(RunEncoder::new(&self.plan, input)?))
    }

    fn begin(&self, id: &BatchId, _folder: &Path) -> Result<BatchSegment> {
        let segment = self.forwarder.begin(id).or_fail(ErrorKind::Storage, UNWRITABLE)?;
        Ok(BatchSegment { segment: Some(segment), runs: 0, untimed: 0 })
    }

    async fn send(&self, batch: Batch, _writer: Option<BatchSegment>) -> Result<Delivery> {
        let forwarder = Arc::clone(&self.forwarder);
        Ok(Box::pin(async move {
            let (Sealed { index_offset, untimed }, _) = batch.saved()?;
            let records = batch.accepted().len();
            Ok(if forwarder.take(batch.id(), index_offset).await? {
                Outcome { held: records, untimed, ..Outcome::default() }
            } else {
                Outcome { dropped: records, ..Outcome::default() }
            })
        }))
    }

    async fn work(&self) -> Error {
        self.forwarder.run().await
    }

    async fn flush(&self) -> Result<()> {
        self.forwarder.close_files().await
    }

    async fn sweep(&self) -> Result<()> {
        self.forwarder.sweep().await
    }

    async fn close(&self) -> Result<()> {
        if self.forwarder.settings().at_shutdown == AtShutdown::Upload {
            self.forwarder.close_files().await?;
        }
        match self.forwarder.drain().await? {
            0 => self.notes.set::<PathBuf>(STAGING_NOTE, None).await,
            open => {
                tracing::info!("open files keep {open} records for the next run");
                Ok(())
            }
        }
    }
}

#[async_trait]
impl BatchWriter for BatchSegment {
    type Piece = Runs;

    fn accepts(&self, piece: &Runs) -> bool {
        self.runs + piece.count() <= MOST_RUNS
    }

    fn append(&mut self, piece: Runs) -> Result<()> {
        self.runs += piece.count();
        self.untimed += piece.untimed;
        let appended = self.segment.as_mut().map_or(Ok(()), |segment| segment.append(piece));
        appended.or_fail(ErrorKind::Storage, UNWRITABLE)
    }

    async fn seal(&mut self) -> Result<Value> {
        let segment = self.segment.take();
        let segment =
            segment.ok_or_else(|| Error::new(ErrorKind::Storage, "the batch is sealed"))?;
        let index_offset =
            blocking(|| segment.finish().or_fail(ErrorKind::Storage, UNWRITABLE)).await?;
        to_stored(&Sealed { index_offset, untimed: self.untimed })
    }
}
