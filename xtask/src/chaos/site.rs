//! A trial's folder, with a local workspace running in it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::process::Running;

pub(super) struct Site<'a> {
    programs: &'a Path,
    pub(super) folder: &'a Path,
    environment: BTreeMap<String, String>,
    server: Option<Running>,
}

impl<'a> Site<'a> {
    pub(super) fn new(programs: &'a Path, folder: &'a Path) -> Self {
        Self { programs, folder, environment: BTreeMap::new(), server: None }
    }

    /// Starts the workspace, in place of the one that is running. Its address stays the same.
    pub(super) fn serve(&mut self, seed: u64, fault_rate: f64) -> Result<()> {
        self.server = None;
        let mut command = self.local("serve");
        command.args(["--fault-seed", &seed.to_string(), "--fault-rate", &fault_rate.to_string()]);
        command.stdout(Stdio::piped()).stderr(self.log()?);
        let server = self.server.insert(Running::start(&mut command)?);
        let mut line = String::new();
        BufReader::new(server.stdout()?).read_line(&mut line)?;
        self.environment = serde_json::from_str(&line).context("the workspace did not start")?;
        Ok(())
    }

    pub(super) fn sql(&self, statement: &str) -> Result<Vec<Value>> {
        json_lines(&output(self.local("sql").arg(statement))?)
    }

    /// A command that knows this workspace and nothing of the developer's own.
    pub(super) fn bricksink(&self, args: &[impl AsRef<std::ffi::OsStr>]) -> Command {
        let mut command = self.command("bricksink");
        command.args(args).envs(&self.environment).env("BRICKSINK_STATE_DIR", self.state());
        command
    }

    pub(super) fn letters(&self) -> Result<Vec<Value>> {
        json_lines(&output(&mut self.bricksink(&["dlq", "list", "--json"]))?)
    }

    pub(super) fn state(&self) -> PathBuf {
        self.folder.join("state")
    }

    /// Staged files and folders in the volume, and what a finished run should not leave locally.
    pub(super) fn leftovers(&self) -> Vec<PathBuf> {
        let volume = self.folder.join("workspace/volumes/main/default/staging");
        // `bricksink/WRITER` may stay.
        let staged = walk(&volume).filter(|entry| entry.depth() > 2 || entry.file_type().is_file());
        let is_temporary = |entry: &DirEntry| {
            let extension = entry.path().extension().unwrap_or_default();
            ["parquet", "segment", "draft", "partial"].iter().any(|it| extension == *it)
        };
        staged.chain(walk(&self.state()).filter(is_temporary)).map(DirEntry::into_path).collect()
    }

    pub(super) fn log(&self) -> Result<File> {
        Ok(File::options().create(true).append(true).open(self.folder.join("log"))?)
    }

    fn local(&self, subcommand: &str) -> Command {
        let mut command = self.command("bricksink-local");
        command.args([subcommand, "--json", "--dir", "workspace"]);
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.folder).env_clear().env("HOME", self.folder).stdin(Stdio::null());
        command
    }
}

/// Skips what vanishes meanwhile.
pub(super) fn walk(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    WalkDir::new(folder).into_iter().flatten()
}

pub(super) fn output(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("could not start {:?}", command.get_program()))?;
    let args: Vec<_> = command.get_args().collect();
    ensure!(
        output.status.success(),
        "{args:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

pub(super) fn json_lines(text: &str) -> Result<Vec<Value>> {
    text.lines()
        .map(|line| serde_json::from_str(line).with_context(|| format!("not JSON: {line}")))
        .collect()
}
