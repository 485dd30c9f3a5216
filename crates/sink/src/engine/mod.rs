//! The one delivery engine.
//!
//! ```text
//! feed (threads)        collect                          settle
//! read, encode ──────▶  append, cut, journal, send ────▶ await outcome, checkpoint, release
//! ```

mod collect;
mod connection;
mod feed;
mod letters;
mod membership;
mod open_batch;
mod reject_limit;
mod settle;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bricksink_source::{Group, Source};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::collect::Ending;
use self::connection::Connection;
pub(crate) use self::open_batch::LETTERS_UNWRITABLE;
pub use self::reject_limit::RejectLimit;
use crate::custody::Releases;
use crate::journal::Entry;
use crate::{Destination, Error, ErrorKind, Monitor, Result, Sink, State, Summary, blocking};

/// With the process's own needs, this keeps the command line under 256 MB.
const DEFAULT_MEMORY: usize = 96 << 20;

/// Delivers one source to one destination, keeping the account in a [`State`].
pub struct Pipeline<D> {
    pub(crate) destination: D,
    pub(crate) state: State,
    pub(crate) run: Run,
    retry_interval: Option<Duration>,
}

/// What outlasts a connection.
pub(crate) struct Run {
    route: &'static str,
    /// The intent of the records that this run reads anew.
    intent: Value,
    monitor: Monitor,
    stop: CancellationToken,
    memory: usize,
    reject_limit: RejectLimit,
    pub(crate) on_release: Option<Arc<Releases>>,
    group: Option<Arc<dyn Group>>,
}

impl<D: Destination> Pipeline<D> {
    /// A pipeline that stops at the first outage.
    pub fn new(destination: D, state: State) -> Self {
        let monitor = Monitor::default();
        monitor.watch(&state);
        let run = Run {
            route: D::ROUTE,
            intent: destination.intent(),
            monitor,
            stop: CancellationToken::new(),
            memory: DEFAULT_MEMORY,
            reject_limit: RejectLimit::default(),
            on_release: None,
            group: None,
        };
        Self { destination, state, run, retry_interval: None }
    }

    /// Waits out transient failures, trying again at this interval for as long as it takes.
    #[must_use]
    pub fn with_store_and_forward(mut self, retry_interval: Duration) -> Self {
        self.retry_interval = Some(retry_interval);
        self
    }

    /// Sets how many rejects the run tolerates.
    #[must_use]
    pub fn with_reject_limit(mut self, limit: RejectLimit) -> Self {
        self.run.reject_limit = limit;
        self
    }

    /// Sets the bytes that chunks on their way may take (96 MiB), which also limits the workers.
    #[must_use]
    pub fn with_memory(mut self, bytes: usize) -> Self {
        self.run.memory = bytes.clamp(1 << 20, u32::MAX as usize);
        self
    }

    /// Stops reading when the token is cancelled. What was read is still delivered.
    #[must_use]
    pub fn with_stop(mut self, stop: CancellationToken) -> Self {
        self.run.stop = stop;
        self
    }

    /// Reports to a monitor that the caller already holds.
    #[must_use]
    pub fn with_monitor(mut self, monitor: Monitor) -> Self {
        monitor.watch(&self.state);
        self.run.monitor = monitor;
        self
    }

    /// The running account, which stays readable when the run fails or is cancelled.
    pub fn monitor(&self) -> Monitor {
        self.run.monitor.clone()
    }

    /// Settles what an earlier run left unfinished, then delivers the source to its end.
    ///
    /// After a failure, or if this future is dropped, nothing is lost: what was not delivered is
    /// still ahead of the checkpoint, and the next run with the same state goes on from there.
    pub async fn run(mut self, source: impl Source + 'static) -> Result<Summary> {
        let Some(group) = source.group() else { return self.deliver(source).await };
        self.join(&group)?;
        let delivered = self.deliver(source).await;
        blocking(move || {
            group.leave();
            delivered
        })
        .await
    }

    async fn deliver(self, source: impl Source + 'static) -> Result<Summary> {
        let source: feed::SharedSource = Arc::new(Mutex::new(Box::new(source)));
        let run = Arc::new(self.run);
        let mut intent = run.intent.clone();
        let mut last_outage = String::new();
        loop {
            let attempt = async {
                let connection = Connection::open(&self.destination, &intent, &self.state, &run);
                let connection = connection.await?;
                let mut ending = tokio::select! {
                    ending = connection.deliver(&source) => ending?,
                    failure = connection.sink.work() => return Err(failure),
                };
                // Last of all, because from here on the same command is a new run.
                if let Ending::Finished(marks) = &mut ending
                    && !marks.is_empty()
                {
                    connection.write(Entry::Marks(std::mem::take(marks))).await?;
                }
                Ok::<_, Error>(ending)
            };
            match (attempt.await, self.retry_interval) {
                (Ok(Ending::Finished(_)), _) => return Ok(run.monitor.summary()),
                (Ok(Ending::IntentChanged(next)), _) => intent = next,
                (Ok(Ending::Stopped), _) => {
                    return Err(Error::new(ErrorKind::Stopped, "stopped before the input ended"));
                }
                (Err(error), _) if error.kind() == ErrorKind::Reconnect => {
                    tracing::info!("{error}")
                }
                (Err(error), Some(interval)) if error.kind() == ErrorKind::Transient => {
                    run.monitor.tell(|observer| observer.interrupted(&error));
                    let outage = error.with_causes();
                    if outage != last_outage {
                        tracing::warn!("{outage}; trying again every {interval:?}");
                        last_outage = outage;
                    }
                    run.stop
                        .run_until_cancelled(tokio::time::sleep(interval))
                        .await
                        .ok_or(error)?;
                }
                (Err(error), _) => return Err(error),
            }
        }
    }
}
