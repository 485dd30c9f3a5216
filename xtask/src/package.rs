//! What another team gets: each crate built alone, packaged, installed and used outside the checkout.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::Package;
use xshell::Cmd;

use crate::demo::{self, SAMPLE};
use crate::workspace::Workspace;

const PROGRAMS: [&str; 2] = ["bricksink", "bricksink-local"];
const EXAMPLES: [&str; 3] = ["upload-file", "to-parquet", "push-structs"];

pub(crate) fn run(workspace: &Workspace) -> Result<()> {
    let packages = workspace.metadata.workspace_packages().into_iter();
    let crates = Vec::from_iter(packages.filter(|it| it.publish.is_none()));
    // One folder and one profile for every step, so that no dependency is built twice alike.
    let target = workspace.target().join("alone");
    let _target = workspace.shell.push_env("CARGO_TARGET_DIR", &target);
    let _profile = workspace.shell.push_env("CARGO_PROFILE_DEV_DEBUG", "false");
    let _nothing_is_built_twice = workspace.shell.push_env("CARGO_INCREMENTAL", "0");

    // Packaging builds each crate alone with its default features.
    let selection = crates.iter().flat_map(|it| ["--package", it.name.as_str()]);
    workspace.cargo("package").arg("--locked").args(selection).run()?;
    for package in crates.iter().filter(|it| !it.features.is_empty()) {
        for features in ["--no-default-features", "--all-features"] {
            workspace
                .cargo("build")
                .args(["--locked", "--package", &package.name, features])
                .run()?;
        }
    }

    let outside = tempfile::tempdir()?;
    let (outside, root) = (outside.path(), workspace.root());
    unpack(workspace, &crates, &target.join("package"), outside)?;
    let _outside = workspace.shell.push_dir(outside);
    let install = |place: &str| -> Cmd<'_> {
        let install = workspace.cargo("install").args(["--debug", "--quiet", "--root", place]);
        install.arg("--config").arg(outside.join("patches.toml"))
    };
    for program in PROGRAMS {
        install("from-packages").args(["--path", program]).run()?;
    }
    let from_git =
        workspace.cargo("install").args(["--debug", "--quiet", "--locked", "--root", "from-git"]);
    from_git.arg("--git").arg(format!("file://{}", root.display())).args(PROGRAMS).run()?;
    for example in EXAMPLES {
        copy_example(&root.join("examples").join(example), &outside.join(example))?;
        install("from-packages").args(["--path", example]).run()?;
    }

    for place in ["from-git", "from-packages"] {
        demo::run_with(workspace, &outside.join(place).join("bin"), &outside.join("demo"))?;
    }
    run_examples(workspace, &outside.join("from-packages/bin"))
}

/// Unpacks each crate, and writes the Cargo settings that use these in place of crates.io's.
fn unpack(
    workspace: &Workspace,
    crates: &[&Package],
    archives: &Path,
    outside: &Path,
) -> Result<()> {
    let mut patches = String::from("[patch.crates-io]\n");
    for Package { name, version, .. } in crates {
        let folder = workspace.shell.create_dir(outside.join(name.as_str()))?;
        let archive = archives.join(format!("{name}-{version}.crate"));
        let tar = workspace.command("tar").args(["--strip-components=1", "-xzf"]).arg(archive);
        tar.arg("-C").arg(&folder).quiet().run()?;
        patches += &format!("{name}.path = '{}'\n", folder.display());
    }
    Ok(fs::write(outside.join("patches.toml"), patches)?)
}

/// The copy names its dependencies by version alone.
fn copy_example(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.join("src"))?;
    fs::copy(from.join("src/main.rs"), to.join("src/main.rs"))?;
    let manifest = fs::read_to_string(from.join("Cargo.toml"))?;
    let without_path = |line: &str| match line.split_once(", path =") {
        Some((start, _)) => format!("{start} }}\n"),
        None => format!("{line}\n"),
    };
    Ok(fs::write(to.join("Cargo.toml"), String::from_iter(manifest.lines().map(without_path)))?)
}

/// Runs in the workspace that the demo has left.
fn run_examples(workspace: &Workspace, programs: &Path) -> Result<()> {
    let sample = workspace.root().join(SAMPLE);
    let example = |name: &str| {
        let local = workspace.command(programs.join("bricksink-local"));
        local.args(["run", "--dir", "demo/workspace", "--"]).arg(programs.join(name))
    };
    let runs = [
        (
            example("upload-file").arg(&sample).arg("/Volumes/main/default/staging/in"),
            "in/events.jsonl has",
        ),
        (
            example("to-parquet").args(["kind STRING", "."]).stdin(fs::read(&sample)?),
            "part-00000.parquet has",
        ),
        (
            example("push-structs").args(["main.default.events", "main.default.staging", "state"]),
            "2 delivered, 1 superseded",
        ),
    ];
    for (command, expected) in runs {
        let output = command.read()?;
        ensure!(output.contains(expected), "{command} printed {output:?}");
    }
    println!("The packaged crates install, run the main job and serve the examples.");
    Ok(())
}
