//! The running account of every record, readable while a pipeline runs and after it stops.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use bricksink_record::FieldUse;
use bricksink_schema::Schema;
use bricksink_source::{Intake, Notice, Progress, Span};
use bricksink_spool::Spool;
use serde::Serialize;

use crate::journal::{BatchEntry, Ledger, lock};
use crate::{BatchId, Observer, Outcome, State};

/// Where every record is: `read = delivered + rejected + superseded + dropped + pending`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Records taken from the input, or taken over from an earlier run.
    pub read: u64,
    /// Records that are durable at the destination.
    pub delivered: u64,
    /// Records that are durable in the dead-letter queue.
    pub rejected: u64,
    /// Records that a later record of the same key made needless.
    pub superseded: u64,
    /// Records discarded for want of room, which happens only on request.
    pub dropped: u64,
    /// Records that are not yet behind the checkpoint, or that the sink still holds.
    pub pending: u64,
}

/// What a run has done so far.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The six totals.
    #[serde(flatten)]
    pub totals: Totals,
    /// Records that were sent more than once.
    pub resent: u64,
    /// Records that were filed under the current time, for want of their own.
    pub time_fallbacks: u64,
    /// How many records this run put in the spool. Feeding can go on after that many.
    pub accepted: u64,
    /// How many of the pending records wait in the spool, or went through it to an open file.
    pub spooled: u64,
    /// Fields that no column took, and how often each came.
    pub ignored_fields: BTreeMap<String, u64>,
    /// Columns that no record supplied.
    pub unfilled_columns: Vec<String>,
    /// Ignored fields, each with the unfilled column that it was probably meant for.
    #[serde(skip)]
    pub likely_renames: Vec<(String, String)>,
    /// Files that had been loaded before.
    pub skipped_files: Vec<PathBuf>,
}

/// A view of a pipeline's progress. Clones share it.
#[derive(Clone, Default)]
pub struct Monitor {
    tally: Arc<Mutex<Tally>>,
    observer: Option<Arc<dyn Observer>>,
}

impl Monitor {
    /// A monitor that also tells an observer what happens.
    pub fn with_observer(observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..Self::default() }
    }

    /// Counts what earlier runs left in this state as pending.
    pub fn watch(&self, state: &State) {
        let mut tally = self.tally();
        tally.rewind(&state.journal.ledger());
        tally.spool = state.spool.clone();
    }

    /// Counts what this intake accepts and drops.
    pub fn watch_intake(&self, intake: Intake) {
        self.tally().intake = Some(intake);
    }

    /// Closes the intake and syncs it, so that the summary counts every record that a later run will
    /// find in the spool. This blocks.
    pub fn stop_intake(&self) {
        let Some(intake) = self.tally().intake.clone() else { return };
        intake.close();
        if let Err(error) = intake.spool().sync(intake.spool().end()) {
            tracing::warn!("the last records may or may not be in the spool: {error}");
        }
    }

    /// The totals at this moment.
    pub fn totals(&self) -> Totals {
        self.tally().totals().0
    }

    /// How much of the input has been read.
    pub fn progress(&self) -> Progress {
        self.tally().progress
    }

    /// The totals and everything else worth reporting.
    pub fn summary(&self) -> Summary {
        let tally = self.tally();
        let (totals, spooled) = tally.totals();
        // With no record converted, every column would look unfilled.
        let schema = tally.schema.as_ref().filter(|_| tally.any_converted);
        Summary {
            totals,
            resent: tally.resent,
            time_fallbacks: tally.untimed,
            accepted: tally.intake.as_ref().map_or(0, Intake::accepted),
            spooled,
            ignored_fields: tally.fields.ignored().clone(),
            unfilled_columns: schema.map(|s| tally.fields.unfilled(s)).unwrap_or_default(),
            likely_renames: schema.map(|s| tally.fields.likely_renames(s)).unwrap_or_default(),
            skipped_files: tally.skipped.iter().cloned().collect(),
        }
    }

    pub(crate) fn tell(&self, what: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = &self.observer {
            what(&**observer);
        }
    }

    /// Tells of a batch whose letters have just been published. This blocks.
    pub(crate) fn tell_of_release(&self, state: &State, batch: &BatchId) {
        self.tell(|observer| {
            let sent =
                self.tally().sealed.get(batch).and_then(|it| Some((it.bytes, it.sealed_at?)));
            if let Some((bytes, sealed_at)) = sent {
                observer.delivered(bytes, sealed_at.elapsed());
            }
            for name in state.letter_files(batch) {
                let letters = state.dlq.letters_in(&name).map_while(Result::ok);
                letters.for_each(|stored| observer.rejected(&stored.letter));
            }
        });
    }

    pub(crate) fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    /// What is behind the checkpoint.
    settled: Totals,
    resent: u64,
    untimed: u64,
    /// The records that the sink holds past their batch.
    in_custody: u64,
    /// The batch being collected.
    open: Held,
    sealed: BTreeMap<BatchId, Held>,
    /// Which fields the settled batches had. Those of other batches may be read a second time.
    fields: FieldUse,
    any_converted: bool,
    skipped: BTreeSet<PathBuf>,
    pub(crate) schema: Option<Schema>,
    pub(crate) progress: Progress,
    spool: Option<Spool>,
    intake: Option<Intake>,
}

/// The records of a batch that is not yet released.
#[derive(Clone, Default)]
struct Held {
    pending: u64,
    rejects: u64,
    /// Those that the spool still counts in its backlog.
    spooled: u64,
    fields: Option<FieldUse>,
    /// The size of their input.
    bytes: u64,
    sealed_at: Option<Instant>,
}

impl Held {
    fn of(batch: &BatchEntry) -> Self {
        let spooled = batch.spans.iter().map(spooled_records).sum();
        Self { pending: batch.records(), rejects: batch.rejected.len(), spooled, ..Self::default() }
    }
}

fn spooled_records(span: &Span) -> u64 {
    if span.is_spooled() { span.records } else { 0 }
}

impl Tally {
    /// Goes back to what the journal holds; anything else will be read again.
    pub(crate) fn rewind(&mut self, ledger: &Ledger) {
        let mut before = std::mem::take(&mut self.sealed);
        self.open = Held::default();
        for batch in ledger.unsettled.iter().map(|unsettled| &unsettled.batch) {
            let held = before.remove(&batch.id).unwrap_or_else(|| Held::of(batch));
            self.sealed.insert(batch.id.clone(), held);
        }
        for batch in &ledger.unreleased {
            self.sealed
                .insert(batch.id.clone(), Held { pending: 0, rejects: 0, ..Held::of(batch) });
        }
    }

    pub(crate) fn add_chunk(&mut self, span: &Span, rejects: u64, fields: &FieldUse) {
        self.open.pending += span.records;
        self.open.rejects += rejects;
        self.open.spooled += spooled_records(span);
        self.open.fields.get_or_insert_default().merge(fields);
    }

    pub(crate) fn add_bytes(&mut self, bytes: u64) {
        self.open.bytes += bytes;
    }

    pub(crate) fn seal(&mut self, id: &BatchId) {
        self.open.sealed_at = Some(Instant::now());
        self.sealed.insert(id.clone(), std::mem::take(&mut self.open));
    }

    pub(crate) fn settle(&mut self, batch: &BatchEntry, outcome: &Outcome) {
        self.settled.read += batch.records() - outcome.vanished - outcome.held;
        self.settled.dropped += outcome.dropped;
        self.untimed += outcome.untimed;
        self.settled.delivered += outcome.delivered;
        self.settled.superseded += outcome.superseded;
        self.settled.rejected += batch.rejected.len() + outcome.refused_count();
        self.resent += outcome.resent;
        if let Some(held) = self.sealed.get_mut(&batch.id) {
            (held.pending, held.rejects) = (0, 0);
            if let Some(fields) = held.fields.take() {
                self.fields.merge(&fields);
                self.any_converted = true;
            }
        }
    }

    pub(crate) fn hold(&mut self, records: u64, last_batch: Option<&BatchId>) {
        self.in_custody = records;
        if let Some(batch) = last_batch.and_then(|id| self.sealed.get_mut(id)) {
            batch.pending = batch.rejects;
        }
    }

    pub(crate) fn settle_held(&mut self, delivered: u64, rejected: u64) {
        self.in_custody = self.in_custody.saturating_sub(delivered + rejected);
        self.settled.read += delivered + rejected;
        self.settled.delivered += delivered;
        self.settled.rejected += rejected;
    }

    pub(crate) fn skip_held(&mut self, file: PathBuf) {
        self.in_custody = self.in_custody.saturating_sub(1);
        self.skipped.insert(file);
    }

    pub(crate) fn release(&mut self, id: &BatchId) {
        self.sealed.remove(id);
    }

    pub(crate) fn notice(&mut self, notice: &Notice) {
        if let Notice::Skipped { path } = notice {
            self.skipped.insert(path.into());
        }
    }

    /// How many records this run has converted or taken over, and how many of them are rejects.
    pub(crate) fn records_and_rejects(&self) -> (u64, u64) {
        let start = (self.settled.read + self.in_custody, self.settled.rejected);
        self.held().fold(start, |sum, held| (sum.0 + held.pending, sum.1 + held.rejects))
    }

    fn held(&self) -> impl Iterator<Item = &Held> {
        self.sealed.values().chain([&self.open])
    }

    /// The totals, and how many of the pending records are in the spool.
    fn totals(&self) -> (Totals, u64) {
        let backlog = self.spool.as_ref().map_or(0, Spool::backlog_records);
        let dropped = self.intake.as_ref().map_or(0, Intake::dropped);
        let not_yet_read = backlog.saturating_sub(self.held().map(|held| held.spooled).sum());
        let pending = not_yet_read + self.held().map(|held| held.pending).sum::<u64>();
        let spooled = not_yet_read + self.held().map(|h| h.spooled.min(h.pending)).sum::<u64>();
        // What the sink holds of an intake's records must not be fed again either.
        let accepted = self.intake.as_ref().map_or(0, Intake::accepted);
        let (pending, spooled) =
            (pending + self.in_custody, spooled + self.in_custody.min(accepted));
        let read = self.settled.read + pending + dropped;
        (Totals { read, pending, dropped: dropped + self.settled.dropped, ..self.settled }, spooled)
    }
}
