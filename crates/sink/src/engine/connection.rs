//! One connection to the destination, from recovery to close.
//!
//! A crash, an outage and a change of intent are all met the same way: a new connection settles
//! what the journal holds, and reads on from the checkpoint.

use std::sync::Arc;

use bricksink_source::{Terms, forget_files};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use super::Run;
use super::collect::{Collector, Ending};
use super::feed::{Feed, SharedSource};
use super::settle::{release, settle, settle_all};
use crate::journal::{Entry, lock};
use crate::{
    Batching, Context, Custody, Destination, Error, ErrorKind, Notes, Result, Sink, State, blocking,
};

pub(super) struct Connection<S> {
    pub(super) sink: Arc<S>,
    pub(super) intent: Value,
    pub(super) state: State,
    pub(super) run: Arc<Run>,
}

impl<S: Sink> Connection<S> {
    /// Connects under the intent of the unsettled batches if there are any, else under `intent`.
    pub(super) async fn open<D: Destination<Sink = S>>(
        destination: &D,
        intent: &Value,
        state: &State,
        run: &Arc<Run>,
    ) -> Result<Self> {
        let (state, monitor) = (state.clone(), run.monitor.clone());
        let state = blocking(move || {
            let state = State { journal: state.journal.take_over(), ..state };
            let unreleased = state.journal.ledger().unreleased.clone();
            monitor.tally().rewind(&state.journal.ledger());
            unreleased.iter().try_for_each(|batch| release(&state, batch, &monitor))?;
            Ok(state)
        })
        .await?;

        let oldest = state.journal.ledger().unsettled.front().map(|u| Arc::clone(&u.batch));
        if let Some(batch) = oldest.as_ref().filter(|batch| batch.route != D::ROUTE) {
            let message = format!(
                "an earlier run by the {} route is unfinished; finish it by that route first",
                batch.route
            );
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let intent = oldest.as_ref().map_or(intent, |batch| &batch.intent).clone();
        let custody = Custody::new(&run.monitor).with_receipts(run.on_release.as_ref(), &state);
        let notes = Notes { journal: state.journal.clone(), custody };
        let sink = destination.open(&intent, notes).await?;
        Ok(Self { sink: Arc::new(sink), intent, state, run: Arc::clone(run) })
    }

    pub(super) async fn deliver(&self, source: &SharedSource) -> Result<Ending> {
        self.run.monitor.tally().schema = self.sink.schema();
        self.follow_identity().await?;
        match self.settle_unfinished().await {
            Err(error) if error.kind() == ErrorKind::Abandoned => {
                tracing::info!("an unfinished run is given up: {error}");
                self.abandon_unsettled().await?;
                self.run.monitor.tally().rewind(&self.state.journal.ledger());
            }
            settled => settled?,
        }
        self.sweep().await?;
        self.run.monitor.tell(|observer| observer.connected());

        let ending = match self.read_on(source).await {
            Ok(ending) => ending,
            Err(error) if error.kind() == ErrorKind::Abandoned => {
                self.abandon_unsettled().await?;
                Err(error)
            }
            Err(error) => return Err(error),
        };
        // A batch that was journalled but could not be sent still needs its files.
        if self.state.journal.is_at_rest() {
            self.run.monitor.tally().schema = self.sink.schema();
            let closed = self.sweep().await.and(self.sink.close().await);
            return ending.and_then(|ending| closed.map(|()| ending));
        }
        ending
    }

    /// The outer error is a failed delivery. The inner one ended reading, and what had been sent by
    /// then is settled.
    async fn read_on(&self, source: &SharedSource) -> Result<Result<Ending>> {
        if let Some(group) = &self.run.group {
            let Batching { records, interval, .. } = self.sink.batching();
            group.agree(Terms { records, interval, place: self.sink.place_of_claims() });
        }
        let (reader, journal) = (Arc::clone(source), self.state.journal.clone());
        blocking(move || {
            let checkpoint = journal.ledger().checkpoint.clone();
            lock(&reader).resume(&checkpoint).or_fail(ErrorKind::Input, "could not read the input")
        })
        .await?;
        let run = &self.run;
        let feed = Feed::start(source, (&self.sink, &self.intent), run)?;
        let (sent, to_settle) = mpsc::unbounded_channel();
        let (settled_count, settled) = watch::channel(0);
        let collect = async { Ok(Collector::new(self, sent, settled).run(feed).await) };
        let (ending, ()) = tokio::try_join!(collect, settle_all(self, to_settle, settled_count))?;
        Ok(ending)
    }

    async fn abandon_unsettled(&self) -> Result<()> {
        let identity = self.state.journal.ledger().identity.clone();
        self.write(Entry::Restarted { identity, marks: Vec::new() }).await
    }

    /// Starts afresh if the destination is not the one that the checkpoint speaks of.
    async fn follow_identity(&self) -> Result<()> {
        let known = self.state.journal.ledger().identity.clone();
        let Some(identity) = self.sink.identity().filter(|now| Some(now) != known.as_ref()) else {
            return Ok(());
        };
        if known.is_none() {
            return self.write(Entry::Identified { identity }).await;
        }
        tracing::info!("the table was made anew, so files loaded into the old one count as new");
        let marks = forget_files(&self.state.journal.ledger().checkpoint, None);
        self.write(Entry::Restarted { identity: Some(identity), marks }).await?;
        self.run.monitor.tally().rewind(&self.state.journal.ledger());
        Ok(())
    }

    pub(super) async fn write(&self, entry: Entry) -> Result<()> {
        let journal = self.state.journal.clone();
        blocking(move || journal.write(entry)).await
    }

    async fn settle_unfinished(&self) -> Result<()> {
        let unsettled = self.state.journal.ledger().unsettled.clone();
        for batch in unsettled.into_iter().map(|unsettled| self.state.batch(unsettled.batch)) {
            tracing::debug!("settling unfinished batch {}", batch.id());
            let outcome = self.sink.send(batch.clone(), None).await?.await?;
            settle(self, &batch, outcome).await?;
        }
        Ok(())
    }

    /// Removes what batches that never reached the journal left behind, here and at the destination.
    async fn sweep(&self) -> Result<()> {
        let state = self.state.clone();
        blocking(move || state.remove_leftovers()).await?;
        if let Err(error) = self.sink.sweep().await {
            tracing::warn!("{}; the next run will try again", error.with_causes());
        }
        Ok(())
    }
}
