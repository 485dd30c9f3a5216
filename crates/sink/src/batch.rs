//! A journalled batch, as a sink sees it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_source::{Chunk, History, Span};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::{BatchEntry, Journal};
use crate::{Context, Custody, Error, ErrorKind, Outcome, RecordSet, Result, blocking};

/// Names a batch everywhere: in the journal, in staging folders and in the dead-letter queue.
///
/// Ids sort by time, never repeat, and hold only lower-case letters, digits and `-`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BatchId(String);

impl BatchId {
    pub(crate) fn generate() -> Self {
        let now = jiff::Timestamp::now();
        Self(format!("{}-{}", now.strftime("%Y%m%d-%H%M%S-%6f"), random_name()))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id of the dead letter for one of this batch's records, short enough to type.
    pub(crate) fn letter_id(&self, record: u64) -> String {
        let random = self.0.rsplit('-').next().unwrap_or_default();
        format!("{random}-{record}")
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Twelve random hexadecimal digits, from the system's generator.
pub fn random_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()
}

/// Sixteen hexadecimal digits that depend on all of a value.
pub(crate) fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&json))
}

/// A batch whose id and source range are in the journal. Clones share it.
#[derive(Clone)]
pub struct Batch {
    pub(crate) entry: Arc<BatchEntry>,
    pub(crate) folder: PathBuf,
    pub(crate) journal: Journal,
    pub(crate) history: Arc<dyn History>,
}

impl Batch {
    /// The batch's id.
    pub fn id(&self) -> &BatchId {
        &self.entry.id
    }

    /// The local folder for the batch's staged files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The records that passed conversion: the batch's rows, in order.
    pub fn accepted(&self) -> RecordSet {
        RecordSet::from(0..self.entry.records()).without(&self.entry.rejected)
    }

    /// Each chunk's place in the input, with the number of its first record in the batch.
    pub fn spans(&self) -> impl Iterator<Item = (u64, &Span)> {
        self.entry.spans.iter().scan(0, |next, span| {
            let first = *next;
            *next += span.records;
            Some((first, span))
        })
    }

    /// Reads one of the batch's chunks again, or `None` if its input has changed. This blocks.
    ///
    /// Its fields are [`edited`](crate::edited()), so decode it under its own span's input.
    pub fn reread(&self, span: &Span) -> Result<Option<Chunk>> {
        let chunk = self.reread_unedited(span)?;
        Ok(chunk.map(|chunk| crate::edited(&chunk).map_or(chunk, |(edited, _)| edited)))
    }

    pub(crate) fn reread_unedited(&self, span: &Span) -> Result<Option<Chunk>> {
        let failure = format_args!("could not read {} again", span.input.name);
        self.history.reread(span).or_fail(ErrorKind::Input, failure)
    }

    /// Whether the records are from an input that other processes share. Each span then has a
    /// [`Claim`](bricksink_source::Claim), and may be delivered by one of them too.
    pub fn is_claimed(&self) -> bool {
        self.entry.spans.iter().any(|span| span.claim().is_some())
    }

    /// Fails, so that the engine connects again, if another process may have taken the records over.
    pub async fn check_owned(&self) -> Result<()> {
        let batch = self.clone();
        if !self.is_claimed()
            || blocking(move || Ok(batch.history.owns(&batch.entry.spans))).await?
        {
            return Ok(());
        }
        let message =
            format!("another process may have taken over the records of batch {}", self.id());
        Err(Error::new(ErrorKind::Reconnect, message))
    }

    /// The plan and the outcome so far, as last saved. At first, the plan is the one from sealing.
    pub fn saved<P: DeserializeOwned>(&self) -> Result<(P, Outcome)> {
        let (plan, outcome) = self.journal.progress(self.id())?;
        Ok((from_stored(plan)?, outcome))
    }

    /// Durably replaces the plan and the outcome so far, for a later run to go on from.
    pub async fn save<P: Serialize>(&self, plan: &P, outcome: &Outcome) -> Result<()> {
        let (plan, outcome) = (to_stored(plan)?, outcome.clone());
        let (journal, id) = (self.journal.clone(), self.id().clone());
        blocking(move || journal.save_progress(id, plan, outcome)).await
    }
}

/// What a sink remembers from run to run, outside any batch.
#[derive(Clone)]
pub struct Notes {
    pub(crate) journal: Journal,
    pub(crate) custody: Custody,
}

impl Notes {
    /// Where a sink accounts for the records that it holds past their batch.
    pub fn custody(&self) -> Custody {
        self.custody.clone()
    }

    /// A random name that only this pipeline's state folder has, for marking what is ours.
    pub fn writer_id(&self) -> String {
        self.journal.writer_id()
    }

    /// The value last set for a key.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.journal.note(key).map(from_stored).transpose()
    }

    /// Durably sets a key, or removes it with `None`.
    pub async fn set<T: Serialize>(&self, key: &str, value: Option<&T>) -> Result<()> {
        let (key, value) = (key.to_owned(), value.map(to_stored).transpose()?);
        let journal = self.journal.clone();
        blocking(move || journal.set_note(key, value)).await
    }
}

/// A sink's plan, note or intent in the form that the state folder keeps.
pub fn to_stored<T: Serialize>(value: &T) -> Result<Value> {
    serde_json::to_value(value)
        .or_fail(ErrorKind::Storage, "could not write a sink's state as JSON")
}

/// Reads back what [`to_stored`] made.
pub fn from_stored<T: DeserializeOwned>(value: Value) -> Result<T> {
    let failure = "the state folder holds settings that this version of bricksink cannot read";
    serde_json::from_value(value).or_fail(ErrorKind::Storage, failure)
}
