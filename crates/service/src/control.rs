//! Watching and stopping a run from outside.

use bricksink_sink::Monitor;
use tokio_util::sync::CancellationToken;

/// A handle on one run. Clones share it.
///
/// A run can also be dropped at any point, which is as safe as a crash.
#[derive(Clone, Default)]
pub struct Control {
    monitor: Monitor,
    stop: CancellationToken,
}

impl Control {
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
}
