//! The Prometheus metrics.

use std::sync::Arc;

use bricksink_disk::OsDisk;
use bricksink_sink::{Context, ErrorKind, Result};
use jiff::Timestamp;
use metrics::{
    Counter, Histogram, counter, describe_counter, describe_histogram, with_local_recorder,
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use serde::Serialize;

use super::status::Status;

const DELIVERY_BUCKETS: [f64; 12] =
    [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 600.0];
const REJECTS: &str = "bricksink_rejects_total";

/// One service's metrics. They are not the process's global ones, which belong to the program.
#[derive(Clone)]
pub(super) struct Metrics(Arc<PrometheusRecorder>);

/// The metrics that change with an event. The others are read off the [`Status`] when asked for.
pub(super) struct PipelineMetrics {
    all: Metrics,
    pipeline: String,
    pub(super) restarts: Counter,
    pub(super) retries: Counter,
    pub(super) delivery_seconds: Histogram,
}

/// The size of a spool's backlog, and the age of its oldest record.
#[derive(Default, Serialize)]
pub(super) struct SpoolSize {
    spool_bytes: u64,
    spool_seconds: f64,
}

impl Metrics {
    pub(super) fn new() -> Result<Self> {
        let builder = PrometheusBuilder::new().set_buckets(&DELIVERY_BUCKETS);
        Ok(Self(Arc::new(
            builder.or_fail(ErrorKind::Settings, "could not set up the metrics")?.build_recorder(),
        )))
    }

    pub(super) fn of_pipeline(&self, pipeline: &str) -> PipelineMetrics {
        const DELIVERY: &str = "bricksink_delivery_seconds";
        let delivery_seconds = with_local_recorder(&*self.0, || {
            describe_counter!(REJECTS, "Dead letters, by their code");
            describe_histogram!(DELIVERY, "The time from sealing a batch to its checkpoint");
            metrics::histogram!(DELIVERY, "pipeline" => pipeline.to_owned())
        });
        PipelineMetrics {
            all: self.clone(),
            pipeline: pipeline.to_owned(),
            restarts: self.counter(pipeline, "restarts", "Restarts after a failure"),
            retries: self.counter(pipeline, "retries", "Tries that an outage defeated"),
            delivery_seconds,
        }
    }

    /// Folds the recorded times into their buckets, without which they would pile up.
    pub(super) fn tidy(&self) {
        self.0.handle().run_upkeep();
    }

    /// The text for a scrape. This blocks.
    pub(super) fn render<'a>(&self, pipelines: impl Iterator<Item = &'a Status>) -> String {
        pipelines.for_each(|status| self.update(status));
        self.0.handle().render()
    }

    fn update(&self, status: &Status) {
        let (pipeline, account) = (&status.metrics.pipeline, status.account());
        let (totals, spool) = (account.totals, SpoolSize::of(status));
        for (name, help, value) in [
            ("records_read", "Records taken in", totals.read),
            ("records_delivered", "Records that are durable at the destination", totals.delivered),
            ("records_rejected", "Records that are in the dead-letter queue", totals.rejected),
            (
                "records_superseded",
                "Records that a later one of the same key made needless",
                totals.superseded,
            ),
            ("records_dropped", "Records discarded for want of room", totals.dropped),
            ("records_resent", "Records that were sent more than once", account.resent),
            (
                "bytes_read",
                "Bytes of input read, also when read again after an outage",
                account.bytes_in,
            ),
            ("bytes_delivered", "Bytes of input in the batches delivered", account.bytes_out),
        ] {
            self.counter(pipeline, name, help).absolute(value);
        }
        let gauges = [
            (
                "healthy",
                "0 while the pipeline has failed or waits out an outage",
                status.state().is_healthy().into(),
            ),
            ("records_pending", "Records taken in and not yet delivered", totals.pending as f64),
            ("spool_records", "Pending records that are in the spool", account.spooled as f64),
            (
                "spool_bytes",
                "The size of the spool's files while records wait in them",
                spool.spool_bytes as f64,
            ),
            ("spool_age_seconds", "The age of the oldest record in the spool", spool.spool_seconds),
        ];
        let lag = account
            .lag
            .map(|lag| ("source_lag_records", "Records that wait at the source", lag as f64));
        for (name, help, value) in gauges.into_iter().chain(lag) {
            with_local_recorder(&*self.0, || {
                metrics::describe_gauge!(format!("bricksink_{name}"), help);
                metrics::gauge!(format!("bricksink_{name}"), "pipeline" => pipeline.clone())
                    .set(value);
            });
        }
    }

    fn counter(&self, pipeline: &str, name: &str, help: &'static str) -> Counter {
        with_local_recorder(&*self.0, || {
            describe_counter!(format!("bricksink_{name}_total"), help);
            counter!(format!("bricksink_{name}_total"), "pipeline" => pipeline.to_owned())
        })
    }
}

impl PipelineMetrics {
    pub(super) fn count_reject(&self, code: &str) {
        with_local_recorder(&*self.all.0, || {
            counter!(REJECTS, "pipeline" => self.pipeline.clone(), "code" => code.to_owned())
                .increment(1);
        });
    }
}

impl SpoolSize {
    /// This blocks. A spool that cannot be read is reported by its pipeline.
    pub(super) fn of(status: &Status) -> Self {
        let path = status.spool_path().filter(|_| status.account().spooled > 0);
        let spool = path
            .and_then(|path| bricksink_spool::status(Arc::new(OsDisk), &path).ok())
            .unwrap_or_default();
        let age = spool
            .oldest
            .map(|oldest| Timestamp::now().duration_since(oldest).as_secs_f64().max(0.0));
        Self { spool_bytes: spool.bytes, spool_seconds: age.unwrap_or(0.0) }
    }
}
