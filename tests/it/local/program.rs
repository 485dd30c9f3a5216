//! The `bricksink-local` command, and the workspace's folder.

use std::path::Path;
use std::process::Stdio;

use bricksink_local::{ErrorKind, Workspace};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{Local, VOLUME, longs};

const COPY: &str = "COPY INTO t FROM '/Volumes/main/default/staging' FILEFORMAT = PARQUET";

fn command(dir: &Path, verb: &str, arguments: &[&str]) -> Command {
    let tests = std::env::current_exe().unwrap();
    let program = tests.parent().unwrap().with_file_name("bricksink-local");
    assert!(program.exists(), "build the programs first; `cargo xtask test` does");
    let mut command = Command::new(program);
    command.args([verb, "--dir"]).arg(dir).args(arguments).env_remove("BRICKSINK_STATE_DIR");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

async fn stdout(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn run_gives_the_same_host_each_time_and_hides_other_workspaces() {
    let folder = TempDir::new().unwrap();
    let script =
        "echo $DATABRICKS_HOST $BRICKSINK_STATE_DIR $DATABRICKS_TOKEN $DATABRICKS_CONFIG_PROFILE";
    let mut run = command(folder.path(), "run", &["--", "sh", "-c", script]);
    run.env("DATABRICKS_TOKEN", "real").env("DATABRICKS_CONFIG_PROFILE", "production");
    let printed = stdout(&mut run).await;
    let local = Local::start(folder).await;
    let state = local.folder.path().canonicalize().unwrap().join("state");
    assert_eq!(printed, format!("{} {}\n", local.workspace.host(), state.display()));
    assert_eq!(stdout(&mut run).await, printed);
}

#[tokio::test]
async fn run_passes_on_signals_and_the_exit_status() {
    let folder = TempDir::new().unwrap();
    let script = "trap 'exit 7' TERM; echo ready; for _ in $(seq 600); do sleep 0.05; done";
    let mut run = command(folder.path(), "run", &["--", "sh", "-c", script]).spawn().unwrap();
    assert_eq!(first_line(&mut run).await, "ready");
    stdout(Command::new("sh").args(["-c", &format!("kill {}", run.id().unwrap())])).await;
    assert_eq!(run.wait().await.unwrap().code(), Some(7));
    let killed = command(folder.path(), "run", &["--", "sh", "-c", "kill -9 $$"]).status().await;
    assert_eq!(killed.unwrap().code(), Some(137));
}

#[tokio::test]
async fn a_commit_and_its_file_memory_survive_a_kill() {
    let local = Local::with(&["CREATE TABLE t (id BIGINT, at DATE)"]).await;
    local.stage("f", vec![("id", longs(&[1]))]);
    local.workspace.shutdown().await;
    let dir = local.folder.path();
    let mut server = command(dir, "serve", &["--json"]).spawn().unwrap();
    let env: Value = serde_json::from_str(&first_line(&mut server).await).unwrap();
    assert_eq!(env["BRICKSINK_VOLUME"], "main.default.staging");
    assert_eq!(Workspace::start(dir).await.unwrap_err().kind(), ErrorKind::InUse);
    stdout(&mut command(dir, "sql", &[COPY])).await;
    server.kill().await.unwrap();
    stdout(&mut command(dir, "sql", &[COPY])).await;
    let rows = stdout(&mut command(dir, "sql", &["SELECT * FROM t", "--json"])).await;
    assert_eq!(rows, "{\"id\":1,\"at\":null}\n");
    let failed = command(dir, "sql", &["SELECT nope FROM t"]).output().await.unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&failed.stderr).contains("[UNRESOLVED_COLUMN"));
}

#[tokio::test]
async fn the_faults_of_a_run_end_with_it() {
    let local = Local::with(&[]).await;
    let script = r#"{"rules": [{"on": "upload", "times": 0, "do": "throttle"}]}"#;
    let mut run = command(
        local.folder.path(),
        "run",
        &["--faults", script, "--", "sh", "-c", "echo ready; cat"],
    );
    let mut run = run.stdin(Stdio::piped()).spawn().unwrap();
    first_line(&mut run).await;
    assert_eq!(local.upload("f", "x").send().await.unwrap().status(), 429);
    assert!(run.wait().await.unwrap().success());
    assert_eq!(local.upload("f", "x").send().await.unwrap().status(), 204);
}

/// The fixture stays as the first release wrote it, except that its ports are left to be chosen.
#[tokio::test]
async fn a_folder_of_format_1_opens_and_a_newer_one_is_refused() {
    let folder = TempDir::new().unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/it/local/format-1/.");
    stdout(Command::new("cp").args(["-R", fixture]).arg(folder.path())).await;
    let local = Local::start(folder).await;
    assert_eq!(local.sql(COPY).await[0]["num_inserted_rows"], 0);
    assert_eq!(local.sql("SELECT * FROM t").await, json!([{"id": 1}]));
    assert!(local.workspace.volume_path(VOLUME).join("f.parquet").exists());
    local.workspace.shutdown().await;
    std::fs::write(local.folder.path().join("workspace.json"), r#"{"format": 2}"#).unwrap();
    assert_eq!(Workspace::start(local.folder.path()).await.unwrap_err().kind(), ErrorKind::Format);
}
