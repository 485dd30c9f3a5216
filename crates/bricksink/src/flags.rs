//! The commands, and the flags that only the command line has.

use std::time::Duration;

use bricksink_service::{LoadOptions, StageOptions, parse_duration};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::Level;

use crate::commands::{DlqCommand, SpoolCommand, StateCommand};

const AFTER_HELP: &str = "\
Every option can also be set in the environment: --state-dir as BRICKSINK_STATE_DIR, and so on.

Exit status:
  0  everything was delivered
  1  failed; the same command resumes
  2  wrong usage or settings
  3  finished, with rejects in the dead-letter queue
  4  stopped with accepted records in the spool; run again without feeding them again";

/// Settings that the standard `DATABRICKS_*` variables give.
const STANDARD_SETTINGS: [&str; 3] = ["host", "profile", "warehouse"];

/// Loads records into Databricks Unity Catalog.
#[derive(Debug, Parser)]
#[command(name = "bricksink", version, after_help = AFTER_HELP, max_term_width = 110)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Say more about what happens
    #[arg(long, short, global = true, help_heading = "Output")]
    verbose: bool,
    /// Show only warnings and errors
    #[arg(long, short, global = true, help_heading = "Output")]
    quiet: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Load records into a table
    #[command(after_help = AFTER_HELP)]
    Load {
        #[command(flatten)]
        options: Box<LoadOptions>,
        #[command(flatten)]
        run: RunFlags,
    },
    /// Write the Parquet files that a load would upload to a local folder
    Stage {
        #[command(flatten)]
        options: Box<StageOptions>,
        #[command(flatten)]
        run: RunFlags,
    },
    /// Look at, mend and replay rejected records
    #[command(subcommand)]
    Dlq(DlqCommand),
    /// Look at records that were accepted and are not yet delivered
    #[command(subcommand)]
    Spool(SpoolCommand),
    /// Look at and change what is remembered about earlier loads
    #[command(subcommand)]
    State(StateCommand),
}

/// The flags of every command that delivers records.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct RunFlags {
    /// Print the summary as one JSON object on stdout
    #[arg(long)]
    pub(crate) json: bool,
    /// How long to go on delivering after SIGINT or SIGTERM
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration, help_heading = "Limits")]
    pub(crate) shutdown_timeout: Duration,
}

impl Cli {
    /// Exits with a message if the usage is wrong.
    pub(crate) fn from_flags_and_environment() -> Self {
        let matches = with_variables(Self::command()).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    pub(crate) fn verbosity(&self) -> Level {
        match (self.verbose, self.quiet) {
            (true, _) => Level::DEBUG,
            (_, true) => Level::WARN,
            _ => Level::INFO,
        }
    }
}

fn with_variables(command: clap::Command) -> clap::Command {
    command.mut_args(with_variable).mut_subcommands(with_variables)
}

fn with_variable(flag: Arg) -> Arg {
    let name = flag.get_long().filter(|name| !STANDARD_SETTINGS.contains(name));
    let variable = name.map(|name| format!("BRICKSINK_{}", name.replace('-', "_").to_uppercase()));
    // An empty variable counts as unset, as it does for Databricks' own tools.
    let Some(variable) =
        variable.filter(|name| std::env::var_os(name).is_some_and(|v| !v.is_empty()))
    else {
        return flag;
    };
    let flag = flag.env(variable).hide_env(true);
    match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        _ => flag,
    }
}
