//! An open stream of any protocol: offsets, commits, acknowledgements, rotation and endings.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::call::{Call, injected};
use super::decode::{Decoder, Payload};
use super::destination::Destination;
use super::persistent::Lease;
use super::status::{Result, bad_record, blocking, invalid};
use crate::data::text::{self, Leaves};
use crate::data::{Rows, Type, Value};
use crate::faults::{self, DEFAULT_DELAY, Effect, Fate, Fault};

/// How long a message waits for others to share its commit.
const COMMIT_DELAY: Duration = Duration::from_millis(5);
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const GRACE: Duration = Duration::from_secs(5);
const MESSAGES_AT_ONCE: usize = 10_000;

pub(super) struct Message {
    pub(super) offset: Option<i64>,
    pub(super) payload: Payload,
}

/// How much is durable.
#[derive(Clone, Copy)]
pub(super) struct Reply {
    /// The last offset, or -1.
    pub(super) offset: i64,
    /// The number of records that came on this connection.
    pub(super) records: usize,
    /// Makes the reply a close signal.
    pub(super) closing_in: Option<Duration>,
}

pub(super) struct Ingest<F> {
    call: Call,
    destination: Arc<Destination>,
    decoder: Arc<Decoder>,
    lease: Option<Arc<Lease>>,
    answer: F,
    durable: Reply,
    /// The messages after the durable ones, each with the time at which it is to be stored.
    waiting: Vec<(Instant, Rows)>,
    /// When the stream rotates or, once it has, ends.
    deadline: Instant,
    is_closing: bool,
}

/// An end that the client did not ask for.
struct Stop {
    /// `None` cuts the connection.
    status: Option<Status>,
    /// What becomes of the waiting messages. `None` leaves that to the fault script.
    fate: Option<Fate>,
}

impl<F: Fn(Reply) + Send + Sync> Ingest<F> {
    pub(super) fn new(
        call: Call,
        destination: Arc<Destination>,
        decoder: Decoder,
        lease: Option<Lease>,
        answer: F,
    ) -> Self {
        let offset = lease.as_ref().and_then(|lease| lease.watermark).unwrap_or(-1);
        Self {
            call,
            destination,
            decoder: Arc::new(decoder),
            lease: lease.map(Arc::new),
            answer,
            durable: Reply { offset, records: 0, closing_in: None },
            waiting: Vec::new(),
            deadline: Instant::now() + LIFETIME,
            is_closing: false,
        }
    }

    /// Returns `Ok` once the client has half-closed and all that it sent is acknowledged.
    pub(super) async fn run(mut self, messages: impl Stream<Item = Result<Message>>) -> Result<()> {
        let Err(stop) = self.serve(messages).await else { return Ok(()) };
        let fate = stop.fate.unwrap_or_else(|| self.destination.state.faults.next_fate());
        // A message that breaks a constraint leaves those before it waiting, hence the second try.
        let is_stored = fate != Fate::Lost
            && !self.waiting.is_empty()
            && (self.store(usize::MAX).await.is_ok() || self.store(usize::MAX).await.is_ok());
        if is_stored && fate == Fate::Acknowledged && self.durable.records > 0 {
            (self.answer)(self.durable);
        }
        match stop.status {
            Some(status) => Err(status),
            None => self.call.connection.cut().await,
        }
    }

    async fn serve(&mut self, messages: impl Stream<Item = Result<Message>>) -> Result<(), Stop> {
        let mut arrivals = pin!(messages.ready_chunks(MESSAGES_AT_ONCE));
        let mut is_open = true;
        while is_open || !self.waiting.is_empty() {
            let due = self.waiting.first().map(|(due, _)| *due);
            tokio::select! {
                biased;
                () = sleep_until(self.deadline) => {
                    if self.is_closing {
                        return Err(Status::unavailable("The stream was rotated.").into());
                    }
                    self.rotate(GRACE);
                }
                () = sleep_until(due.unwrap_or(self.deadline)), if due.is_some() => {
                    let now = Instant::now();
                    self.store(self.waiting.iter().take_while(|(due, _)| *due <= now).count()).await?;
                    (self.answer)(self.durable);
                }
                arrived = arrivals.next(), if is_open => match arrived {
                    Some(messages) => self.receive(messages).await?,
                    None => is_open = false,
                },
            }
        }
        Ok(())
    }

    async fn receive(&mut self, messages: Vec<Result<Message>>) -> Result<(), Stop> {
        let (decoder, arrived) = (self.decoder.clone(), Instant::now());
        let first = self.durable.offset + 1 + self.waiting.len() as i64;
        let decode = move |(message, expected): (Result<Message>, i64)| match message? {
            Message { offset, payload } if offset == Some(expected) => decoder.decode(&payload),
            Message { offset: None, .. } => invalid!("offset_id is missing."),
            Message { .. } => invalid!("offset_id must be {expected}."),
        };
        let decoded = move || Ok(messages.into_iter().zip(first..).map(decode).collect::<Vec<_>>());
        for rows in blocking(decoded).await? {
            self.admit(rows?, arrived).await?;
        }
        Ok(())
    }

    /// Queues a message for its commit, unless a fault strikes first.
    async fn admit(&mut self, rows: Rows, arrived: Instant) -> Result<(), Stop> {
        let state = self.destination.state.clone();
        let records = if state.faults.reads_records() { as_json(&rows)? } else { Vec::new() };
        let effects = state.strike(faults::Call::Ingest, &records.join("\n")).await;
        let struck = |fault| effects.iter().find(|effect| effect.fault == fault);
        if struck(Fault::Refuse).is_some() || state.faults.refuses_any(&records) {
            return Err(bad_record("the local workspace was told to refuse a record").into());
        }
        let outage = state.faults.outage();
        let breaks =
            [Fault::Drop, Fault::Throttle, Fault::Unavailable].into_iter().find_map(struck);
        if let Some(effect) = outage.as_ref().or(breaks) {
            return Err(Stop { status: status_of(effect), fate: None });
        }
        let delay = struck(Fault::Slow).map(|slow| slow.duration.unwrap_or(DEFAULT_DELAY));
        self.waiting.push((arrived + delay.unwrap_or(COMMIT_DELAY), rows));
        if let Some(effect) = struck(Fault::LoseReply).or(struck(Fault::FailReply)) {
            return Err(Stop { status: status_of(effect), fate: Some(Fate::Stored) });
        }
        if let Some(rotation) = struck(Fault::Rotate).filter(|_| !self.is_closing) {
            self.rotate(rotation.duration.unwrap_or(GRACE));
        }
        Ok(())
    }

    fn rotate(&mut self, grace: Duration) {
        (self.deadline, self.is_closing) = (Instant::now() + grace, true);
        (self.answer)(Reply { closing_in: Some(grace), ..self.durable });
    }

    /// Commits up to `count` waiting messages. If one breaks a constraint, none is stored, and only
    /// those before it go on waiting.
    async fn store(&mut self, count: usize) -> Result<()> {
        let messages: Vec<Rows> = self.waiting.iter().take(count).map(|it| it.1.clone()).collect();
        let (count, records) = (messages.len(), messages.iter().map(|it| it.count).sum::<usize>());
        let offset = self.durable.offset + count as i64;
        if count == 0 {
            return Ok(());
        }
        let (destination, lease) = (self.destination.clone(), self.lease.clone());
        let stored = blocking(move || match lease {
            Some(lease) => lease.advance(offset, |mark| destination.append(&messages, Some(mark))),
            None => destination.append(&messages, None),
        });
        match stored.await {
            Ok(Ok(())) => {
                self.waiting.drain(..count);
                self.durable =
                    Reply { offset, records: self.durable.records + records, ..self.durable };
                Ok(())
            }
            Ok(Err(violation)) => {
                self.waiting.truncate(violation.good_messages);
                Err(violation.status)
            }
            // The commit may have landed all the same, so it must not be tried again.
            Err(status) => {
                self.waiting.clear();
                Err(status)
            }
        }
    }
}

impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        Self { status: Some(status), fate: None }
    }
}

/// `None` for a fault that cuts the connection.
fn status_of(effect: &Effect) -> Option<Status> {
    let cuts = match effect.fault {
        Fault::StartOutage => effect.status.is_none(),
        fault => matches!(fault, Fault::Drop | Fault::LoseReply),
    };
    (!cuts).then(|| injected(effect))
}

/// The records as fault scripts see them, which is the same in every encoding.
fn as_json(rows: &Rows) -> Result<Vec<String>> {
    let shape = Type::Struct(rows.fields.clone());
    let record = |row| Value::List(rows.row(row).map(|(value, _)| value).collect());
    (0..rows.count).map(|row| Ok(text::json(&record(row), &shape, Leaves::Numbers)?)).collect()
}
