//! The handle that a program pushes to.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use bricksink_record::{Layout, Records, Rules, join};
use bricksink_source::{Input, Intake, WhenFull};
use serde::Serialize;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use super::queue::{BLOCK_BYTES, Queue};
use super::receipt::{Receipt, Rejected};
use crate::custody::Releases;
use crate::journal::{BatchEntry, lock};
use crate::{
    Context, Destination, Error, ErrorKind, Monitor, Pipeline, Result, State, Summary, blocking,
    random_name,
};

/// How much may wait in memory for the spool.
const ROOM_BYTES: usize = 16 << 20;
const UNSPOOLED: &str = "could not write to the spool";

/// Takes records from a program, spools them, and delivers them through a pipeline.
///
/// Pushing waits only for room. Pushes that come close together share one sync of the spool.
/// Cancelling a push pushes nothing. Dropping the producer is like a crash: open receipts fail, and
/// accepted records wait in the spool for the next producer with the same state.
pub struct Producer {
    shared: Arc<Shared>,
    monitor: Monitor,
    running: JoinHandle<Result<Summary>>,
}

struct Shared {
    queue: Mutex<Queue>,
    has_unwritten: Notify,
    room: Arc<Semaphore>,
    intake: Intake,
    text: Arc<Input>,
    rows: Arc<Input>,
}

impl Producer {
    /// Starts the pipeline on the current runtime, with the default conversion rules. It does not wait
    /// for the destination, and first delivers what an earlier run left.
    pub fn start<D: Destination>(pipeline: Pipeline<D>) -> Result<Self> {
        Self::start_with(pipeline, Rules::default(), WhenFull::Block)
    }

    /// Like [`Producer::start`], with other rules or another answer to a full spool.
    pub fn start_with<D: Destination>(
        mut pipeline: Pipeline<D>,
        rules: Rules,
        when_full: WhenFull,
    ) -> Result<Self> {
        rules.validate().or_fail(ErrorKind::Settings, "the conversion rules are wrong")?;
        let Some(spool) =
            pipeline.state.spool().filter(|_| !pipeline.destination.is_all_or_nothing())
        else {
            let message =
                "pushing needs a state with a spool, and a load that takes its input in batches";
            return Err(Error::new(ErrorKind::Settings, message));
        };
        // A name of its own tells this producer's letters and batches from an earlier one's.
        let (name, intent) = (format!("push-{}", random_name()), pipeline.destination.intent());
        let input = |layout| Arc::new(Input::new(&name, layout, rules.clone(), intent.clone()));
        let shared = Arc::new(Shared {
            queue: Mutex::new(Queue::new()),
            has_unwritten: Notify::new(),
            room: Arc::new(Semaphore::new(ROOM_BYTES)),
            intake: Intake::new(spool.clone(), when_full),
            text: input(Layout::JsonLines),
            rows: input(Layout::Arrow),
        });
        let (monitor, listener, driver) =
            (pipeline.monitor(), Arc::clone(&shared), Arc::clone(&shared));
        monitor.watch_intake(shared.intake.clone());
        pipeline.run.on_release = Some(Releases::new(Box::new(move |batch, state, has_landed| {
            listener.released(batch, state, has_landed)
        })));
        let running = tokio::spawn(async move {
            let result = tokio::select! {
                result = pipeline.run(driver.intake.source()) => result,
                Err(error) = driver.write_to_spool() => Err(error),
            };
            driver.end(result.as_ref().err().cloned());
            result
        });
        Ok(Self { shared, monitor, running })
    }

    /// Pushes one record, which should serialize to a JSON object.
    pub async fn push<T: Serialize + ?Sized>(&self, record: &T) -> Result<Receipt> {
        let json = serde_json::to_vec(record)
            .or_fail(ErrorKind::Input, "the record cannot be written as JSON")?;
        self.push_json(&json).await
    }

    /// Pushes one record as JSON text. If it is malformed it becomes a dead letter.
    pub async fn push_json(&self, json: &[u8]) -> Result<Receipt> {
        let Records::Text(record) = join(&Layout::JsonLines, std::iter::once(json)) else {
            return Err(Error::new(ErrorKind::Input, "the record is not text"));
        };
        let room = self.shared.make_room(record.len()).await?;
        self.shared.enqueue(|queue| queue.push_text(&record, room))
    }

    /// Pushes each row of a batch as a record. Its columns may have any Arrow types.
    pub async fn push_batch(&self, rows: &RecordBatch) -> Result<Receipt> {
        let (count, bytes) = (rows.num_rows(), rows.get_array_memory_size().max(1));
        let rows_in_a_block = (count.saturating_mul(BLOCK_BYTES) / bytes).clamp(1, 1 << 14);
        let mut room = self.shared.make_room(bytes).await?;
        let share = room.num_permits() / count.div_ceil(rows_in_a_block).max(1);
        let pieces = (0..count).step_by(rows_in_a_block).filter_map(|start| {
            Some((rows.slice(start, rows_in_a_block.min(count - start)), room.split(share)?))
        });
        self.shared.enqueue(|queue| queue.push_rows(pieces.collect()))
    }

    /// Delivers all that was pushed so far without waiting for more, and waits for that.
    pub async fn flush(&self) -> Result<()> {
        let receipt = lock(&self.shared.queue).receipt_for_all()?;
        let accepted = receipt.accepted().await;
        self.shared.intake.flush();
        accepted.and(receipt.delivered().await.map(drop))
    }

    /// The running totals.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Delivers everything, and ends the pipeline. Under store-and-forward this outlasts an outage;
    /// cancelling it leaves the accepted records in the spool.
    pub async fn close(mut self) -> Result<Summary> {
        let receipt = lock(&self.shared.queue).receipt_for_all();
        if let Ok(receipt) = receipt {
            // A failure here is either the pipeline's own, which comes next, or a counted drop.
            let _ = receipt.accepted().await;
        }
        self.shared.intake.close();
        (&mut self.running).await.or_fail(ErrorKind::Stopped, "the pipeline crashed")?
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.running.abort();
        self.shared.end(None);
    }
}

impl Shared {
    async fn make_room(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let room = Arc::clone(&self.room).acquire_many_owned(bytes.min(ROOM_BYTES) as u32).await;
        room.or_else(|closed| {
            lock(&self.queue).check_open().and(Err(closed).or_fail(ErrorKind::Stopped, "no room"))
        })
    }

    fn enqueue(&self, push: impl FnOnce(&mut Queue) -> Result<Receipt>) -> Result<Receipt> {
        let receipt = push(&mut lock(&self.queue));
        self.has_unwritten.notify_one();
        receipt
    }

    /// Whatever is pushed during one write and sync goes into the next. This ends only by failing.
    async fn write_to_spool(self: &Arc<Self>) -> Result<()> {
        loop {
            self.has_unwritten.notified().await;
            let shared = Arc::clone(self);
            blocking(move || shared.write_blocks()).await?;
        }
    }

    fn write_blocks(&self) -> Result<()> {
        let blocks = lock(&self.queue).take_unwritten();
        let mut tickets = Vec::new();
        for mut block in blocks {
            let records = block.content.take();
            let input = if matches!(records, Records::Arrow(_)) { &self.rows } else { &self.text };
            let ticket = self.intake.append(input, records, block.first_line, block.records);
            tickets.push((block.first_line, ticket.or_fail(ErrorKind::Storage, UNSPOOLED)?));
        }
        for (first_line, ticket) in tickets {
            self.intake.wait_synced(ticket).or_fail(ErrorKind::Storage, UNSPOOLED)?;
            lock(&self.queue).written(first_line, ticket.is_dropped());
        }
        Ok(())
    }

    fn released(&self, batch: &BatchEntry, state: &State, has_landed: bool) -> Result<()> {
        let name = &self.text.name;
        let mut rejects = Vec::new();
        for stored in
            state.letter_files(&batch.id).iter().flat_map(|file| state.dlq.letters_in(file))
        {
            let letter =
                stored.or_fail(ErrorKind::Storage, "could not read the dead letters")?.letter;
            let (index, letter_id, code, column, reason) =
                (letter.line, letter.id, letter.code, letter.column, letter.reason);
            rejects.extend((letter.source == *name).then_some(Rejected {
                index,
                letter_id,
                code,
                column,
                reason,
            }));
        }
        rejects.sort_by_key(|reject| reject.index);
        let mut queue = lock(&self.queue);
        for span in batch.spans.iter().filter(|span| span.input.name == *name) {
            queue.delivered(span.first_line, span.records, has_landed.then_some(&rejects));
        }
        Ok(())
    }

    fn end(&self, failure: Option<Error>) {
        lock(&self.queue).end(
            failure.unwrap_or_else(|| Error::new(ErrorKind::Stopped, "the producer has ended")),
        );
        self.room.close();
        self.intake.close();
    }
}
