//! A run that goes on until it is stopped.

use std::sync::Arc;
use std::time::Duration;

use bricksink_sink::{Destination, Error, ErrorKind, RejectLimit, Result};
use bricksink_source::{Chain, Memory, Reading, Source};
use tokio::task::JoinSet;
use tokio_util::sync::DropGuard;
use tracing::Instrument;

use super::Job;
use crate::sources::{Endless, Opened, Surroundings};
use crate::{Control, DeliveryOptions};

/// How long a failed pipeline's listener may go on answering the requests that it has begun.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// An endless input at work. Dropping it stops the input.
pub(crate) struct Flowing {
    pub(crate) source: Box<dyn Source>,
    listening: Listening,
}

struct Listening {
    /// Empty if the input has no listener, or once that has ended.
    listener: JoinSet<Result<()>>,
    control: Control,
    _stop: DropGuard,
}

impl Listening {
    /// Never ends if there is no listener.
    async fn ended(&mut self) -> Result<()> {
        match self.listener.join_next().await {
            Some(Ok(outcome)) => outcome,
            Some(Err(panic)) => {
                Err(Error::new(ErrorKind::Input, "the listener crashed").with_cause(panic))
            }
            None => std::future::pending().await,
        }
    }
}

impl Job<'_> {
    /// Starts the input, or takes it from `self.flowing`.
    pub(crate) async fn flow(
        &mut self,
        input: &Arc<dyn Endless>,
        reading: &Reading,
        memory: Memory,
    ) -> Result<Flowing> {
        if let Some(flowing) = self.flowing.take() {
            return Ok(flowing);
        }
        let (control, folder) = (self.control.part(), &self.folder);
        let stop = control.stop_token().clone().drop_guard();
        let around = Surroundings {
            reading,
            memory: self.forced(memory),
            folder,
            intake: &self.intake,
            control: &control,
        };
        let Opened { source, listener, lag } = input.open(around).await?;
        self.control.supervisor().inspect(|supervisor| supervisor.opened(folder, lag));
        let listener = JoinSet::from_iter(listener.map(Instrument::in_current_span));
        Ok(Flowing { source, listening: Listening { listener, control, _stop: stop } })
    }

    /// Outages are always waited out, and a stop is the proper end.
    pub(super) async fn run_endless<D: Destination>(
        mut self,
        input: Arc<dyn Endless>,
        destination: D,
        reading: &Reading,
        memory: Memory,
    ) -> Result<()> {
        let Flowing { mut source, mut listening } = self.flow(&input, reading, memory).await?;
        let Self { intake, state, control, .. } = self;
        let waiting = DeliveryOptions { store_and_forward: true, ..self.delivery.clone() };
        // A restart would meet the same bad records again, and never get past them.
        let rejects = self.limits.max_rejects.unwrap_or(RejectLimit::NONE);
        let mut pipeline =
            self.limits.pipeline(destination, state, control).with_reject_limit(rejects);
        if let Some(interval) = waiting.retry_interval() {
            pipeline = pipeline.with_store_and_forward(interval);
        }
        // Accepted records are owed a delivery, so a run of spooled input stops only its intake.
        if !input.is_spooled() {
            pipeline = pipeline.with_stop(control.stop_token().clone());
            intake.close();
            if intake.backlog_records() > 0 {
                source = Box::new(Chain::new(vec![Box::new(intake.source()), source]));
            }
        }

        let listener_failed = async {
            if let Err(error) = listening.ended().await {
                return error;
            }
            intake.close();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = pipeline.run(source) => outcome.map(drop),
            error = listener_failed => Err(error),
        };
        if let Err(error) = &outcome
            && !listening.listener.is_empty()
        {
            // The spool can go on taking records while the pipeline waits for its restart.
            if let Some(supervisor) =
                control.supervisor().filter(|_| error.kind() != ErrorKind::Storage)
            {
                let restart = tokio::time::sleep_until(supervisor.failed(error));
                control.stop_token().run_until_cancelled(restart).await;
            }
            listening.control.stop();
            let _ = tokio::time::timeout(LAST_ANSWERS, listening.ended()).await;
        }
        intake.close();
        outcome
            .or_else(|error| if error.kind() == ErrorKind::Stopped { Ok(()) } else { Err(error) })
    }
}
