//! Every check that needs no test to run.

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::bench::ZEROBUS_PEER;
use crate::python::Python;
use crate::workspace::{AS_FOR_TESTS, Workspace};
use crate::{codegen, layers};

/// The checks, with the quick ones first.
#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Check {
    Format,
    Layers,
    Codegen,
    Python,
    Clippy,
    Docs,
}

/// Runs the chosen checks, or all of them, and goes on after a failure.
pub(crate) fn run(workspace: &Workspace, python: &Python, chosen: &[Check]) -> Result<()> {
    let checks = if chosen.is_empty() { Check::value_variants() } else { chosen };
    let failures: Vec<_> = checks
        .iter()
        .filter_map(|&check| {
            run_one(workspace, python, check).err().map(|error| format!("{check:?}: {error:#}"))
        })
        .collect();
    ensure!(failures.is_empty(), "lint failed\n{}", failures.join("\n"));
    Ok(())
}

fn run_one(workspace: &Workspace, python: &Python, check: Check) -> Result<()> {
    match check {
        Check::Format => {
            for manifest in ["Cargo.toml", ZEROBUS_PEER] {
                let fmt = workspace.cargo("fmt").args(["--manifest-path", manifest]);
                fmt.args(["--all", "--check"]).run()?;
            }
        }
        Check::Layers => layers::check(workspace)?,
        Check::Codegen => codegen::run(true)?,
        Check::Python => check_python(workspace, python)?,
        Check::Clippy => {
            let clippy = workspace.cargo("clippy").args(["--workspace", "--all-targets"]);
            clippy.args(["--", "--deny", "warnings"]).run()?;
        }
        Check::Docs => {
            let doc = workspace.cargo("doc").args(AS_FOR_TESTS).args(["--lib", "--no-deps"]);
            doc.env("RUSTDOCFLAGS", "--deny warnings").run()?;
        }
    }
    Ok(())
}

fn check_python(workspace: &Workspace, python: &Python) -> Result<()> {
    let python = python.with(workspace, "xtask/requirements.txt")?;
    let tool = |args: &[&str]| python.command(workspace).arg("-m").args(args).run();
    tool(&["ruff", "format", "--check", "."])?;
    tool(&["ruff", "check", "."])?;
    tool(&["mypy", "--exclude", "^(target|tests)/", "."])?;
    Ok(())
}
