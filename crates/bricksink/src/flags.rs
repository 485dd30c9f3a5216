//! The commands, and the flags that only the command line has.

use std::time::Duration;

use bricksink_service::{
    ConnectionOptions, EditOptions, ExportOptions, ListOptions, LoadOptions, StageOptions,
    parse_duration, with_environment_and_config,
};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::Level;

use crate::commands::{
    CheckCommand, DlqCommand, PutCommand, RunCommand, SchemaFormat, SpoolCommand, StateCommand,
};

const AFTER_HELP: &str = "\
Every option can also be set in the environment: --state-dir as BRICKSINK_STATE_DIR, and so on.
Below that comes [defaults] in the config file, where it is state_dir.

Exit status:
  0  everything was delivered
  1  failed; the same command resumes
  2  wrong usage or settings
  3  finished, with rejects in the dead-letter queue
  4  stopped with accepted records in the spool; run again without feeding them again";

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
    /// Write records as files in a Volume
    #[command(after_help = AFTER_HELP)]
    Put(Box<PutCommand>),
    /// Run the pipelines of a config file until stopped
    Run(Box<RunCommand>),
    /// Find out what would stop a load, a put or a config file, and print any missing GRANT
    Check(CheckCommand),
    /// List catalogs, schemas, tables, volumes, files, warehouses or clusters
    Ls {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        options: Box<ListOptions>,
    },
    /// Show a table's columns, or a Parquet file's schema, metadata and first rows
    Describe {
        /// A table, or a Parquet file
        #[arg(value_name = "C.S.T|FILE")]
        name: String,
        /// How to show them
        #[arg(long, value_enum, default_value_t)]
        format: SchemaFormat,
        #[command(flatten)]
        connection: Box<ConnectionOptions>,
    },
    /// Write a table or a query's result as JSON Lines, CSV or Parquet
    Export(Box<ExportOptions>),
    /// Change or delete one row
    Edit(Box<EditOptions>),
    /// Look at, mend and replay rejected records
    #[command(subcommand)]
    Dlq(DlqCommand),
    /// Look at records that were accepted and are not yet delivered
    #[command(subcommand)]
    Spool(SpoolCommand),
    /// Look at and change what is remembered about earlier loads
    #[command(subcommand)]
    State(StateCommand),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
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

impl Command {
    #[cfg(target_os = "linux")]
    pub(crate) fn never_ends(&self) -> bool {
        match self {
            Self::Load { options, .. } => options.follow.follow,
            Self::Put(put) => put.options.follow.follow,
            other => matches!(other, Self::Run(_)),
        }
    }
}

impl Cli {
    /// Exits with a message if the usage is wrong.
    pub(crate) fn from_flags_environment_and_config() -> Self {
        let arguments = Vec::from_iter(std::env::args_os());
        let command =
            with_environment_and_config(Self::command(), &arguments).unwrap_or_else(|error| {
                let message = crate::terminal::printable(&error.with_causes());
                clap::Error::raw(clap::error::ErrorKind::InvalidValue, message + "\n").exit()
            });
        let matches = command.get_matches_from(arguments);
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
