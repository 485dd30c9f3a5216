//! How a run batches, waits and gives up, on any route.

use std::time::Duration;

use bricksink_sink::{Destination, Pipeline, RejectLimit, State};
use bricksink_source::WhenFull;
use bricksink_spool::Limits;
use clap::Args;

use super::parse;
use crate::Control;

/// The limits of any run.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Limits")]
pub struct RunOptions {
    /// Stop at more than N rejects, or P% of the records [default: stop if the first 1,000 are all rejected]
    #[arg(long, value_name = "N|P%")]
    pub max_rejects: Option<RejectLimit>,
    /// The bytes of input and columns on their way, which also limits the workers [default: 96MiB;
    /// 48MiB for put]
    #[arg(long, value_name = "SIZE", value_parser = parse::size)]
    pub memory: Option<u64>,
}

/// What a run does about outages and about input that it has seen before.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Delivery")]
pub struct DeliveryOptions {
    /// Load files again that were loaded before
    #[arg(long)]
    pub force: bool,
    /// Wait out outages, and meanwhile go on taking stdin into the spool
    #[arg(long)]
    pub store_and_forward: bool,
    /// How often to try again during an outage [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    pub retry_interval: Option<Duration>,
    /// The most that the spool may hold [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse::size)]
    pub spool_cap: Option<u64>,
    /// What to do when the spool or the disk is full: block or drop [default: block]
    #[arg(long, value_name = "ACTION", value_parser = when_full)]
    pub when_full: Option<WhenFull>,
}

/// When a batch is cut.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Batches")]
pub struct BatchOptions {
    /// How many waiting records start a load, which then takes all that wait [default: 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    pub batch_size: Option<u64>,
    /// How long fewer records may wait [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    pub flush_interval: Option<Duration>,
    /// Load records as soon as they come, for test runs
    #[arg(long, conflicts_with_all = ["batch_size", "flush_interval"])]
    pub flush_immediately: bool,
    /// The most input in one batch [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse::size)]
    pub batch_bytes: Option<u64>,
}

impl RunOptions {
    pub(crate) fn pipeline<D: Destination>(
        &self,
        destination: D,
        state: State,
        control: &Control,
    ) -> Pipeline<D> {
        let pipeline = Pipeline::new(destination, state)
            .with_monitor(control.monitor().clone())
            .with_reject_limit(self.max_rejects.unwrap_or_default());
        match self.memory {
            Some(bytes) => pipeline.with_memory(bytes.try_into().unwrap_or(usize::MAX)),
            None => pipeline,
        }
    }
}

impl DeliveryOptions {
    pub(crate) fn spool_limits(&self) -> Limits {
        Limits::default().with_max_bytes(self.spool_cap())
    }

    pub(crate) fn spool_cap(&self) -> u64 {
        self.spool_cap.unwrap_or(1 << 30)
    }

    /// How often to try again, if outages are waited out.
    pub(crate) fn retry_interval(&self) -> Option<Duration> {
        self.store_and_forward.then(|| self.retry_interval.unwrap_or(Duration::from_secs(5)))
    }
}

impl BatchOptions {
    pub(crate) fn batch_size(&self) -> Option<u64> {
        if self.flush_immediately { Some(1) } else { self.batch_size }
    }

    pub(crate) fn flush_interval(&self) -> Option<Duration> {
        if self.flush_immediately { Some(Duration::ZERO) } else { self.flush_interval }
    }
}

fn when_full(text: &str) -> Result<WhenFull, String> {
    match text.to_ascii_lowercase().as_str() {
        "block" => Ok(WhenFull::Block),
        "drop" => Ok(WhenFull::Drop),
        _ => Err("expected block or drop".to_owned()),
    }
}
