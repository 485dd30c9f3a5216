//! `bricksink run`: pipelines from a config file, until a signal stops them.

use std::time::Duration;

use bricksink_service::parse_duration;
use bricksink_service::run::{Service, ServiceOptions};
use bricksink_sink::Totals;

use crate::exit::Exit;
use crate::supervise::Signals;
use crate::terminal::{LogFormat, PIPELINE_LOGS};

#[derive(Debug, clap::Args)]
pub(crate) struct RunCommand {
    /// How long to go on delivering after SIGINT or SIGTERM
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    shutdown_timeout: Duration,
    #[command(flatten)]
    options: ServiceOptions,
    /// How messages are written to stderr
    #[arg(
        long,
        value_name = "FORMAT",
        value_enum,
        default_value_t,
        ignore_case = true,
        help_heading = "Output"
    )]
    pub(crate) log_format: LogFormat,
}

impl RunCommand {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let mut signals = Signals::new()?;
        let service = Service::new(&self.options, PIPELINE_LOGS.clone())?;
        let impatience = async {
            signals.next().await;
            tracing::info!(
                "stopping: delivering what was taken in; a second signal leaves at once"
            );
            service.stop();
            let _ = tokio::time::timeout(self.shutdown_timeout, signals.next()).await;
        };
        tokio::select! {
            outcome = service.run() => outcome?,
            () = impatience => tracing::warn!("stopped before everything was delivered"),
        }
        let mut exit = Exit::Success;
        for (name, Totals { delivered, rejected, pending, .. }, spooled) in service.totals() {
            tracing::info!(
                "the pipeline {name} ends with {delivered} delivered, {rejected} rejected, {pending} pending"
            );
            if spooled > 0 {
                exit = Exit::StillSpooled;
            } else if pending > 0 && exit == Exit::Success {
                exit = Exit::Failed;
            }
        }
        Ok(exit)
    }
}
