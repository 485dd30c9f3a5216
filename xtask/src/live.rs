//! The program in `xtask/live`, which is apart so that the other tasks need not build the clients.

use anyhow::Result;

use crate::workspace::Workspace;

pub(crate) fn run(workspace: &Workspace, args: &[String]) -> Result<()> {
    let programs = workspace.build_programs()?;
    Ok(workspace.command(programs.join("live")).args(args).run()?)
}

pub(crate) fn run_locally(workspace: &Workspace) -> Result<()> {
    run(workspace, &["--local".to_owned()])
}
