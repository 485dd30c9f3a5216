//! The two test suites.

use anyhow::Result;

use crate::python::Python;
use crate::workspace::Workspace;

/// Needs nothing but the Rust toolchain.
pub(crate) fn rust(workspace: &Workspace) -> Result<()> {
    // The end-to-end tests run programs of other packages, which `cargo test` does not build.
    workspace.build_programs()?;
    workspace.cargo("test").args(["--workspace", "--no-fail-fast"]).run()?;
    Ok(())
}

pub(crate) fn conformance(workspace: &Workspace, python: &Python, args: &[String]) -> Result<()> {
    let programs = workspace.build_programs()?;
    let python = python.with(workspace, "tests/conformance/requirements.txt")?;
    let _folder = workspace.shell.push_dir("tests/conformance");
    let pytest = python.command(workspace).args(["-m", "pytest", "-p", "no:cacheprovider"]);
    Ok(pytest.args(args).env("BRICKSINK_BIN_DIR", programs).run()?)
}
