//! Watching and stopping a run from outside.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use bricksink_sink::{Error, Monitor, PipelineFolder};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A handle on one run. Clones share it.
///
/// A run can also be dropped at any point, which is as safe as a crash.
#[derive(Clone, Default)]
pub struct Control {
    monitor: Monitor,
    stop: CancellationToken,
    supervisor: Option<Arc<dyn Supervisor>>,
}

/// Starts a run of an endless input again whenever it fails.
pub(crate) trait Supervisor: Send + Sync {
    /// The input takes records. `lag` counts those that wait at its origin.
    fn opened(&self, folder: &PipelineFolder, lag: Option<Arc<AtomicU64>>);

    /// Says when the next run will start. Only a run's first failure counts.
    fn failed(&self, error: &Error) -> Instant;
}

impl Control {
    pub(crate) fn new(monitor: Monitor, stop: CancellationToken) -> Self {
        Self { monitor, stop, supervisor: None }
    }

    pub(crate) fn with_supervisor(self, supervisor: Arc<dyn Supervisor>) -> Self {
        Self { supervisor: Some(supervisor), ..self }
    }

    /// The run's totals and progress.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Asks the run to read no more, deliver what it has, and end.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub(crate) fn stop_token(&self) -> &CancellationToken {
        &self.stop
    }

    pub(crate) fn supervisor(&self) -> Option<&dyn Supervisor> {
        self.supervisor.as_deref()
    }

    /// A handle on a part of the run, which stops with the run and can be stopped without it.
    pub(crate) fn part(&self) -> Self {
        Self { stop: self.stop.child_token(), ..self.clone() }
    }
}
