//! Coverage-guided fuzzing with libFuzzer, on the stable toolchain.

use std::env;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::workspace::Workspace;

const TARGETS: [&str; 4] = ["decoder", "ddl", "template", "spool"];
/// Set while Cargo calls this program in place of the compiler.
const AS_COMPILER: &str = "XTASK_INSTRUMENTS";
const INSTRUMENTATION: [&str; 6] = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    "-Cdebug-assertions",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to fuzz [default: all]
    #[arg(value_parser = PossibleValuesParser::new(TARGETS))]
    targets: Vec<String>,
    /// How long each target runs
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub(crate) fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    // Unlike RUSTFLAGS, a wrapper leaves the dependencies as the benchmark has built them.
    let build = workspace.release_build().args(["--package", "fuzz", "--bin", "fuzz"]);
    build.env("RUSTC_WORKSPACE_WRAPPER", env::current_exe()?).env(AS_COMPILER, "1").run()?;
    let is_chosen =
        |name: &&str| options.targets.is_empty() || options.targets.iter().any(|it| it == name);
    for name in TARGETS.into_iter().filter(is_chosen) {
        let corpus = workspace.shell.create_dir(workspace.target().join("fuzz").join(name))?;
        let seeds = workspace.root().join("xtask/fuzz/seeds").join(name);
        let fuzz =
            workspace.command(workspace.target().join("release/fuzz")).env("FUZZ_TARGET", name);
        fuzz.arg(format!("-max_total_time={}", options.seconds))
            .arg(format!("-artifact_prefix={}-", corpus.display()))
            .args([
                "-timeout=10",
                "-malloc_limit_mb=256",
                "-verbosity=0",
                "-print_funcs=0",
                "-print_final_stats=1",
            ])
            .arg(corpus)
            .args(seeds.exists().then_some(seeds))
            .run()?;
    }
    Ok(())
}

/// Runs the compiler with instrumentation, if that is why Cargo called this program.
pub(crate) fn stand_in_for_compiler() -> Option<Result<ExitCode>> {
    env::var_os(AS_COMPILER)?;
    let mut arguments = env::args_os().skip(1);
    let status = Command::new(arguments.next()?).args(arguments).args(INSTRUMENTATION).status();
    Some(status.map(|it| ExitCode::from(u8::from(!it.success()))).map_err(Into::into))
}
