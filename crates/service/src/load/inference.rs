//! How much of a command's input inference can see before the load starts.

use std::time::Duration;

use bricksink_record::Inference;
use bricksink_sink::{Error, ErrorKind, Result, blocking};
use bricksink_sink_table::infer;
use bricksink_source::{Memory, Reading, Source};
use tokio::time::Instant;

use crate::BatchOptions;
use crate::inputs::Inputs;
use crate::job::Job;

const POLL: Duration = Duration::from_millis(20);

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
    batch: &BatchOptions,
) -> Result<Inference> {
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
