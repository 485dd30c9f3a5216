//! Running a command against the workspace.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result};
use bricksink_local::Visit;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tokio::process::Command;

/// Inherited settings that could send the command, or a real credential, to a real workspace.
const FOREIGN_PREFIXES: [&str; 5] = [
    "DATABRICKS_",
    "ARM_",
    "BRICKSINK_CONNECTION",
    "BRICKSINK_PROFILE",
    "BRICKSINK_ZEROBUS_ENDPOINT",
];
const STATE_DIR: &str = "BRICKSINK_STATE_DIR";

/// Gives the command's exit status, or 128 plus the number of the signal that ended it.
pub(crate) async fn run(words: &[OsString], visit: &Visit) -> Result<ExitCode> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGHUP, SIGINT, SIGTERM])?;
    let (sender, mut forwarded) = tokio::sync::mpsc::unbounded_channel();
    std::thread::spawn(move || {
        // The terminal sends Ctrl-C to the command itself, and a second one would hurry it.
        for origin in signals.forever().filter(|it| it.signal != SIGINT || it.process.is_some()) {
            if sender.send(origin.signal).is_err() {
                drop(signal_hook::low_level::emulate_default_handler(origin.signal));
            }
        }
    });
    let mut child = command(words, visit)
        .spawn()
        .with_context(|| format!("cannot run {}", words[0].display()))?;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            Some(signal) = forwarded.recv() => send(signal, child.id()).await?,
        }
    };
    Ok(ExitCode::from(
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    ))
}

fn command(words: &[OsString], visit: &Visit) -> Command {
    let mut command = Command::new(&words[0]);
    for (name, _) in std::env::vars_os() {
        if FOREIGN_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    if std::env::var_os(STATE_DIR).is_none_or(|dir| dir.is_empty()) {
        command.env(STATE_DIR, visit.state_dir());
    }
    // A proxy would look for the workspace on its own loopback.
    let direct = std::env::var("no_proxy").or_else(|_| std::env::var("NO_PROXY"));
    let direct = direct.map_or("127.0.0.1".to_owned(), |hosts| hosts + ",127.0.0.1");
    command.args(&words[1..]).envs(visit.env()).env("no_proxy", &direct).env("NO_PROXY", &direct);
    command
}

/// The standard library can send no signal but SIGKILL, and every shell has `kill`.
async fn send(signal: i32, process: Option<u32>) -> Result<()> {
    if let Some(process) = process {
        let script = format!("kill -{signal} {process}");
        Command::new("sh").args(["-c", &script]).stderr(Stdio::null()).status().await?;
    }
    Ok(())
}
