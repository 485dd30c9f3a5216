//! How much of a command's input inference can see before the load starts.

use std::time::Duration;

use bricksink_record::Inference;
use bricksink_sink::{Error, ErrorKind, Result, blocking, edited};
use bricksink_sink_table::infer;
use bricksink_source::{ChunkLimits, Marks, Memory, Next, Progress, Reading, Source};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::BatchOptions;
use crate::inputs::Inputs;
use crate::job::{Flowing, Job};

const POLL: Duration = Duration::from_millis(20);
const IDLE_WAIT: Duration = Duration::from_millis(200);
const FIRST_BATCH_RECORDS: u64 = 1000;
const FIRST_BATCH_BYTES: usize = 64 << 20;

pub(super) async fn of_files(inputs: &Inputs, reading: &Reading) -> Result<Inference> {
    of(inputs, reading, None).await
}

pub(super) async fn of_whole_input(inputs: &mut Inputs, reading: &Reading) -> Result<Inference> {
    inputs.keep_stdin().await?;
    of(inputs, reading, inputs.unspooled_stdin(reading)?).await
}

/// Spools stdin until it ends, the spool is filling up, or the flush interval has
/// passed. A stream may never end, and its records must not wait for ever.
pub(super) async fn of_files_and_first_flush(
    job: &mut Job<'_>,
    reading: &Reading,
    memory: Memory,
    batch: &BatchOptions,
) -> Result<Inference> {
    if let Some(input) = job.inputs.endless.clone() {
        let flowing = job.flow(&input, reading, memory).await?;
        return of_first_batch(job, flowing, reading, batch).await;
    }
    job.start_spooling(reading);
    let mut first_seen = None;
    while job.pump.as_ref().is_some_and(|pump| pump.borrow().is_none())
        && !job.control.stop_token().is_cancelled()
    {
        let (records, bytes) = (job.intake.backlog_records(), job.intake.spool().bytes());
        let waited = (records > 0).then(|| first_seen.get_or_insert_with(Instant::now).elapsed());
        let is_due = |waited| {
            waited >= batch.flush_interval().unwrap_or(bricksink_sink_table::DEFAULT_FLUSH_INTERVAL)
        };
        let is_full = bytes >= job.delivery.spool_cap() / 2;
        if is_full || waited.is_some_and(is_due) {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    if let Some(Err(error)) = job.pump.as_ref().and_then(|pump| pump.borrow().clone()) {
        return Err(error);
    }
    of(&job.inputs, reading, Some(Box::new(job.intake.source()))).await
}

/// Reads what would be an endless input's first batch. The run then reads it again.
async fn of_first_batch(
    job: &mut Job<'_>,
    mut flowing: Flowing,
    reading: &Reading,
    batch: &BatchOptions,
) -> Result<Inference> {
    let stop = job.control.stop_token().child_token();
    let (_end_with_this_future, rules, batch) =
        (stop.clone().drop_guard(), reading.rules.clone(), batch.clone());
    let (flowing, inference) = blocking(move || {
        let mut first = FirstBatch {
            source: &mut *flowing.source,
            batch,
            stop,
            since: None,
            records: 0,
            bytes: 0,
        };
        let inference = infer(&mut first, &rules)?;
        if first.records == 0 {
            return Err(Error::new(ErrorKind::Stopped, "stopped before any record came"));
        }
        Ok((flowing, inference))
    })
    .await?;
    job.flowing = Some(flowing);
    Ok(inference)
}

/// The start of an endless source, as the destination would get it.
struct FirstBatch<'a> {
    source: &'a mut dyn Source,
    batch: BatchOptions,
    stop: CancellationToken,
    /// When the first record came.
    since: Option<Instant>,
    records: u64,
    bytes: usize,
}

impl Source for &mut FirstBatch<'_> {
    fn resume(&mut self, marks: &Marks) -> bricksink_source::Result<()> {
        self.source.resume(marks)
    }

    fn next(&mut self, limits: ChunkLimits, _: Duration) -> bricksink_source::Result<Next> {
        let interval =
            self.batch.flush_interval().unwrap_or(bricksink_sink_table::DEFAULT_FLUSH_INTERVAL);
        let enough = self.batch.batch_size().unwrap_or(FIRST_BATCH_RECORDS);
        while self.bytes < FIRST_BATCH_BYTES {
            let is_due = self.records >= enough
                || self.since.is_some_and(|since| since.elapsed() >= interval);
            let is_last_look = is_due || self.stop.is_cancelled();
            match self.source.next(limits, if is_last_look { Duration::ZERO } else { IDLE_WAIT })? {
                Next::Chunk(chunk) => {
                    self.since.get_or_insert_with(Instant::now);
                    (self.records, self.bytes) =
                        (self.records + chunk.span.records, self.bytes + chunk.bytes);
                    return Ok(Next::Chunk(edited(&chunk).map_or(chunk, |(edited, _)| edited)));
                }
                Next::Idle if is_last_look => break,
                Next::Flush if self.records > 0 => break,
                Next::End => break,
                _ => {}
            }
        }
        Ok(Next::End)
    }

    fn progress(&self) -> Progress {
        self.source.progress()
    }
}

async fn of(
    inputs: &Inputs,
    reading: &Reading,
    stdin: Option<Box<dyn Source>>,
) -> Result<Inference> {
    if inputs.has_named_pipe() {
        let message = "columns cannot be inferred from a named pipe, which can be read only once; send it to stdin";
        return Err(Error::new(ErrorKind::Settings, message));
    }
    let (source, rules) = (inputs.chain(reading, Memory::Off, stdin), reading.rules.clone());
    blocking(move || infer(source, &rules)).await
}
