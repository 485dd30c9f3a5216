//! Messages of one partition, on their way to being a chunk.

use std::time::Instant;

use bricksink_record::{Layout, join};
use bricksink_source::{Chunk, Place, Span};
use rdkafka::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::metadata::Content;

#[derive(Default)]
pub(crate) struct Messages {
    values: Vec<u8>,
    entries: Vec<Entry>,
    pub(crate) first_arrival: Option<Instant>,
}

struct Entry {
    offset: i64,
    timestamp: i64,
    /// Where its value ends.
    end: usize,
}

impl Messages {
    pub(crate) fn push(&mut self, message: &impl Message, skips_tombstones: bool) {
        let Some(value) = message.payload().or((!skips_tombstones).then_some(&[])) else { return };
        self.values.extend_from_slice(value);
        let timestamp = message.timestamp().to_millis().unwrap_or(-1);
        self.entries.push(Entry { offset: message.offset(), timestamp, end: self.values.len() });
        self.first_arrival.get_or_insert_with(Instant::now);
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Their size in memory.
    pub(crate) fn bytes(&self) -> usize {
        self.values.len() + size_of_val(&self.entries[..])
    }

    /// The offset after the last of them.
    pub(crate) fn end(&self) -> Option<i64> {
        self.entries.last().map(|entry| entry.offset + 1)
    }

    pub(crate) fn last_timestamp(&self) -> Option<i64> {
        self.entries.last().map(|entry| entry.timestamp)
    }

    pub(crate) fn keep_before(&mut self, offset: i64) {
        self.entries.retain(|entry| entry.offset < offset);
        match self.entries.last() {
            Some(last) => self.values.truncate(last.end),
            None => *self = Self::default(),
        }
    }

    pub(crate) fn content(&self) -> Content {
        let newest = self.entries.iter().map(|entry| entry.timestamp).fold(-1, i64::max);
        Content { records: self.len() as u32, digest: xxh3_64(&self.values) as u32, newest }
    }

    /// The first offset stands for the first line.
    pub(crate) fn first_line(&self) -> u64 {
        self.entries.first().map_or(0, |entry| entry.offset.unsigned_abs())
    }

    /// Each message is one record, whatever it holds, and its offset is its line.
    pub(crate) fn into_chunk(self, span: Span) -> Chunk {
        let is_json = span.input.layout == Layout::JsonLines;
        let values = self.entries.iter().scan(0, |start, entry| {
            let value = &self.values[std::mem::replace(start, entry.end)..entry.end];
            // Many producers end JSON with a line break, for which `join` would have to wrap it.
            Some(if is_json { value.trim_ascii_end() } else { value })
        });
        let records = join(&span.input.layout, values);
        let mut chunk = Chunk::new(span, records);
        let lines = || self.entries.iter().map(|entry| entry.offset.unsigned_abs());
        // Compaction and transactions leave gaps.
        if lines().next_back().is_some_and(|last| last - self.first_line() >= self.len() as u64) {
            let source = &chunk.span.input.name;
            chunk.places = lines()
                .map(|line| Place { id: String::new(), source: source.clone(), line })
                .collect();
            chunk.bytes += self.len() * (size_of::<Place>() + source.len());
        }
        chunk
    }
}
