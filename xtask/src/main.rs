//! Development tasks: `cargo xtask --help` lists them.
#![expect(clippy::print_stdout, reason = "the tasks talk to a developer")]

mod bench;
mod chaos;
mod codegen;
mod demo;
mod fuzz;
mod layers;
mod lint;
mod live;
mod package;
mod python;
mod test;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::python::Python;
use crate::workspace::Workspace;

/// Builds, checks and measures bricksink.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Args {
    /// A Python that already has the packages, instead of an environment under target/
    #[arg(long, global = true, env = "XTASK_PYTHON", value_name = "PATH")]
    python: Option<PathBuf>,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Load a sample into a new local workspace, and show the table and the dead letters
    Demo,
    /// Run the Rust tests and a short chaos run
    Test,
    /// Load under seeded faults and kills, and check that no record is lost or doubled
    Chaos(chaos::Options),
    /// Check formatting, clippy, docs, crate layers, generated code and Python
    Lint {
        /// The checks to run [default: all]
        checks: Vec<lint::Check>,
    },
    /// Write the code that is generated from proto/
    Codegen,
    /// Test against outside programs (needs Python 3.11 and Java 17, or later)
    Conformance {
        /// Passed to pytest
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        pytest_args: Vec<String>,
    },
    /// Run the main cases and try the unconfirmed facts in a workspace that you name
    #[command(disable_help_flag = true)]
    Live {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Feed generated input to the decoder, the parsers and the spool reader
    Fuzz(fuzz::Options),
    /// Build each crate alone, package it, and install and use the packages outside the checkout
    Package,
    /// Time release builds beside other tools (needs Python 3.11 or later)
    Bench(bench::Options),
    /// Run lint, test, demo, live against the local workspace, and conformance
    Ci,
}

fn main() -> Result<ExitCode> {
    fuzz::stand_in_for_compiler().unwrap_or_else(|| run(Args::parse()).map(|()| ExitCode::SUCCESS))
}

fn run(args: Args) -> Result<()> {
    let workspace = Workspace::locate()?;
    let python = Python::new(args.python)?;
    match args.task {
        Task::Demo => demo::run(&workspace),
        Task::Test => test::rust(&workspace).and_then(|()| chaos::run_briefly(&workspace)),
        Task::Chaos(options) => chaos::run(&workspace, &options),
        Task::Lint { checks } => lint::run(&workspace, &python, &checks),
        Task::Codegen => codegen::run(false),
        Task::Conformance { pytest_args } => test::conformance(&workspace, &python, &pytest_args),
        Task::Live { args } => live::run(&workspace, &args),
        Task::Fuzz(options) => fuzz::run(&workspace, &options),
        Task::Package => package::run(&workspace),
        Task::Bench(options) => bench::run(&workspace, &python, &options),
        Task::Ci => {
            lint::run(&workspace, &python, &[])?;
            test::rust(&workspace)?;
            chaos::run_briefly(&workspace)?;
            demo::run(&workspace)?;
            live::run_locally(&workspace)?;
            test::conformance(&workspace, &python, &[])
        }
    }
}
