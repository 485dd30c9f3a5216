use std::path::PathBuf;

use bytes::{Buf, BufMut, Bytes};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::keys::Key;

/// The version of the cursor file and of entries without a key.
pub(crate) const VERSION: u8 = 1;
/// The version of entries whose head ends in a key.
pub(crate) const KEYED_VERSION: u8 = 2;

/// A place between two entries, or between two records of one. Later places compare greater, and
/// none is ever used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub(crate) segment: u64,
    pub(crate) offset: u64,
    pub(crate) records: u64,
}

impl Position {
    /// The number of records appended before this place, over the spool's whole life.
    pub fn records(self) -> u64 {
        self.records
    }
}

/// An entry to append. The spool reads no meaning into it but the count of records.
#[derive(Clone, Copy, Debug)]
pub struct NewEntry<'a> {
    /// Says how to understand `data`. A run of small entries with one label stores it rarely.
    pub label: &'a [u8],
    /// Where in its input the data starts.
    pub first_line: u64,
    /// How many records the data holds.
    pub records: u64,
    /// The records.
    pub data: &'a [u8],
}

/// What became of an entry that has a [`Key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    /// It was added, and ends here.
    Stored(Position),
    /// It had been added before, and is durable once this position is.
    Repeat(Position),
    /// Its key was used for other content.
    Conflict,
    /// The spool or the disk is full.
    Full,
}

/// What a reader found next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// A sound entry.
    Entry(Entry),
    /// A stretch that cannot be delivered.
    Damage(Damage),
}

/// An entry as it was appended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The place after it. Release this once the entry is delivered.
    pub end: Position,
    /// When it was appended.
    pub time: Timestamp,
    /// See [`NewEntry::label`].
    pub label: Bytes,
    /// See [`NewEntry::first_line`].
    pub first_line: u64,
    /// See [`NewEntry::records`].
    pub records: u64,
    /// See [`NewEntry::data`].
    pub data: Bytes,
    /// How many of the records lie before the position at which reading began.
    pub passed: u64,
    pub(crate) start: Position,
}

impl Entry {
    /// The place after its first `records` records, with which a large entry is released in parts.
    pub fn position_after(&self, records: u64) -> Position {
        if records >= self.records {
            return self.end;
        }
        Position { records: self.start.records + records, ..self.start }
    }
}

/// A stretch of the spool that is corrupt or missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// The place before it.
    pub start: Position,
    /// The place after it.
    pub end: Position,
    /// The records lost, unless no later entry tells.
    pub records: Option<u64>,
    /// The bytes that could not be used.
    pub bytes: u64,
    /// The copy of those bytes, once they have been set aside.
    pub set_aside: Option<PathBuf>,
}

/// What precedes the label and the data in an entry's frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub(crate) spool_id: u64,
    /// Shows up a file that was copied over another.
    pub(crate) segment: u64,
    pub(crate) records_before: u64,
    pub(crate) records: u64,
    pub(crate) milliseconds: i64,
    pub(crate) first_line: u64,
    pub(crate) label_hash: u64,
    /// The offset, in this segment, of the entry that holds the label. It may be this one.
    pub(crate) label_at: u64,
    /// Zero if another entry holds the label.
    pub(crate) label_len: u64,
    pub(crate) key: Option<Key>,
}

impl Head {
    const FIXED_BYTES: usize = 73;

    pub(crate) fn size(key: Option<Key>) -> usize {
        Self::FIXED_BYTES + key.map_or(0, |_| Key::BYTES)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut output = Vec::with_capacity(Self::size(self.key));
        output.put_u8(self.key.map_or(VERSION, |_| KEYED_VERSION));
        output.put_u64_le(self.spool_id);
        output.put_u64_le(self.segment);
        output.put_u64_le(self.records_before);
        output.put_u64_le(self.records);
        output.put_i64_le(self.milliseconds);
        output.put_u64_le(self.first_line);
        output.put_u64_le(self.label_hash);
        output.put_u64_le(self.label_at);
        output.put_u64_le(self.label_len);
        self.key.iter().for_each(|key| key.encode(&mut output));
        output
    }

    /// `None` if the payload is no entry of a known version.
    pub(crate) fn decode(payload: &[u8]) -> Option<Self> {
        let (mut input, rest) = payload.split_at_checked(Self::FIXED_BYTES)?;
        let (key, rest) = match input.get_u8() {
            VERSION => (None, rest),
            KEYED_VERSION => {
                rest.split_first_chunk().map(|(key, rest)| (Some(Key::decode(key)), rest))?
            }
            _ => return None,
        };
        let head = Self {
            spool_id: input.get_u64_le(),
            segment: input.get_u64_le(),
            records_before: input.get_u64_le(),
            records: input.get_u64_le(),
            milliseconds: input.get_i64_le(),
            first_line: input.get_u64_le(),
            label_hash: input.get_u64_le(),
            label_at: input.get_u64_le(),
            label_len: input.get_u64_le(),
            key,
        };
        (head.label_len <= rest.len() as u64).then_some(head)
    }

    pub(crate) fn records_after(&self) -> u64 {
        self.records_before.saturating_add(self.records)
    }
}
