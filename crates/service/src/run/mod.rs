//! Running the pipelines of a config file until stopped.
//!
//! ```text
//! plan         the file's sources, sinks and pipelines, checked
//! supervisor   runs one pipeline, and starts it again after a failure
//! status       what one pipeline has done, for `metrics` and `web`
//! ```

mod check;
mod logs;
mod metrics;
mod plan;
mod status;
mod supervisor;
mod test_record;
mod web;

use std::path::PathBuf;
use std::sync::Arc;

use bricksink_sink::{Error, ErrorKind, Result, Totals};
use clap::Args;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::check::check_pipelines;
pub use self::logs::{Logs, PIPELINE_SPAN};
use self::metrics::Metrics;
use self::plan::Plan;
pub use self::plan::Selection;
use self::status::Status;
pub use self::web::MonitorOptions;
use crate::Config;

/// The settings of a [`Service`].
#[derive(Debug, Clone, Args)]
#[expect(missing_docs, reason = "the groups document themselves")]
pub struct ServiceOptions {
    /// The config file that has the sources, the sinks and the pipelines
    #[arg(id = crate::config::PIPELINES_FILE, value_name = "FILE")]
    pub file: PathBuf,
    /// The folder for journals, spools and dead letters [default: ~/.local/state/bricksink]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub monitor: MonitorOptions,
}

/// The chosen pipelines of a config file.
pub struct Service {
    pipelines: Vec<Arc<Supervised>>,
    monitor: MonitorOptions,
    metrics: Metrics,
    logs: Logs,
    stop: CancellationToken,
}

/// A pipeline, and how it is doing.
struct Supervised {
    plan: plan::Pipeline,
    status: Arc<Status>,
}

impl Service {
    /// Reads and checks the whole file. The status page shows what is recorded in `logs`.
    pub fn new(options: &ServiceOptions, logs: Logs) -> Result<Self> {
        let plan = Plan::read(&Config::read(&options.file)?, options.state_dir.as_deref())?;
        let (chosen, left_out) = plan.choose(&options.selection)?;
        for (name, why) in left_out {
            tracing::info!("the pipeline {name} is off: {why}");
        }
        if chosen.is_empty() {
            let message = format!("{} has no pipeline to run", options.file.display());
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let metrics = Metrics::new()?;
        let supervised = |plan: plan::Pipeline| {
            let status = Arc::new(Status::new(metrics.of_pipeline(&plan.name)));
            Arc::new(Supervised { plan, status })
        };
        let pipelines = chosen.into_iter().map(supervised).collect();
        Ok(Self {
            pipelines,
            monitor: options.monitor.clone(),
            metrics,
            logs,
            stop: CancellationToken::new(),
        })
    }

    /// Runs until [`stop`](Self::stop) is called and each pipeline has delivered what it took in.
    /// A pipeline that fails is started again. Dropping the future is as safe as a crash.
    ///
    /// # Errors
    ///
    /// If the monitoring address cannot be used.
    pub async fn run(&self) -> Result<()> {
        let monitoring = web::listen(self).await?;
        let mut pipelines = JoinSet::new();
        for pipeline in &self.pipelines {
            pipelines.spawn(supervisor::supervise(Arc::clone(pipeline), self.stop.clone()));
        }
        tokio::select! {
            _ = pipelines.join_all() => Ok(()),
            never = monitoring => match never {},
        }
    }

    /// Asks each pipeline to take in no more, deliver what it has, and end.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Each pipeline's name and totals, and how many of its pending records are in its spool.
    pub fn totals(&self) -> impl Iterator<Item = (&str, Totals, u64)> {
        self.pipelines.iter().map(|pipeline| {
            let account = pipeline.status.account();
            (&*pipeline.plan.name, account.totals, account.spooled)
        })
    }
}
