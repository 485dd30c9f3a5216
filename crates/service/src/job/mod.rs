//! What every route does with a command's inputs: lock the state, spool stdin, run the pipeline.

mod endless;

use std::time::Duration;

use bricksink_sink::{
    Context, Destination, Error, ErrorKind, Lane, PipelineFolder, Result, State, blocking,
};
use bricksink_source::{Chain, Intake, Memory, Reading, Source};
use bricksink_spool::Limits;
use tokio::sync::watch;

pub(crate) use self::endless::Flowing;
use crate::inputs::Inputs;
use crate::{Control, DeliveryOptions, RunOptions};

const LOCK_POLL: Duration = Duration::from_millis(50);

/// One run of a command's inputs, holding its pipeline's lock.
pub(crate) struct Job<'a> {
    pub(crate) inputs: Inputs,
    pub(crate) state: State,
    pub(crate) intake: Intake,
    pub(crate) control: &'a Control,
    pub(crate) delivery: &'a DeliveryOptions,
    limits: &'a RunOptions,
    /// Gets the outcome of spooling stdin, once that has been started.
    pub(crate) pump: Option<watch::Receiver<Option<Result<()>>>>,
    /// The endless input, if it had to be started before the run.
    pub(crate) flowing: Option<Flowing>,
    folder: PipelineFolder,
}

impl<'a> Job<'a> {
    /// Waits for any other run of the pipeline to end.
    pub(crate) async fn open(
        folder: &PipelineFolder,
        inputs: Inputs,
        (delivery, limits): (&'a DeliveryOptions, &'a RunOptions),
        control: &'a Control,
    ) -> Result<Self> {
        let state = lock(folder, Lane::Load, delivery.spool_limits(), control).await?;
        let spool = state
            .spool()
            .cloned()
            .ok_or_else(|| Error::new(ErrorKind::Storage, "there is no spool"))?;
        let intake = Intake::new(spool, delivery.when_full.unwrap_or_default());
        control.monitor().watch(&state);
        control.monitor().watch_intake(intake.clone());
        Ok(Self {
            inputs,
            state,
            intake,
            control,
            delivery,
            limits,
            pump: None,
            flowing: None,
            folder: folder.clone(),
        })
    }

    /// Passes on what a look at the destination found. An outage is no reason to leave stdin unread
    /// or to give up under store-and-forward, so it then gives `None`.
    pub(crate) fn despite_outage<T>(&self, found: Result<T>) -> Result<Option<T>> {
        let endless = self.inputs.endless.as_ref();
        let goes_on = self.inputs.has_stdin || self.delivery.store_and_forward || endless.is_some();
        let spools_anyway = endless.is_some_and(|input| input.is_spooled());
        match found {
            // The run meets the failure again, and by then its listener is up.
            Err(_) if spools_anyway => Ok(None),
            Err(error) if goes_on && error.kind() == ErrorKind::Transient => Ok(None),
            found => found.map(Some),
        }
    }

    /// Starts taking stdin into the spool, if it is an input and that is not under way.
    pub(crate) fn start_spooling(&mut self, reading: &Reading) {
        if self.pump.is_some() || !self.inputs.has_stdin {
            return;
        }
        let (intake, reading, (outcome, pump)) =
            (self.intake.clone(), reading.clone(), watch::channel(None));
        let (name, stdin) = self.inputs.stdin();
        // Not the runtime's thread, which would be waited for: a read of stdin cannot be cancelled.
        std::thread::spawn(move || {
            let pumped = match intake.pump(&name, stdin, &reading) {
                Err(error) if error.kind() == bricksink_source::ErrorKind::Closed => Ok(()),
                pumped => pumped.or_fail(ErrorKind::Input, "could not take the input"),
            };
            outcome.send_replace(Some(pumped));
            intake.close();
        });
        self.pump = Some(pump);
    }

    fn forced(&self, memory: Memory) -> Memory {
        if self.delivery.force && memory == Memory::Remember { Memory::Force } else { memory }
    }

    /// Delivers what earlier runs left, and the inputs. `memory` is what an unforced run does about
    /// files that it has seen.
    pub(crate) async fn run<D: Destination>(
        mut self,
        destination: D,
        reading: &Reading,
        memory: Memory,
    ) -> Result<()> {
        if let Some(input) = self.inputs.endless.clone() {
            if destination.is_all_or_nothing() {
                let message = "--mode replace needs all of the input, and this one never ends";
                return Err(Error::new(ErrorKind::Settings, message));
            }
            return self.run_endless(input, destination, reading, memory).await;
        }
        let memory = self.forced(memory);
        let is_spooled = self.inputs.has_stdin && !destination.is_all_or_nothing();
        let source = if is_spooled {
            self.start_spooling(reading);
            self.inputs.chain(reading, memory, Some(Box::new(self.intake.source())))
        } else {
            self.intake.close();
            let own = self.inputs.chain(reading, memory, self.inputs.unspooled_stdin(reading)?);
            let backlog = (self.intake.backlog_records() > 0)
                .then(|| Box::new(self.intake.source()) as Box<dyn Source>);
            Chain::new(backlog.into_iter().chain([Box::new(own) as _]).collect())
        };

        let mut pipeline = self.limits.pipeline(destination, self.state, self.control);
        if let Some(interval) = self.delivery.retry_interval() {
            pipeline = pipeline.with_store_and_forward(interval);
        }
        // Accepted records are owed a delivery, so a run of stdin alone stops only its intake.
        if !is_spooled || self.inputs.has_files() {
            pipeline = pipeline.with_stop(self.control.stop_token().clone());
        }
        let close_on_stop = async {
            self.control.stop_token().cancelled().await;
            self.intake.close();
            std::future::pending().await
        };
        tokio::select! {
            result = pipeline.run(source) => result?,
            never = close_on_stop => never,
        };
        self.pump.and_then(|pump| pump.borrow().clone()).unwrap_or(Ok(()))
    }
}

/// Opens one of a pipeline's lanes, waiting while another process holds it.
pub(crate) async fn lock(
    folder: &PipelineFolder,
    lane: Lane,
    limits: Limits,
    control: &Control,
) -> Result<State> {
    let mut has_told = false;
    loop {
        let pipeline = folder.clone();
        if let Some(state) = blocking(move || State::try_open(&pipeline, lane, limits)).await? {
            return Ok(state);
        }
        if !std::mem::replace(&mut has_told, true) {
            let destination = &folder.key().destination;
            tracing::info!(
                "waiting for another run into {destination}; with its own --pipeline name, each runs at once"
            );
        }
        let waited = control.stop_token().run_until_cancelled(tokio::time::sleep(LOCK_POLL)).await;
        waited.ok_or_else(|| {
            Error::new(ErrorKind::Stopped, "stopped while waiting for another run")
        })?;
    }
}
