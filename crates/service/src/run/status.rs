//! What one pipeline is doing and has done, over all of its restarts.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bricksink_dlq::Letter;
use bricksink_record::originals;
use bricksink_sink::{Error, Monitor, Observer, PipelineFolder, Totals};
use bricksink_source::Chunk;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::broadcast;
use tokio::time::Instant;

use super::metrics::PipelineMetrics;
use crate::control::Supervisor;

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const KEPT_REJECTS: usize = 20;
const KEPT_SAMPLES: usize = 450;
const EXCERPT_BYTES: usize = 2000;
/// The most records in one capture.
pub(super) const CAPTURED_RECORDS: usize = 100;

pub(super) struct Status {
    pub(super) metrics: PipelineMetrics,
    bytes_in: AtomicU64,
    bytes_out: AtomicU64,
    capture: broadcast::Sender<String>,
    now: Mutex<Now>,
}

#[derive(Default)]
struct Now {
    state: State,
    /// Why the state is not `Running`.
    problem: Option<String>,
    attempt: Option<Attempt>,
    /// The account when the last attempt ended.
    earlier: Account,
    backoff: Duration,
    /// Set by a failure, until the next attempt.
    restart_at: Option<Instant>,
    spool: Option<PathBuf>,
    rejects: VecDeque<Rejected>,
    samples: VecDeque<Sample>,
}

/// One run of the pipeline. Its monitor holds the spool open, so it must not outlive the run.
struct Attempt {
    monitor: Monitor,
    is_open: bool,
    connected_at: Option<Instant>,
    lag: Option<Arc<AtomicU64>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    #[default]
    Starting,
    Running,
    /// The destination is unreachable, and is tried again.
    Outage,
    /// Stays until a restart has reached the destination.
    Failed,
    Stopped,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Account {
    #[serde(flatten)]
    pub(super) totals: Totals,
    pub(super) spooled: u64,
    pub(super) resent: u64,
    pub(super) bytes_in: u64,
    pub(super) bytes_out: u64,
    /// Records that wait at the source, if it can tell.
    pub(super) lag: Option<u64>,
}

#[derive(Clone, Serialize)]
pub(super) struct Rejected {
    time: Timestamp,
    source: String,
    line: u64,
    code: String,
    reason: String,
    record: String,
}

/// Epoch milliseconds; records read and delivered; bytes in and out; the backlog.
#[derive(Clone, Copy, Serialize)]
struct Sample(i64, u64, u64, u64, u64, u64);

/// All that the status page shows of a pipeline's work.
#[derive(Serialize)]
pub(super) struct Report {
    state: State,
    problem: Option<String>,
    #[serde(flatten)]
    account: Account,
    rejects: VecDeque<Rejected>,
    samples: VecDeque<Sample>,
}

impl State {
    pub(super) fn is_healthy(self) -> bool {
        matches!(self, Self::Starting | Self::Running)
    }
}

impl Status {
    pub(super) fn new(metrics: PipelineMetrics) -> Self {
        let (bytes_in, bytes_out, now) = Default::default();
        Self {
            metrics,
            bytes_in,
            bytes_out,
            capture: broadcast::Sender::new(CAPTURED_RECORDS),
            now,
        }
    }

    /// Starts an attempt, and gives its monitor.
    pub(super) fn begin(self: &Arc<Self>) -> Monitor {
        let (monitor, mut now) = (Monitor::with_observer(Arc::clone(self) as _), lock(&self.now));
        now.attempt = Some(Attempt {
            monitor: monitor.clone(),
            is_open: false,
            connected_at: None,
            lag: None,
        });
        if now.restart_at.take().is_some() {
            self.metrics.restarts.increment(1);
        }
        monitor
    }

    pub(super) fn end(&self) {
        let mut now = lock(&self.now);
        now.earlier = now.account();
        now.forgive_old_failures();
        now.attempt = None;
    }

    pub(super) fn stopped(&self) {
        lock(&self.now).state = State::Stopped;
    }

    pub(super) fn state(&self) -> State {
        lock(&self.now).state
    }

    /// Whether the source takes records.
    pub(super) fn is_ready(&self) -> bool {
        lock(&self.now).attempt.as_ref().is_some_and(|attempt| attempt.is_open)
    }

    pub(super) fn account(&self) -> Account {
        let [bytes_in, bytes_out] =
            [&self.bytes_in, &self.bytes_out].map(|it| it.load(Ordering::Relaxed));
        Account { bytes_in, bytes_out, ..lock(&self.now).account() }
    }

    pub(super) fn spool_path(&self) -> Option<PathBuf> {
        lock(&self.now).spool.clone()
    }

    /// Adds a point to the charts.
    pub(super) fn sample(&self) {
        let Account { totals, bytes_in, bytes_out, lag, .. } = self.account();
        let (time, backlog) =
            (Timestamp::now().as_millisecond(), totals.pending + lag.unwrap_or(0));
        let sample = Sample(time, totals.read, totals.delivered, bytes_in, bytes_out, backlog);
        push_within(&mut lock(&self.now).samples, sample, KEPT_SAMPLES);
    }

    pub(super) fn report(&self) -> Report {
        let (account, now) = (self.account(), lock(&self.now));
        let (rejects, samples) = (now.rejects.clone(), now.samples.clone());
        Report { state: now.state, problem: now.problem.clone(), account, rejects, samples }
    }

    /// The records that go to the sink from now on. Nothing is kept while nobody listens.
    pub(super) fn capture(&self) -> broadcast::Receiver<String> {
        self.capture.subscribe()
    }
}

impl Now {
    fn account(&self) -> Account {
        let Some(attempt) = &self.attempt else { return self.earlier };
        let (summary, before) = (attempt.monitor.summary(), self.earlier.totals);
        // What was pending is counted again by the attempt that takes it over.
        let (pending, spooled) = match attempt.is_open {
            true => (summary.totals.pending, summary.spooled),
            false => (
                summary.totals.pending.max(before.pending),
                summary.spooled.max(self.earlier.spooled),
            ),
        };
        let delivered = before.delivered + summary.totals.delivered;
        let rejected = before.rejected + summary.totals.rejected;
        let superseded = before.superseded + summary.totals.superseded;
        let dropped = before.dropped + summary.totals.dropped;
        let read = delivered + rejected + superseded + dropped + pending;
        Account {
            totals: Totals { read, delivered, rejected, superseded, dropped, pending },
            spooled,
            resent: self.earlier.resent + summary.resent,
            lag: attempt.lag.as_ref().map(|lag| lag.load(Ordering::Relaxed)),
            ..Account::default()
        }
    }

    /// A failure that follows a long, sound run starts the backoff anew.
    fn forgive_old_failures(&mut self) {
        let connected_at = self.attempt.as_mut().and_then(|attempt| attempt.connected_at.take());
        if connected_at.is_some_and(|at| at.elapsed() > LONGEST_BACKOFF) {
            self.backoff = Duration::ZERO;
        }
    }
}

impl Supervisor for Status {
    fn opened(&self, folder: &PipelineFolder, lag: Option<Arc<AtomicU64>>) {
        let mut now = lock(&self.now);
        now.spool = Some(folder.spool_path());
        if let Some(attempt) = &mut now.attempt {
            (attempt.is_open, attempt.lag) = (true, lag);
        }
    }

    fn failed(&self, error: &Error) -> Instant {
        let mut now = lock(&self.now);
        if let Some(restart_at) = now.restart_at {
            return restart_at;
        }
        now.forgive_old_failures();
        let (backoff, problem) =
            ((now.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF), error.with_causes());
        (now.state, now.problem, now.backoff) = (State::Failed, Some(problem.clone()), backoff);
        let restart_at = *now.restart_at.insert(Instant::now() + backoff);
        drop(now);
        tracing::error!("{problem} (starting again in {backoff:?})");
        restart_at
    }
}

impl Observer for Status {
    fn read(&self, chunk: &Chunk) {
        self.bytes_in.fetch_add(chunk.bytes as u64, Ordering::Relaxed);
        if self.capture.receiver_count() > 0 {
            for record in originals(&chunk.span.input.layout, &chunk.records).take(CAPTURED_RECORDS)
            {
                // The last listener may just have left.
                let _ = self.capture.send(excerpt(&record.bytes));
            }
        }
    }

    fn delivered(&self, bytes: u64, took: Duration) {
        self.bytes_out.fetch_add(bytes, Ordering::Relaxed);
        self.metrics.delivery_seconds.record(took);
    }

    fn rejected(&self, letter: &Letter) {
        self.metrics.count_reject(&letter.code);
        push_within(&mut lock(&self.now).rejects, letter.into(), KEPT_REJECTS);
    }

    fn connected(&self) {
        let mut now = lock(&self.now);
        (now.state, now.problem) = (State::Running, None);
        if let Some(attempt) = &mut now.attempt {
            attempt.connected_at.get_or_insert_with(Instant::now);
        }
    }

    fn interrupted(&self, error: &Error) {
        self.metrics.retries.increment(1);
        let mut now = lock(&self.now);
        (now.state, now.problem) = (State::Outage, Some(error.with_causes()));
    }
}

impl From<&Letter> for Rejected {
    fn from(letter: &Letter) -> Self {
        Self {
            time: letter.time,
            source: letter.source.clone(),
            line: letter.line,
            code: letter.code.clone(),
            reason: excerpt(letter.reason.as_bytes()),
            record: excerpt(&letter.record),
        }
    }
}

/// The start of a text of any size.
pub(super) fn excerpt(text: &[u8]) -> String {
    let rest = if text.len() > EXCERPT_BYTES { "…" } else { "" };
    format!("{}{rest}", String::from_utf8_lossy(&text[..text.len().min(EXCERPT_BYTES)]))
}

pub(super) fn push_within<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(item);
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
