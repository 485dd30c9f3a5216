//! What has become of each unsettled batch's records, kept as a note in the journal.
//!
//! With persistent streams, the note is saved before anything is sent, and says which records go
//! under which offset. The server's watermark then tells exactly which of them have landed.
//!
//! Otherwise it is saved only around failures, so that less is sent again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bricksink_sink::{BatchId, Error, ErrorKind, Notes, Outcome, RecordSet, Result};
use bricksink_zerobus::Zerobus;
use serde::{Deserialize, Serialize};

use super::recovery::settle_stream;
use super::{Part, Policy};
use crate::Encoding;
use crate::target::Target;

/// A change to the stored form takes a new key, and reads the old one.
const NOTE: &str = "zerobus-ledger-v1";

pub(crate) struct Ledger {
    notes: Notes,
    exactly_once: bool,
    book: Mutex<Book>,
    /// Held while saving, so that an older copy never overwrites a newer. True once a note exists.
    is_saved: tokio::sync::Mutex<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Book {
    table_id: Option<String>,
    streams: BTreeMap<String, StreamEntry>,
    accounts: BTreeMap<BatchId, Account>,
    /// Whether the server has taken any record of this connection, or of a batch that it resumed.
    #[serde(skip)]
    any_landed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StreamEntry {
    pub(super) encoding: Encoding,
    /// The messages that may have left and are not known to have landed, by ascending offset.
    pub(super) flights: VecDeque<Flight>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Flight {
    offset: u64,
    batch: BatchId,
    records: RecordSet,
}

#[derive(Clone, Serialize, Deserialize)]
struct Account {
    /// The records that are neither delivered nor refused.
    owed: RecordSet,
    outcome: Outcome,
    /// Whether owed records may have left without this note saying so.
    may_have_left: bool,
}

impl Ledger {
    /// Reads the note, and settles and retires the persistent streams of earlier connections.
    pub(crate) async fn recover(
        notes: Notes,
        client: &Zerobus,
        target: &Target,
        policy: Policy,
    ) -> Result<Self> {
        let stored: Option<Book> = notes.get(NOTE)?;
        let is_saved = stored.is_some().into();
        let table_id = target.id().map(str::to_owned);
        let is_same_table = |book: &Book| {
            book.table_id.is_none() || table_id.is_none() || book.table_id == table_id
        };
        let book =
            Book { table_id: table_id.clone(), ..stored.filter(is_same_table).unwrap_or_default() };
        let earlier_streams = book.streams.clone();
        let ledger = Self { notes, exactly_once: policy.exactly_once, book: book.into(), is_saved };

        for (id, stream) in earlier_streams {
            match settle_stream(client, target, &id, &stream).await? {
                Some(next_offset) => ledger.land_before(&id, next_offset),
                None => ledger.give_up_on(&stream)?,
            }
            ledger.forget_stream(&id);
            // First, because a retired stream no longer tells what it has.
            ledger.save().await?;
            if let Err(error) = client.retire(&id).await {
                tracing::debug!("an old stream is left to expire: {error}");
            }
        }
        Ok(ledger)
    }

    pub(crate) fn open_account(&self, batch: &BatchId, owed: RecordSet) {
        self.book().accounts.insert(batch.clone(), Account::new(owed, false));
    }

    /// The records that an earlier connection's batch still owes.
    pub(crate) async fn reopen_account(
        &self,
        batch: &BatchId,
        accepted: RecordSet,
        was_exactly_once: bool,
    ) -> Result<RecordSet> {
        let owed = {
            let book = &mut *self.book();
            let account = book.accounts.entry(batch.clone());
            let account = account.or_insert_with(|| Account::new(accepted, !was_exactly_once));
            if account.may_have_left {
                account.outcome.resent += account.owed.len();
            }
            account.may_have_left = !self.exactly_once;
            book.any_landed |= account.outcome.delivered > 0;
            account.owed.clone()
        };
        self.save().await?;
        Ok(owed)
    }

    pub(crate) fn close_account(&self, batch: &BatchId) {
        self.book().accounts.remove(batch);
    }

    pub(crate) async fn close_all_accounts(&self) -> Result<()> {
        self.book().accounts.clear();
        self.save_if_in_use().await
    }

    /// The batch's outcome, once it owes nothing.
    pub(super) fn final_outcome(&self, batch: &BatchId) -> Option<Outcome> {
        let book = self.book();
        book.accounts.get(batch).filter(|it| it.owed.is_empty()).map(|it| it.outcome.clone())
    }

    pub(super) fn set_may_have_left(&self, batch: &BatchId, may_have_left: bool) {
        self.book().update(batch, |account| account.may_have_left = may_have_left);
    }

    pub(super) fn land(&self, part: &Part) {
        self.book().land(&part.batch, &part.records);
    }

    /// Takes records that will never land off the account, and lets `explain` count them.
    pub(super) fn write_off(
        &self,
        batch: &BatchId,
        records: &RecordSet,
        explain: impl FnOnce(&mut Outcome),
    ) {
        self.book().update(batch, |account| {
            account.owed = account.owed.without(records);
            explain(&mut account.outcome);
        });
    }

    pub(super) fn count_resent(&self, batch: &BatchId, records: u64) {
        self.book().update(batch, |account| account.outcome.resent += records);
    }

    pub(super) fn any_landed(&self) -> bool {
        self.book().any_landed
    }

    /// Whether nothing of any unsettled batch is known to be in the table or on its way there.
    pub(super) fn is_untouched(&self) -> bool {
        let book = self.book();
        book.accounts.values().all(|account| account.outcome.delivered == 0)
            // Another lane could send at any moment.
            && book.streams.len() <= 1
            && book.streams.values().all(|stream| stream.flights.is_empty())
    }

    pub(super) fn add_stream(&self, id: &str, encoding: Encoding) {
        self.book()
            .streams
            .insert(id.to_owned(), StreamEntry { encoding, flights: VecDeque::new() });
    }

    pub(super) fn forget_stream(&self, id: &str) {
        self.book().streams.remove(id);
    }

    /// Durably notes that these parts will take the offsets from `first_offset` on.
    pub(super) async fn announce(
        &self,
        id: &str,
        first_offset: u64,
        parts: &[&Part],
    ) -> Result<()> {
        if let Some(stream) = self.book().streams.get_mut(id) {
            stream.flights.extend(parts.iter().zip(first_offset..).map(|(part, offset)| Flight {
                offset,
                batch: part.batch.clone(),
                records: part.records.clone(),
            }));
        }
        self.save().await
    }

    /// Takes the server's word that it has every message of a stream before `offset`.
    pub(super) fn land_before(&self, id: &str, offset: u64) {
        let mut book = self.book();
        while let Some(stream) = book.streams.get_mut(id)
            && let Some(flight) = stream.flights.pop_front_if(|flight| flight.offset < offset)
        {
            book.land(&flight.batch, &flight.records);
        }
    }

    /// Frees the offsets that a resumed stream turned out not to have.
    pub(super) fn cancel_flights(&self, id: &str) {
        if let Some(stream) = self.book().streams.get_mut(id) {
            stream.flights.clear();
        }
    }

    pub(super) async fn save(&self) -> Result<()> {
        let mut is_saved = self.is_saved.lock().await;
        let book = Some(self.book().clone());
        let book = book.filter(|book| !book.streams.is_empty() || !book.accounts.is_empty());
        self.notes.set(NOTE, book.as_ref()).await?;
        *is_saved = book.is_some();
        Ok(())
    }

    /// Brings an existing note up to date, without making one.
    pub(super) async fn save_if_in_use(&self) -> Result<()> {
        let is_saved = *self.is_saved.lock().await;
        if is_saved { self.save().await } else { Ok(()) }
    }

    /// The server has forgotten the stream, so nobody can tell which of its flights landed.
    fn give_up_on(&self, stream: &StreamEntry) -> Result<()> {
        let in_doubt: u64 = stream.flights.iter().map(|flight| flight.records.len()).sum();
        if self.exactly_once {
            let message = format!(
                "Zerobus no longer knows the stream of an unfinished run, so {in_doubt} records may \
                 or may not be in the table; run once without --exactly-once to send them again"
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        stream
            .flights
            .iter()
            .for_each(|flight| self.count_resent(&flight.batch, flight.records.len()));
        Ok(())
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Book {
    fn update(&mut self, batch: &BatchId, change: impl FnOnce(&mut Account)) {
        self.accounts.get_mut(batch).map(change);
    }

    fn land(&mut self, batch: &BatchId, records: &RecordSet) {
        self.any_landed = true;
        self.update(batch, |account| {
            let still_owed = account.owed.without(records);
            account.outcome.delivered += account.owed.len() - still_owed.len();
            account.owed = still_owed;
        });
    }
}

impl Account {
    fn new(owed: RecordSet, may_have_left: bool) -> Self {
        Self { owed, outcome: Outcome::default(), may_have_left }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release stores it. Later ones must go on reading this.
    const STORED: &str = r#"{
        "table_id": "t1",
        "streams": {"s1": {"encoding": "protobuf", "flights": [{"offset": 7, "batch": "b1", "records": [[4, 6]]}]}},
        "accounts": {"b1": {
            "owed": [[4, 9]],
            "outcome": {"delivered": 3, "refused": [{"records": [[3, 4]], "code": "c", "column": null, "reason": "r"}]},
            "may_have_left": false
        }}
    }"#;

    #[test]
    fn a_stored_ledger_goes_on_and_counts_a_flight_once() {
        let mut book: Book = serde_json::from_str(STORED).unwrap();
        let flight = book.streams["s1"].flights[0].clone();
        book.land(&flight.batch, &flight.records);
        book.land(&flight.batch, &flight.records);
        let Account { owed, outcome, .. } = &book.accounts[&flight.batch];
        assert_eq!((flight.offset, owed), (7, &RecordSet::from(6..9)));
        assert_eq!((outcome.delivered, outcome.refused_count()), (5, 1));
    }
}
