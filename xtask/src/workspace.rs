//! The checkout, and how Cargo is called in it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::{Metadata, MetadataCommand};
use xshell::{Cmd, Shell};

/// Selects every package, with its development dependencies.
///
/// Cargo works out the features of shared dependencies from what is selected, and builds them anew
/// for each different result. DataFusion takes minutes, so every task selects the same as the
/// tests. Asking for examples is the cheapest way to bring in development dependencies.
pub(crate) const AS_FOR_TESTS: [&str; 2] = ["--workspace", "--examples"];

pub(crate) struct Workspace {
    /// Runs commands in the root folder.
    pub(crate) shell: Shell,
    pub(crate) metadata: Metadata,
}

impl Workspace {
    pub(crate) fn locate() -> Result<Self> {
        let metadata = MetadataCommand::new().no_deps().exec()?;
        let shell = Shell::new()?;
        shell.change_dir(&metadata.workspace_root);
        Ok(Self { shell, metadata })
    }

    pub(crate) fn root(&self) -> &Path {
        self.metadata.workspace_root.as_std_path()
    }

    pub(crate) fn target(&self) -> &Path {
        self.metadata.target_directory.as_std_path()
    }

    pub(crate) fn cargo(&self, subcommand: &str) -> Cmd<'_> {
        let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
        // `cargo run` describes this package in the environment. Build scripts that watch these
        // variables would otherwise run again, and all that depends on them be rebuilt.
        let describes_xtask =
            |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter(describes_xtask).fold(self.command(cargo), Cmd::env_remove).arg(subcommand)
    }

    /// A command that is shown before it runs.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Cmd<'_> {
        let mut command = self.shell.cmd(program);
        command.set_quiet(false);
        command
    }

    /// A release build. It always selects the same packages, for the reason given at [`AS_FOR_TESTS`].
    pub(crate) fn release_build(&self) -> Cmd<'_> {
        self.cargo("build").args(["--release", "--package", "bricksink", "--package", "counter"])
    }

    /// Builds `bricksink` and `bricksink-local` for development, and returns their folder.
    pub(crate) fn build_programs(&self) -> Result<PathBuf> {
        self.cargo("build").args(AS_FOR_TESTS).arg("--bins").run()?;
        Ok(self.target().join("debug"))
    }
}
