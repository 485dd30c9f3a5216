//! The Python environment of the tasks that need one.

use std::env::consts::EXE_SUFFIX;
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use xshell::Cmd;

use crate::workspace::Workspace;

pub(crate) struct Python {
    ready: Option<PathBuf>,
}

impl Python {
    pub(crate) fn new(ready: Option<PathBuf>) -> Result<Self> {
        Ok(Self { ready: ready.map(path::absolute).transpose()? })
    }

    /// Returns an interpreter that has the packages of a requirements file.
    pub(crate) fn with(&self, workspace: &Workspace, requirements: &str) -> Result<Interpreter> {
        if let Some(ready) = &self.ready {
            return Ok(Interpreter(ready.clone()));
        }
        let folder = workspace.target().join("python");
        let programs = folder.join(if cfg!(windows) { "Scripts" } else { "bin" });
        if !programs.join(format!("pip{EXE_SUFFIX}")).exists() {
            let created = workspace.command("python3").args(["-m", "venv"]).arg(&folder).run();
            created.context("this task needs Python 3.11 or later, with its venv module")?;
        }
        let interpreter = Interpreter(programs.join("python"));
        let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"];
        interpreter.command(workspace).args(install).arg(requirements).run()?;
        Ok(interpreter)
    }
}

pub(crate) struct Interpreter(PathBuf);

impl Interpreter {
    pub(crate) fn command<'a>(&self, workspace: &'a Workspace) -> Cmd<'a> {
        workspace.command(&self.0)
    }
}
