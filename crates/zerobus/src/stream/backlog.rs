//! The batches of a stream that are not yet acknowledged, and their offsets.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::Progress;
use crate::connection::Outgoing;
use crate::{Batch, Error, RecordBuffer};

/// A permit is the share of the window that is freed on acknowledgement.
#[derive(Debug)]
pub(super) enum Command {
    Batch(Batch, OwnedSemaphorePermit),
    Record(Bytes, OwnedSemaphorePermit),
    Flush,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub(super) progress: Progress,
    batches: VecDeque<(Batch, OwnedSemaphorePermit)>,
    /// How many of `batches` have left on the current connection.
    sent: usize,
    /// The offset of the first of `batches`.
    front_offset: u64,
    acknowledged_before_connection: u64,
    lingering: Option<Lingering>,
}

/// Pushed records that are not yet a batch.
struct Lingering {
    records: RecordBuffer,
    room: OwnedSemaphorePermit,
    since: Instant,
}

impl Backlog {
    pub(super) fn accept(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Flush => self.end_lingering(),
            Command::Batch(batch, room) => {
                self.end_lingering();
                self.batches.push_back((batch, room));
            }
            Command::Record(record, mut room) => {
                if self.lingering.as_ref().is_some_and(|it| !it.records.has_room_for(record.len()))
                {
                    self.end_lingering();
                }
                let (mut records, since) = match self.lingering.take() {
                    Some(earlier) => {
                        room.merge(earlier.room);
                        (earlier.records, earlier.since)
                    }
                    None => (RecordBuffer::default(), Instant::now()),
                };
                records.push(&record)?;
                self.lingering = Some(Lingering { records, room, since });
            }
        }
        Ok(())
    }

    pub(super) fn lingering_until(&self, linger: Duration) -> Option<Instant> {
        self.lingering.as_ref()?.since.checked_add(linger)
    }

    pub(super) fn end_lingering(&mut self) {
        if let Some(Lingering { records, room, .. }) = self.lingering.take() {
            // `has_room_for` keeps the records within one batch.
            self.batches.extend(records.into_batches().into_iter().zip([room]));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.lingering.is_none()
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.sent < self.batches.len()
    }

    pub(super) fn awaits_answer(&self) -> bool {
        self.sent > 0
    }

    /// The next unsent batch, which from now on counts as sent.
    pub(super) fn take_unsent(&mut self) -> Outgoing {
        let (offset, batch) =
            (self.front_offset + self.sent as u64, self.batches[self.sent].0.clone());
        self.sent += 1;
        self.progress.in_doubt += batch.records() as u64;
        (offset, batch)
    }

    pub(super) fn acknowledge_before(&mut self, offset: u64) -> Result<(), Error> {
        let (front, sent) = (self.front_offset, self.sent as u64);
        let count = offset.checked_sub(front).filter(|count| *count <= sent).ok_or_else(|| {
            let sent = front + sent;
            Error::protocol(format_args!(
                "it has {offset} batches, of {front} acknowledged and {sent} sent"
            ))
        })?;
        (0..count).for_each(|_| self.acknowledge_front());
        Ok(())
    }

    /// A batch that is acknowledged only in part stays in the backlog whole.
    pub(super) fn acknowledge_records(&mut self, on_connection: u64) -> Result<(), Error> {
        let total = self.acknowledged_before_connection.saturating_add(on_connection);
        if total > self.progress.acknowledged + self.progress.in_doubt {
            return Err(Error::protocol("it acknowledged more rows than were sent"));
        }
        while let Some((batch, _)) = self.batches.front()
            && self.progress.acknowledged + batch.records() as u64 <= total
        {
            self.acknowledge_front();
        }
        Ok(())
    }

    /// Starts over on a new connection, where the first batch takes `offset`.
    pub(super) fn rewind(&mut self, offset: u64) {
        (self.sent, self.front_offset, self.progress.in_doubt) = (0, offset, 0);
        self.acknowledged_before_connection = self.progress.acknowledged;
    }

    fn acknowledge_front(&mut self) {
        if let Some((batch, _room)) = self.batches.pop_front() {
            self.sent -= 1;
            self.front_offset += 1;
            self.progress.in_doubt -= batch.records() as u64;
            self.progress.acknowledged += batch.records() as u64;
        }
    }
}
