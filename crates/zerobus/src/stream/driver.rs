//! The task behind a stream. It sends the backlog, takes acknowledgements and replaces connections.

use std::time::Duration;

use bricksink_http::Retries;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};

use super::Report;
use super::backlog::{Backlog, Command};
use crate::client::pause_after;
use crate::connection::{Connection, Event, Incoming, Lifetime, Outgoing};
use crate::{Error, ErrorKind, Format, Zerobus};

/// How long late acknowledgements are read after we have half-closed.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub(super) struct Driver {
    client: Zerobus,
    format: Format,
    lifetime: Lifetime,
    commands: mpsc::UnboundedReceiver<Command>,
    reporter: watch::Sender<Report>,
    backlog: Backlog,
    /// Starts afresh whenever something is acknowledged.
    retries: Retries,
    has_connected: bool,
}

/// Why a connection ended without failing.
enum Ending {
    Closed,
    Rotated,
}

impl Driver {
    pub(super) fn new(
        client: Zerobus,
        format: Format,
        lifetime: Lifetime,
        commands: mpsc::UnboundedReceiver<Command>,
        reporter: watch::Sender<Report>,
    ) -> Self {
        let (retries, backlog) = (client.options.retry_policy.start(), Backlog::default());
        Self {
            client,
            format,
            lifetime,
            commands,
            reporter,
            backlog,
            retries,
            has_connected: false,
        }
    }

    /// Opens a connection, and lines the backlog up with the offset that it expects.
    pub(super) async fn connect(&mut self) -> Result<Connection, Error> {
        let open = |call| Connection::open(call, self.format.clone(), self.lifetime.clone());
        let connection = self.client.call(&mut self.retries, open).await?;
        match &mut self.lifetime {
            Lifetime::Ephemeral => self.backlog.progress.resent += self.backlog.progress.in_doubt,
            Lifetime::Persistent(_) if self.has_connected => {
                self.take_in(Event::DurableBefore(connection.first_offset))?;
            }
            Lifetime::Persistent(id) => id.clone_from(&connection.stream_id),
        }
        self.has_connected = true;
        self.backlog.rewind(connection.first_offset);
        self.publish();
        Ok(connection)
    }

    pub(super) async fn run(mut self, connection: Connection) {
        if let Err(error) = self.keep_connected(connection).await {
            self.reporter.send_modify(|report| report.failure = Some(error));
        }
    }

    async fn keep_connected(&mut self, mut connection: Connection) -> Result<(), Error> {
        loop {
            let acknowledged_before = self.backlog.progress.acknowledged;
            let ending = self.serve(connection).await;
            self.backlog.progress.interruptions += 1;
            self.publish();
            let was_useful =
                self.backlog.is_empty() || self.backlog.progress.acknowledged > acknowledged_before;
            match ending {
                Ok(Ending::Closed) => return Ok(()),
                Ok(Ending::Rotated) if was_useful => {}
                Ok(Ending::Rotated) => {
                    let message = "Zerobus keeps closing the stream with nothing acknowledged";
                    pause_after(Error::new(ErrorKind::Unavailable, message), &mut self.retries)
                        .await?;
                }
                Err(error) if error.kind() == ErrorKind::Unavailable && was_useful => {
                    tracing::debug!("{error}; connecting anew");
                }
                // The token may have expired. Connecting tells that from a revoked grant.
                Err(error) if error.kind() == ErrorKind::Permission => {
                    self.retries.after_failure().ok_or(error)?;
                }
                Err(error) => pause_after(error, &mut self.retries).await?,
            }
            // An idle stream holds no connection until it has something to send.
            while self.backlog.is_empty() {
                let Some(command) = self.commands.recv().await else { return Ok(()) };
                self.backlog.accept(command)?;
            }
            connection = self.connect().await?;
        }
    }

    async fn serve(&mut self, connection: Connection) -> Result<Ending, Error> {
        let Connection { outgoing, mut incoming, .. } = connection;
        let options = self.client.options;
        let mut silent_since = Instant::now();
        let (ending, grace) = loop {
            let is_owed = self.backlog.awaits_answer() || self.backlog.has_unsent();
            let given_up_at = silent_since.checked_add(options.ack_timeout).filter(|_| is_owed);
            let acknowledged_before = self.backlog.progress.acknowledged;
            tokio::select! {
                biased;
                event = incoming.next() => if let Some(grace) = self.take_in(event?)? {
                    break (Ending::Rotated, grace);
                },
                // This fails on a call that has ended, whose events then say why.
                Ok(place) = outgoing.reserve(), if self.backlog.has_unsent() => {
                    place.send(self.backlog.take_unsent());
                    self.publish();
                }
                () = sleep_until(self.backlog.lingering_until(options.linger)) => {
                    self.backlog.end_lingering();
                }
                command = self.commands.recv() => match command {
                    Some(command) => self.backlog.accept(command)?,
                    None => break (Ending::Closed, Duration::ZERO),
                },
                () = sleep_until(given_up_at) => return Err(self.client.silence()),
            }
            if !is_owed || self.backlog.progress.acknowledged > acknowledged_before {
                silent_since = Instant::now();
            }
        };
        match self.wind_down(outgoing, incoming, grace.min(options.ack_timeout)).await {
            Err(error) if error.kind() != ErrorKind::Unavailable => Err(error),
            _ => Ok(ending),
        }
    }

    /// Awaits what is owed for up to `grace`, half-closes, and reads until the server ends the call.
    async fn wind_down(
        &mut self,
        outgoing: mpsc::Sender<Outgoing>,
        mut incoming: Incoming,
        grace: Duration,
    ) -> Result<(), Error> {
        let half_close_at = Instant::now() + grace.saturating_sub(DRAIN_TIME);
        while self.backlog.awaits_answer()
            && let Ok(event) = timeout_at(half_close_at, incoming.next()).await
        {
            self.take_in(event?)?;
        }
        drop(outgoing);
        let given_up_at = Instant::now() + DRAIN_TIME;
        while let Ok(event) = timeout_at(given_up_at, incoming.next()).await {
            self.take_in(event?)?;
        }
        Ok(())
    }

    /// Applies what the server said. A close signal gives its grace.
    fn take_in(&mut self, event: Event) -> Result<Option<Duration>, Error> {
        let acknowledged_before = self.backlog.progress.acknowledged;
        match event {
            Event::DurableBefore(offset) => self.backlog.acknowledge_before(offset)?,
            Event::DurableRecords(count) => self.backlog.acknowledge_records(count)?,
            Event::Closing(grace) => return Ok(Some(grace)),
            Event::Opened { .. } => return Err(Error::protocol("it opened a stream twice")),
        }
        if self.backlog.progress.acknowledged > acknowledged_before {
            self.retries = self.client.options.retry_policy.start();
            self.publish();
        }
        Ok(None)
    }

    fn publish(&self) {
        self.reporter.send_modify(|report| report.progress = self.backlog.progress);
    }
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
