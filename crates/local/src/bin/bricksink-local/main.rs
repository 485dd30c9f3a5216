//! The `bricksink-local` command.

mod child;
mod print;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bricksink_local::{Faults, Visit, Workspace};
use clap::{Args, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

/// A strict local Databricks workspace on real Delta tables.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The workspace's folder, which is created if it is new
    #[arg(long, global = true, env = "BRICKSINK_LOCAL_DIR", default_value = ".bricksink-local")]
    dir: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command with its environment pointing at the workspace
    Run {
        #[command(flatten)]
        faults: FaultFlags,
        /// The command and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Print the workspace's environment, then serve until interrupted
    Serve {
        /// Print the environment as one line of JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        faults: FaultFlags,
    },
    /// Run one SQL statement as the administrator
    Sql {
        /// The statement
        statement: String,
        /// Print one JSON object a row
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
struct FaultFlags {
    /// A fault script: JSON, or a file that holds it
    #[arg(long, value_name = "SCRIPT")]
    faults: Option<String>,
    /// Inject random transient faults from this seed
    #[arg(long, value_name = "SEED")]
    fault_seed: Option<u64>,
    /// The share of calls that the seed's faults strike, from 0 to 1
    #[arg(long, value_name = "RATE", default_value_t = 0.1, requires = "fault_seed", value_parser = share)]
    fault_rate: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Cli::parse()).await.unwrap_or_else(|error| {
        drop(writeln!(io::stderr(), "error: {error:#}"));
        ExitCode::FAILURE
    })
}

async fn run(Cli { dir, command }: Cli) -> Result<ExitCode> {
    match command {
        Command::Run { faults, command } => {
            let faults = faults.resolve()?;
            let visit = Visit::begin(&dir).await?;
            if let Some(faults) = &faults {
                visit.set_faults(faults).await?;
            }
            let status = child::run(&command, &visit).await;
            if faults.is_some() {
                // A server that outlives this run must not keep its faults. One that is gone has none.
                drop(visit.set_faults(&Faults::default()).await);
            }
            visit.end().await;
            return status;
        }
        Command::Serve { json, faults } => {
            let faults = faults.resolve()?.unwrap_or_default();
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            let workspace = Workspace::start(&dir).await?;
            workspace.set_faults(faults);
            print::environment(workspace.env(), json)?;
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            workspace.shutdown().await;
        }
        Command::Sql { statement, json } => {
            let visit = Visit::begin(&dir).await?;
            let answer = visit.sql(&statement).await;
            visit.end().await;
            print::answer(&answer?, json)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl FaultFlags {
    fn resolve(self) -> Result<Option<Faults>> {
        let script = match self.faults {
            Some(path) if !path.trim_start().starts_with('{') => Some(
                std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?,
            ),
            inline => inline,
        };
        let faults: Option<Faults> = script.map(|script| script.parse()).transpose()?;
        Ok(match self.fault_seed {
            Some(seed) => Some(faults.unwrap_or_default().with_seed(seed, self.fault_rate)),
            None => faults,
        })
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("expected a number from 0 to 1")
}
