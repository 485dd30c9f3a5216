//! A local workspace, a scratch folder, and the command line pointed at both.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use bricksink_local::{Faults, Workspace};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

pub(crate) const TABLE: &str = "main.default.t";
/// Only a hung test gets this far.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Site {
    pub(crate) workspace: Workspace,
    folder: TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Site {
    pub(crate) async fn new() -> Self {
        Self::in_folder(TempDir::new().unwrap()).await
    }

    /// A site in a folder that may already have a workspace.
    pub(crate) async fn in_folder(folder: TempDir) -> Self {
        Self { workspace: Workspace::start(folder.path().join("workspace")).await.unwrap(), folder }
    }

    /// A site that has [`TABLE`] with these columns.
    pub(crate) async fn with_table(columns: &str) -> Self {
        let site = Self::new().await;
        site.sql(&format!("CREATE TABLE {TABLE} ({columns})")).await;
        site
    }

    pub(crate) async fn sql(&self, sql: &str) -> Vec<Value> {
        self.workspace.sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Sets the workspace's scripted faults.
    pub(crate) fn faults(&self, rules: Value) {
        self.workspace.set_faults(Faults::from_json(serde_json::json!({"rules": rules})).unwrap());
    }

    /// Starts a load, and kills it while the workspace holds the first statement that has `verb`.
    /// `hold` is `hold_before_commit` or `hold_after_commit`.
    pub(crate) async fn kill_load_at(&self, hold: &str, verb: &str, arguments: &[&str]) {
        self.faults(serde_json::json!([{"on": "statement", "matching": verb, "do": hold}]));
        let mut child = self.load_command(arguments).spawn().unwrap();
        tokio::time::timeout(PATIENCE, self.workspace.wait_until_held()).await.unwrap();
        // Long enough, as a rule, for the statement's id to reach the journal. The tests hold either way.
        tokio::time::sleep(Duration::from_millis(200)).await;
        child.kill().await.unwrap();
    }

    /// The rows of [`TABLE`], by `id`.
    pub(crate) async fn rows(&self) -> Vec<Value> {
        self.sql(&format!("SELECT * FROM {TABLE} ORDER BY id")).await
    }

    pub(crate) async fn ids(&self) -> Vec<i64> {
        let rows = self.sql(&format!("SELECT id FROM {TABLE} ORDER BY id")).await;
        rows.iter().map(|row| row["id"].as_i64().unwrap()).collect()
    }

    /// The statements received so far that start with `verb`.
    pub(crate) fn statements(&self, verb: &str) -> Vec<String> {
        self.workspace.statements().into_iter().filter(|sql| sql.starts_with(verb)).collect()
    }

    /// A path in the folder in which commands run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// `bricksink` with these arguments, in an environment that has only this workspace.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let program =
            std::env::current_exe().unwrap().parent().unwrap().with_file_name("bricksink");
        assert!(program.exists(), "build the programs first; `cargo xtask test` does");
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder.path()).kill_on_drop(true);
        command.env_clear().envs(self.workspace.env());
        command.env("HOME", self.folder.path()).env("BRICKSINK_STATE_DIR", self.path("state"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments).spawn().unwrap()).await
    }

    /// `bricksink load --table TABLE --json` with more arguments.
    pub(crate) fn load_command(&self, arguments: &[&str]) -> Command {
        self.command(&[&["load", "--table", TABLE, "--json"], arguments].concat())
    }

    pub(crate) async fn load(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.load_command(arguments).spawn().unwrap()).await
    }

    pub(crate) async fn load_stdin(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        let mut child =
            self.load_command(&[&["-"], arguments].concat()).stdin(Stdio::piped()).spawn().unwrap();
        // The command may rightly end without reading all of it.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref()).await;
        Ran::of(child).await
    }

    /// What `dlq list --json` prints.
    pub(crate) async fn letters(&self) -> Vec<Value> {
        self.run(&["dlq", "list", "--json"]).await.expect(0).json_lines()
    }

    /// Every file in the staging volume, and every staged file in the state folder.
    pub(crate) fn leftovers(&self) -> Vec<PathBuf> {
        let mut local = files_under(&self.path("state"));
        local.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
        [files_under(&self.staging_volume()), local].concat()
    }

    pub(crate) fn staging_volume(&self) -> PathBuf {
        self.workspace.volume_path("/Volumes/main/default/staging")
    }
}

impl Ran {
    pub(crate) async fn of(child: Child) -> Self {
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
        let Output { status, stdout, stderr } = output.unwrap().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub(crate) fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{words:?} is not in:\n{}", self.stderr);
        self
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The `--json` summary, whose totals must balance.
    #[track_caller]
    pub(crate) fn summary(&self) -> Value {
        let summary: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"));
        let count = |name: &str| summary[name].as_u64().unwrap();
        let parts = ["delivered", "rejected", "superseded", "dropped", "pending"];
        assert_eq!(count("read"), parts.map(count).iter().sum::<u64>(), "{summary}");
        summary
    }

    /// Checks the summary's `[delivered, rejected, pending]`.
    #[track_caller]
    pub(crate) fn counts(self, expected: [u64; 3]) -> Self {
        let summary = self.summary();
        let counts =
            ["delivered", "rejected", "pending"].map(|name| summary[name].as_u64().unwrap());
        assert_eq!(counts, expected, "\n{}", self.stderr);
        self
    }
}

/// JSON Lines with one record for each id.
pub(crate) fn id_lines(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

pub(crate) fn json_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Waits for something that another process brings about.
pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap();
}

/// Sends a signal, such as `TERM`, to a process that this test started.
pub(crate) async fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
}
