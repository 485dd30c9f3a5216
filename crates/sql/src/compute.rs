use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use crate::{Chunk, Error, ErrorKind, ResultSet, Row, Statement, StatementId};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(4);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A statement on a running warehouse is pending for a moment too, which is not worth a message.
const NOTABLE_PENDING_TIME: Duration = Duration::from_secs(1);
/// Far longer than any start-up, so that compute which never comes up does not hang us.
pub(crate) const MAX_PENDING_TIME: Duration = Duration::from_secs(60 * 60);

/// Where a statement stands.
#[derive(Debug)]
pub enum Status {
    /// It waits for the compute to start or to have room.
    Pending,
    /// It runs.
    Running,
    /// It has committed.
    Succeeded(ResultSet),
    /// It failed or was cancelled.
    Failed(Error),
}

/// Something that runs SQL. Its `Display` names it for messages.
///
/// Dropping a future does not cancel the statement.
#[async_trait]
pub trait Compute: fmt::Debug + fmt::Display + Send + Sync {
    /// Starts a statement without waiting for it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InDoubt`] if it may have arrived. After any other error it has not.
    async fn submit(&self, statement: &Statement) -> Result<StatementId, Error>;

    /// Asks where a statement stands. An error means that the answer is not known.
    async fn status(&self, id: &StatementId) -> Result<Status, Error>;

    /// Asks for a statement to be cancelled. It may commit all the same, so follow it to its end.
    async fn cancel(&self, id: &StatementId) -> Result<(), Error>;

    /// Fetches the rows that [`Chunk::next`] points to.
    async fn chunk(&self, id: &StatementId, index: u32) -> Result<Chunk, Error>;

    /// Whether this is an all-purpose cluster, whose Spark configuration its owner can change.
    fn is_cluster(&self) -> bool {
        false
    }

    /// The unfinished statements that have this tag. The record of them can lag or be closed to
    /// the caller, so finding none proves nothing.
    async fn find_running(&self, _key: &str, _value: &str) -> Result<Vec<StatementId>, Error> {
        Ok(Vec::new())
    }

    /// Follows a statement to its end. Once it has run for `limit`, not counting the time for
    /// which it was pending, it is cancelled and followed further.
    ///
    /// # Errors
    ///
    /// The statement's own error, [`ErrorKind::TimedOut`], or a failure to follow it, which
    /// [`Error::may_still_run`] tells apart.
    async fn wait(&self, id: &StatementId, limit: Duration) -> Result<ResultSet, Error> {
        let started = Instant::now();
        let mut pending_time = Duration::ZERO;
        let mut overrun = None;
        loop {
            match (self.status(id).await?, &overrun) {
                (Status::Succeeded(result), _) => return Ok(result),
                (Status::Failed(error), Some(overrun)) if error.kind() == ErrorKind::Cancelled => {
                    let message = format!("statement {id} was cancelled: {overrun}");
                    return Err(Error::new(ErrorKind::TimedOut, message));
                }
                (Status::Failed(error), _) => return Err(error),
                (Status::Pending, _) => {
                    let before = std::mem::replace(&mut pending_time, started.elapsed());
                    if before < NOTABLE_PENDING_TIME && pending_time >= NOTABLE_PENDING_TIME {
                        tracing::info!("waiting for {self}, which is starting up or busy");
                    }
                }
                (Status::Running, _) => {}
            }
            let elapsed = started.elapsed();
            if overrun.is_none() {
                if elapsed - pending_time > limit {
                    overrun = Some(format!("it ran for more than {limit:?}"));
                } else if pending_time > MAX_PENDING_TIME {
                    overrun = Some(format!("{self} did not take it up within an hour"));
                }
                if overrun.is_some() {
                    self.cancel(id).await?;
                }
            }
            tokio::time::sleep(poll_interval(elapsed)).await;
        }
    }

    /// Submits a statement and waits for it.
    async fn execute(&self, statement: &Statement, limit: Duration) -> Result<ResultSet, Error> {
        self.wait(&self.submit(statement).await?, limit).await
    }

    /// Executes a statement and gathers the rows of all its chunks.
    ///
    /// # Errors
    ///
    /// Also [`ErrorKind::IncompleteResult`]: a part is never returned as if it were the whole.
    async fn query(&self, statement: &Statement, limit: Duration) -> Result<Vec<Row>, Error> {
        let result = self.execute(statement, limit).await?;
        result.require_whole()?;
        let ResultSet { id, first, total_rows, .. } = result;
        let incomplete = |why: &str| Error::incomplete(&id, why);
        let Chunk { mut rows, mut next } = first.unwrap_or_default();
        while let Some(index) = next {
            let chunk = self.chunk(&id, index).await?;
            if chunk.next.is_some_and(|following| following <= index) {
                return Err(incomplete("has chunks that go in a circle"));
            }
            rows.extend(chunk.rows);
            next = chunk.next;
        }
        match total_rows {
            Some(total) if total != rows.len() as u64 => {
                Err(incomplete(&format!("has {} rows of {total}", rows.len())))
            }
            _ => Ok(rows),
        }
    }
}

/// Noticing the end of something thus takes at most a tenth longer than the thing itself.
pub(crate) fn poll_interval(elapsed: Duration) -> Duration {
    (elapsed / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
}
