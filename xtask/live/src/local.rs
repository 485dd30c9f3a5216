//! A local workspace that lasts as long as the run.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::site::program;

pub(crate) const LOCATION: &str = "scratch";

pub(crate) struct LocalWorkspace {
    server: Child,
    folder: TempDir,
}

impl LocalWorkspace {
    /// Also gives the environment that points at it.
    pub(crate) fn start() -> Result<(Self, BTreeMap<String, String>)> {
        let folder = TempDir::new()?;
        let server = command("serve", &folder)?.stdout(Stdio::piped()).spawn()?;
        let mut workspace = Self { server, folder };
        let mut line = String::new();
        BufReader::new(workspace.server.stdout.take().context("no pipe")?).read_line(&mut line)?;
        let environment =
            serde_json::from_str(&line).context("the local workspace did not start")?;

        let create = format!(
            "CREATE EXTERNAL LOCATION {LOCATION} URL 's3://bucket/live' WITH (STORAGE CREDENTIAL any)"
        );
        let status = command("sql", &workspace.folder)?.arg(create).status()?;
        ensure!(status.success(), "could not make an external location");
        Ok((workspace, environment))
    }
}

impl Drop for LocalWorkspace {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn command(verb: &str, folder: &TempDir) -> Result<Command> {
    let mut command = Command::new(program("bricksink-local")?);
    command.args([verb, "--json", "--dir"]).arg(folder.path());
    Ok(command)
}
