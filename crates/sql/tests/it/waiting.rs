//! Time limits, on a paused clock.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use bricksink_sql::{Chunk, Compute, Error, ErrorKind, ResultSet, Statement, StatementId, Status};
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

/// A statement that is pending, runs and succeeds. A cancel takes a minute to bite.
#[derive(Debug)]
struct Timeline {
    submitted: Instant,
    pending: Duration,
    running: Duration,
    cancelled: OnceLock<Instant>,
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("timeline")
    }
}

#[async_trait]
impl Compute for Timeline {
    async fn submit(&self, _: &Statement) -> Result<StatementId, Error> {
        Ok(StatementId::new("1"))
    }

    async fn status(&self, id: &StatementId) -> Result<Status, Error> {
        let age = self.submitted.elapsed();
        Ok(if self.cancelled.get().is_some_and(|at| at.elapsed() >= MINUTE) {
            Status::Failed(Error::new(ErrorKind::Cancelled, "cancelled"))
        } else if age < self.pending {
            Status::Pending
        } else if age < self.pending + self.running {
            Status::Running
        } else {
            let (id, columns) = (id.clone(), Vec::new());
            Status::Succeeded(ResultSet {
                id,
                columns,
                first: None,
                total_rows: None,
                is_truncated: false,
            })
        })
    }

    async fn cancel(&self, _: &StatementId) -> Result<(), Error> {
        self.cancelled.get_or_init(Instant::now);
        Ok(())
    }

    async fn chunk(&self, _: &StatementId, _: u32) -> Result<Chunk, Error> {
        unreachable!("there are no rows")
    }
}

/// Gives the failure, whether a cancel was sent, and the time taken, under a limit of 5 minutes.
async fn run(pending: Duration, running: Duration) -> (Option<ErrorKind>, bool, Duration) {
    let timeline =
        Timeline { submitted: Instant::now(), pending, running, cancelled: OnceLock::new() };
    let compute: &dyn Compute = &timeline;
    let failure = compute.execute(&Statement::new("x"), 5 * MINUTE).await.err();
    (failure.map(|it| it.kind()), timeline.cancelled.get().is_some(), timeline.submitted.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_quick_statement_is_noticed_quickly() {
    let (failure, _, taken) = run(Duration::ZERO, Duration::from_millis(100)).await;
    assert!(failure.is_none() && taken <= Duration::from_millis(112), "{taken:?}");
}

#[tokio::test(start_paused = true)]
async fn pending_time_does_not_count_but_is_not_endless() {
    assert!(matches!(run(20 * MINUTE, 4 * MINUTE).await, (None, false, _)));
    assert!(matches!(run(600 * MINUTE, MINUTE).await, (Some(ErrorKind::TimedOut), true, _)));
}

#[tokio::test(start_paused = true)]
async fn an_overrun_is_cancelled_and_followed_to_its_end() {
    let (failure, cancelled, taken) = run(Duration::ZERO, 60 * MINUTE).await;
    assert_eq!((failure, cancelled, taken.as_secs() / 60), (Some(ErrorKind::TimedOut), true, 6));
    let commits_despite_the_cancel = run(Duration::ZERO, 5 * MINUTE + MINUTE / 2).await;
    assert!(matches!(commits_despite_the_cancel, (None, true, _)));
}
