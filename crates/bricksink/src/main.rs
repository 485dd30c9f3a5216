//! The `bricksink` command line: flags in, library calls out.

mod commands;
mod exit;
mod flags;
mod supervise;
mod terminal;

use std::process::ExitCode;

use crate::exit::Exit;
use crate::flags::{Cli, Command};
use crate::terminal::LogFormat;

/// Buffers of a few megabytes come and go all the time, and the system allocator would hand each
/// back to the kernel and fault it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::from_flags_environment_and_config();
    #[cfg(target_os = "linux")]
    if cli.command.never_ends() {
        start_again_without_huge_pages();
    }
    let format =
        if let Command::Run(run) = &cli.command { run.log_format } else { LogFormat::Text };
    terminal::start_logging(cli.verbosity(), format);
    run(cli).unwrap_or_else(|error| Exit::report(&error)).into()
}

/// Huge pages speed up a bulk load, but in a service that runs for months they hold many times the
/// memory that is in use. The allocator reads this setting before `main`, and only from the
/// environment.
#[cfg(target_os = "linux")]
fn start_again_without_huge_pages() {
    use std::os::unix::process::CommandExt;

    const SETTING: &str = "MIMALLOC_ALLOW_THP";
    if std::env::var_os(SETTING).is_none()
        && let Ok(program) = std::env::current_exe()
    {
        let arguments = std::env::args_os().skip(1);
        // If this fails, the service only takes more memory.
        let _ = std::process::Command::new(program).args(arguments).env(SETTING, "0").exec();
    }
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    // The work is done on the engine's own threads; these only move bytes.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let exit = runtime.block_on(commands::run(cli.command));
    // A thread may be stuck in a read of stdin, and leaving at any point is safe.
    runtime.shutdown_background();
    exit
}
