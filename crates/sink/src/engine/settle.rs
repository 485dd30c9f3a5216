//! Awaits each batch's outcome, then moves the checkpoint past it.
//!
//! The order is what makes a crash harmless: rows and drafted letters are durable first, then one
//! journal entry settles the batch, and only then are the letters published and the input released.
//! Those last steps can be repeated, and are, until the journal says that they were done.

use std::sync::Arc;

use bricksink_source::Mark;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::connection::Connection;
use super::letters::{self, Refused};
use super::open_batch::LETTERS_UNWRITABLE;
use crate::journal::{BatchEntry, Entry};
use crate::{
    Batch, Context, Delivery, Error, ErrorKind, Monitor, Outcome, Result, Sink, State, blocking,
};

/// Something that waits its turn to move the checkpoint.
pub(super) enum Sent {
    Batch(Batch, Delivery),
    Marks(Vec<Mark>),
    Flush,
}

/// Settles what is sent, in order, until the sender is dropped.
pub(super) async fn settle_all<S: Sink>(
    connection: &Connection<S>,
    mut sent: mpsc::UnboundedReceiver<Sent>,
    settled_count: watch::Sender<usize>,
) -> Result<()> {
    let mut clean_ups = JoinSet::new();
    while let Some(next) = sent.recv().await {
        match next {
            Sent::Batch(batch, delivery) => {
                settle(connection, &batch, delivery.await?).await?;
                let sink = Arc::clone(&connection.sink);
                clean_ups.spawn(async move { sink.clean_up(&batch).await });
                while clean_ups.try_join_next().is_some() {}
            }
            Sent::Marks(marks) => connection.write(Entry::Marks(marks)).await?,
            Sent::Flush => connection.sink.flush().await?,
        }
        settled_count.send_modify(|count| *count += 1);
    }
    clean_ups.join_all().await;
    Ok(())
}

pub(super) async fn settle<S: Sink>(
    connection: &Connection<S>,
    batch: &Batch,
    outcome: Outcome,
) -> Result<()> {
    let (id, sent, accounted) = (batch.id(), batch.accepted().len(), outcome.accounted());
    if sent != accounted {
        let message = format!("batch {id} has {sent} records, but {accounted} are accounted for");
        return Err(Error::new(ErrorKind::Miscounted, message));
    }
    if outcome.vanished > 0 {
        let lost = outcome.vanished;
        tracing::warn!(
            "{lost} records of an unfinished run were not delivered: their input has changed"
        );
    }
    if !outcome.refused.is_empty() {
        draft_refusals(connection, batch, &outcome).await?;
    }
    let (state, run) = (connection.state.clone(), Arc::clone(&connection.run));
    let entry = Arc::clone(&batch.entry);
    blocking(move || {
        state.journal.write(Entry::Settled { id: entry.id.clone() })?;
        run.monitor.tally().settle(&entry, &outcome);
        release(&state, &entry, &run.monitor)?;
        run.on_release.as_ref().map_or(Ok(()), |it| it.settled(entry, &outcome, &state))
    })
    .await
}

/// Finishes a batch that is behind the checkpoint. This blocks.
pub(super) fn release(state: &State, batch: &BatchEntry, monitor: &Monitor) -> Result<()> {
    for name in state.letter_files(&batch.id) {
        state.dlq.publish(&name).or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE)?;
    }
    let released = state.history.release(&batch.spans);
    released.or_fail(ErrorKind::Storage, "could not release delivered input")?;
    monitor.tell_of_release(state, &batch.id);
    monitor.tally().release(&batch.id);
    state.remove_batch_folder(batch.id.as_str())?;
    state.journal.write(Entry::Released { id: batch.id.clone() })
}

async fn draft_refusals<S: Sink>(
    connection: &Connection<S>,
    batch: &Batch,
    outcome: &Outcome,
) -> Result<()> {
    let (state, [_, name]) = (connection.state.clone(), connection.state.letter_files(batch.id()));
    let mut draft = blocking(move || state.draft(&name)).await?;
    let refused = Refused::new(outcome);
    for (first, span) in batch.spans() {
        let records = refused.within(first, span);
        if records.is_empty() {
            continue;
        }
        let (reader, wanted) = (batch.clone(), span.clone());
        let letters = match blocking(move || reader.reread_unedited(&wanted)).await? {
            Some(chunk) => refused.letters(batch, first, &chunk),
            None => {
                let staged = connection.sink.staged_records(batch, &records).await?;
                refused.letters_from_staged(batch, (first, span), staged.as_ref())
            }
        };
        letters::check_count(letters.len(), records.len(), &span.input.name)?;
        draft = blocking(move || {
            let written = letters.iter().try_for_each(|letter| draft.write(letter));
            written.or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE).map(|()| draft)
        })
        .await?;
    }
    blocking(move || draft.finish().or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE)).await
}
