//! Keeps one pipeline running.

use std::sync::Arc;

use bricksink_sink::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::plan::Target;
use super::{PIPELINE_SPAN, Supervised};
use crate::Control;
use crate::control::Supervisor;
use crate::inputs::Inputs;

/// Ends only after `stop` is cancelled.
pub(super) async fn supervise(pipeline: Arc<Supervised>, stop: CancellationToken) {
    let Supervised { plan, status } = &*pipeline;
    let attempts = async {
        tracing::info!(
            "from {} to {}",
            plan.source.endless.describe(),
            plan.sink.target.describe()
        );
        while !stop.is_cancelled() {
            let control =
                Control::new(status.begin(), stop.clone()).with_supervisor(Arc::clone(status) as _);
            let outcome = match Inputs::endless(Arc::clone(&plan.source.endless)) {
                Ok(inputs) => deliver_apart(plan.sink.target.clone(), inputs, control).await,
                Err(error) => Err(error),
            };
            status.end();
            match outcome {
                Err(error) if stop.is_cancelled() && error.kind() != ErrorKind::Stopped => {
                    tracing::warn!("{}", error.with_causes());
                }
                _ if stop.is_cancelled() => {}
                outcome => {
                    let error = outcome
                        .err()
                        .unwrap_or_else(|| Error::new(ErrorKind::Input, "the input ended"));
                    stop.run_until_cancelled(tokio::time::sleep_until(status.failed(&error))).await;
                }
            }
        }
        status.stopped();
    };
    attempts.instrument(span_of(&plan.name)).await;
}

/// At the level of errors, so that no filter lets a message through and leaves out its pipeline.
pub(super) fn span_of(pipeline: &str) -> Span {
    tracing::error_span!(PIPELINE_SPAN, "{pipeline}")
}

/// Delivers on a thread of its own, so that neither a stall nor a panic reaches other pipelines.
/// Dropping the future ends the delivery.
pub(super) async fn deliver_apart(target: Target, inputs: Inputs, control: Control) -> Result<()> {
    let (dropped, runtime, span) = (CancellationToken::new(), Handle::current(), Span::current());
    let _guard = dropped.clone().drop_guard();
    let delivery = move || {
        runtime.block_on(
            dropped.run_until_cancelled(target.deliver(inputs, &control).instrument(span)),
        )
    };
    match tokio::task::spawn_blocking(delivery).await {
        Ok(Some(outcome)) => outcome,
        Ok(None) => Err(Error::new(ErrorKind::Stopped, "stopped")),
        Err(panic) => Err(Error::new(ErrorKind::Input, "the pipeline crashed").with_cause(panic)),
    }
}
