use std::io::Read;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use bricksink_record::{Layout, Records};
use bricksink_spool::{Appended, Key, NewEntry, Position, Spool};
use bytes::Bytes;

use super::entries::{self, WHOLE_ENTRY};
use crate::read::{Blocks, Text};
use crate::{ChunkLimits, Error, ErrorKind, Input, Origin, Reading, Result, Spooled};

/// While records keep coming, syncing back to back would cost a fifth of the processor.
const GROUP_INTERVAL: Duration = Duration::from_millis(4);

/// What an [`Intake`] does when the spool or its disk is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WhenFull {
    /// Waits for room.
    #[default]
    Block,
    /// Discards the new records, and counts them.
    Drop,
}

/// Stands for records that were handed to an [`Intake`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    end: Option<Position>,
}

impl Ticket {
    /// Whether the records were discarded at a full spool.
    pub fn is_dropped(self) -> bool {
        self.end.is_none()
    }

    /// Where the records end in the spool, unless they were dropped.
    pub fn end(self) -> Option<Position> {
        self.end
    }
}

/// Stores records in a spool, from any number of threads. Clones share it.
#[derive(Clone, Debug)]
pub struct Intake {
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    spool: Spool,
    when_full: WhenFull,
    /// The spool's running count of records before this intake added any.
    records_before: u64,
    last_label: Mutex<Option<(Arc<Input>, Bytes)>>,
    signals: Mutex<Signals>,
    changed: Condvar,
}

/// What the writers tell the reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Signals {
    appends: u64,
    dropped: u64,
    pub(super) flushes: u64,
    /// Where the spool ended at the last flush.
    pub(super) flush_at: Position,
    pub(super) closed: bool,
}

impl Intake {
    /// Use one intake for a spool, and clone it.
    pub fn new(spool: Spool, when_full: WhenFull) -> Self {
        let shared = Shared {
            records_before: spool.end().records(),
            spool,
            when_full,
            last_label: Mutex::default(),
            signals: Mutex::default(),
            changed: Condvar::new(),
        };
        Self { shared: Arc::new(shared) }
    }

    /// Stores all that `reader` gives, each record as soon as it is whole. Whatever the outcome,
    /// the records stored are synced on return. It does not close the intake.
    ///
    /// It fails with [`ErrorKind::Closed`] if records arrive after [`close`](Self::close).
    pub fn pump(&self, name: &str, reader: impl Read + Send, reading: &Reading) -> Result<()> {
        let spool = self.spool();
        let (wake, woken) = mpsc::sync_channel(1);
        std::thread::scope(|scope| {
            let syncer = scope.spawn(move || sync_when_woken(spool, &woken));
            // If the channel is full, the sync that it asks for will cover this entry too.
            let copied = self.copy(name, reader, reading, move || wake.try_send(()).unwrap_or(()));
            syncer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            copied.map_err(|error| error.in_input(name))
        })
    }

    /// Stores `count` whole records, waiting for room unless the intake drops. They are accepted
    /// once [`wait_synced`](Self::wait_synced) returns.
    ///
    /// Entries of one input are delivered together when each starts on a later line than the one
    /// before ends on, or on the next row. Text must be as a framer or `join` makes it.
    pub fn append(
        &self,
        input: &Arc<Input>,
        records: Records,
        first_line: u64,
        count: u64,
    ) -> Result<Ticket> {
        if matches!(records, Records::Arrow(_)) != (input.layout == Layout::Arrow) {
            return Err(Error::new(
                ErrorKind::Usage,
                "the records do not have their input's layout",
            ));
        }
        let spool = self.spool();
        if count == 0 {
            return Ok(Ticket { end: Some(spool.end()) });
        }
        let (label, data) = (self.label(input)?, entries::encode(records)?);
        let entry = NewEntry { label: &label, first_line, records: count, data: &data };
        let mut end = spool.try_append(&entry)?;
        if end.is_none() {
            self.ask_for_room();
            if self.shared.when_full == WhenFull::Block {
                end = Some(spool.append(&entry)?);
            }
        }
        self.signal(|signals| match end {
            Some(_) => signals.appends += 1,
            None => signals.dropped += count,
        });
        Ok(Ticket { end })
    }

    /// Stores `count` whole records of text, all or none, without waiting for room or dropping any.
    /// With a key, it does so only once. They are accepted once [`sync`](Self::sync) returns.
    ///
    /// The reader is not woken before that, so many offers in a row share one sync of the disk.
    pub fn offer(
        &self,
        input: &Arc<Input>,
        text: &[u8],
        first_line: u64,
        count: u64,
        key: Option<Key>,
    ) -> Result<Appended> {
        let (spool, label) = (self.spool(), self.label(input)?);
        let entry = NewEntry { label: &label, first_line, records: count, data: text };
        let appended = match key {
            _ if count == 0 => Appended::Stored(spool.end()),
            Some(key) => spool.try_append_once(&entry, key)?,
            None => spool.try_append(&entry)?.map_or(Appended::Full, Appended::Stored),
        };
        if appended == Appended::Full {
            self.ask_for_room();
        }
        Ok(appended)
    }

    /// Makes all that was stored so far durable, and wakes the reader.
    pub fn sync(&self) -> Result<()> {
        self.spool().sync(self.spool().end())?;
        self.signal(|signals| signals.appends += 1);
        Ok(())
    }

    /// Waits until the ticket's records are durable. Callers that wait together share one sync.
    pub fn wait_synced(&self, ticket: Ticket) -> Result<()> {
        Ok(ticket.end.map_or(Ok(()), |end| self.spool().sync(end))?)
    }

    /// Makes the reader yield [`Next::Flush`](crate::Next) after the records stored so far.
    pub fn flush(&self) {
        self.signal(|signals| {
            signals.flushes += 1;
            signals.flush_at = self.spool().end();
        });
    }

    /// Refuses further records, also those that wait for room. The reader ends after the rest.
    pub fn close(&self) {
        self.spool().close();
        self.signal(|signals| signals.closed = true);
    }

    /// The records that this intake has made durable.
    pub fn accepted(&self) -> u64 {
        self.spool().synced().records().saturating_sub(self.shared.records_before)
    }

    /// The records that it has discarded.
    pub fn dropped(&self) -> u64 {
        self.signals().dropped
    }

    /// The durable records that are not yet released, those of earlier runs included.
    pub fn backlog_records(&self) -> u64 {
        self.spool().backlog_records()
    }

    /// A source of the whole backlog and all that follows it.
    pub fn source(&self) -> Spooled {
        Spooled::new(self.clone())
    }

    /// The spool.
    pub fn spool(&self) -> &Spool {
        &self.shared.spool
    }

    pub(super) fn signals(&self) -> Signals {
        *lock(&self.shared.signals)
    }

    /// False if the signals are still those `seen` after `wait`.
    pub(super) fn wait_for_change(&self, seen: Signals, wait: Duration) -> bool {
        let waited =
            self.shared
                .changed
                .wait_timeout_while(lock(&self.shared.signals), wait, |now| *now == seen);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Only delivery makes room, so it must not wait for more records.
    fn ask_for_room(&self) {
        if self.signals().flush_at < self.spool().end() {
            self.flush();
        }
    }

    fn signal(&self, change: impl FnOnce(&mut Signals)) {
        change(&mut lock(&self.shared.signals));
        self.shared.changed.notify_all();
    }

    fn copy(
        &self,
        name: &str,
        reader: impl Read + Send,
        reading: &Reading,
        stored: impl Fn(),
    ) -> Result<()> {
        let segment_bytes =
            usize::try_from(self.spool().limits().segment_bytes()).unwrap_or(usize::MAX);
        let limits = ChunkLimits { bytes: WHOLE_ENTRY.bytes.min(segment_bytes), ..WHOLE_ENTRY };
        let mut blocks =
            Blocks::new(Text::open(reader, reading.charset.as_deref())?, name, reading).eager();
        let mut input = None;
        while let Some((block, layout)) = blocks.next(limits)? {
            let input = input.get_or_insert_with(|| {
                Arc::new(reading.input(name, layout.clone(), Origin::Stream))
            });
            self.append(input, Records::Text(block.text), block.first_line, block.records as u64)?;
            stored();
        }
        Ok(())
    }

    fn label(&self, input: &Arc<Input>) -> Result<Bytes> {
        let mut last = lock(&self.shared.last_label);
        let known = match last.take().filter(|(known, _)| Arc::ptr_eq(known, input)) {
            Some(known) => known,
            None => (Arc::clone(input), serde_json::to_vec(input)?.into()),
        };
        Ok(last.insert(known).1.clone())
    }
}

fn sync_when_woken(
    spool: &Spool,
    woken: &mpsc::Receiver<()>,
) -> Result<(), bricksink_spool::Error> {
    while woken.recv().is_ok() {
        spool.sync(spool.end())?;
        while woken.try_recv().is_ok() {
            std::thread::sleep(GROUP_INTERVAL);
            spool.sync(spool.end())?;
        }
    }
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
