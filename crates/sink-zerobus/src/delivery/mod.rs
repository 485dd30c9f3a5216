//! Getting encoded batches acknowledged: spreading them over streams, finding refused records, and
//! keeping the account that a later run goes on from.

mod lane;
mod ledger;
mod part;
mod recovery;
mod refusals;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use bricksink_sink::{BatchId, Delivery, Error, Outcome, Result};
use bricksink_zerobus::{Arena, Zerobus};
use futures::future::try_join_all;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::lane::Lane;
pub(crate) use self::ledger::Ledger;
pub(crate) use self::part::Part;
pub(crate) use self::recovery::encode_again;
use crate::failure;
use crate::target::Target;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) exactly_once: bool,
    pub(crate) reject_refused: bool,
}

/// What the lanes and the sink have in common.
pub(crate) struct Shared {
    pub(crate) target: Target,
    pub(crate) ledger: Ledger,
    pub(crate) policy: Policy,
    pub(crate) arena: Arena,
    client: Zerobus,
    failure: OnceLock<Error>,
    was_interrupted: AtomicBool,
}

impl Shared {
    /// Gives the error of the first lane that failed.
    pub(crate) fn check_running(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether a stream has lost its connection since the last call.
    pub(crate) fn take_interruption(&self) -> bool {
        self.was_interrupted.swap(false, Ordering::Relaxed)
    }

    fn failure_of(&self, error: bricksink_zerobus::Error) -> Error {
        failure::of_stream(&self.target.name, error)
    }
}

/// One batch for a lane.
struct Job {
    batch: BatchId,
    parts: Vec<Part>,
    reply: oneshot::Sender<Result<Outcome>>,
}

/// One task for each stream. They take batches in turn, and end when this is dropped.
pub(crate) struct Lanes {
    pub(crate) shared: Arc<Shared>,
    /// `None` asks a lane to close.
    inboxes: Vec<mpsc::Sender<Option<Job>>>,
    turn: AtomicUsize,
    tasks: Mutex<JoinSet<Option<()>>>,
    halt: CancellationToken,
}

impl Lanes {
    pub(crate) async fn open(
        client: Zerobus,
        target: Target,
        ledger: Ledger,
        policy: Policy,
        count: usize,
    ) -> Result<Self> {
        let (arena, failure, was_interrupted) = Default::default();
        let shared =
            Arc::new(Shared { target, ledger, policy, arena, client, failure, was_interrupted });
        let (mut inboxes, mut tasks, halt) = (Vec::new(), JoinSet::new(), CancellationToken::new());
        for lane in try_join_all((0..count).map(|_| Lane::open(Arc::clone(&shared)))).await? {
            let (inbox, jobs) = mpsc::channel(1);
            tasks.spawn(halt.clone().run_until_cancelled_owned(lane.run(jobs)));
            inboxes.push(inbox);
        }
        Ok(Self { shared, inboxes, turn: AtomicUsize::new(0), tasks: Mutex::new(tasks), halt })
    }

    /// Waits until the next lane has room, which is what holds the engine to the window.
    pub(crate) async fn deliver(&self, batch: BatchId, parts: Vec<Part>) -> Result<Delivery> {
        let (reply, outcome) = oneshot::channel();
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let [inbox, next] = [turn, turn + 1].map(|turn| &self.inboxes[turn % self.inboxes.len()]);
        // A lane that is gone drops the reply, and the delivery then says why.
        let _ = inbox.send(Some(Job { batch, parts, reply })).await;
        // The engine's workers can keep the sink alive for a while after a failure. No lane may go
        // on sending then, behind the back of the next connection.
        let halt = self.halt.clone().drop_guard();
        // Otherwise the engine would collect one more batch, only to hold it outside the window.
        drop(next.reserve().await);
        let shared = Arc::clone(&self.shared);
        Ok(Box::pin(async move {
            let gone = |_| shared.check_running().and(Err(failure::closed()));
            let outcome = outcome.await.unwrap_or_else(gone)?;
            halt.disarm();
            Ok(outcome)
        }))
    }

    pub(crate) async fn close(&self) -> Result<()> {
        for inbox in &self.inboxes {
            let _ = inbox.send(None).await;
        }
        std::mem::take(&mut *self.tasks.lock().await).join_all().await;
        self.shared.ledger.save_if_in_use().await
    }
}
