//! One case on one compute, with a table name and folders of its own.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bricksink_sql::{Row, Statement};
use serde_json::Value;
use tempfile::TempDir;

use crate::site::{Engine, Site, TIME_LIMIT};

/// How long something that is acknowledged may take to show.
const LONGEST_LAG: Duration = Duration::from_secs(120);

pub(crate) struct Trial<'a> {
    pub(crate) site: &'a Site,
    pub(crate) engine: &'a Engine,
    /// A table that does not exist yet.
    pub(crate) table: String,
    /// A folder in the volume that does not exist yet.
    pub(crate) remote_folder: String,
    folder: TempDir,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(site: &'a Site, engine: &'a Engine, case: &str) -> Result<Self> {
        let name = format!("{}_{:08x}", case.replace('-', "_"), fastrand::u32(..));
        let (table, remote_folder) =
            (format!("{}.{name}", site.schema), format!("{}/{name}", site.volume));
        let trial = Self { site, engine, table, remote_folder, folder: TempDir::new()? };
        // Keeps the user's own config file out.
        trial.write("config.toml", "")?;
        Ok(trial)
    }

    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.site.runtime.block_on(work)
    }

    /// In `sql`, `THE_TABLE` stands for the trial's table.
    pub(crate) fn try_sql(&self, sql: &str) -> Result<Vec<Row>, bricksink_sql::Error> {
        self.wait(
            self.engine
                .compute
                .query(&Statement::new(sql.replace("THE_TABLE", &self.table)), TIME_LIMIT),
        )
    }

    pub(crate) fn sql(&self, sql: &str) -> Result<Vec<Row>> {
        self.try_sql(sql).with_context(|| sql.to_owned())
    }

    /// `expected` has `|` between cells and `; ` between rows.
    pub(crate) fn expect(&self, query: &str, expected: &str) -> Result<()> {
        let text = |row: &Row| {
            Vec::from_iter(row.iter().map(|it| it.as_deref().unwrap_or("NULL"))).join("|")
        };
        let found = Vec::from_iter(self.sql(query)?.iter().map(text)).join("; ");
        ensure!(found == expected, "{query} gave {found:?}, not {expected:?}");
        Ok(())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: &str) -> Result<()> {
        Ok(std::fs::write(self.path(name), content)?)
    }

    /// Runs `bricksink` against the workspace, and gives what it printed.
    pub(crate) fn run(&self, arguments: &[&str], status: i32) -> Result<String> {
        self.output(self.site.command(arguments, Some(self.engine))?, status)
    }

    pub(crate) fn run_offline(&self, arguments: &[&str]) -> Result<String> {
        self.output(self.site.command(arguments, None)?, 0)
    }

    /// Loads JSON Lines into the trial's table, of which `rejected` must be rejected.
    pub(crate) fn load(&self, records: &str, options: &[&str], rejected: u64) -> Result<()> {
        self.write("in.jsonl", records)?;
        let arguments =
            [&["load", "in.jsonl", "--force", "--json", "--table", &self.table], options].concat();
        let summary: Value =
            serde_json::from_str(&self.run(&arguments, if rejected > 0 { 3 } else { 0 })?)?;
        ensure!(summary["rejected"] == rejected, "{rejected} should have been rejected: {summary}");
        Ok(())
    }

    fn output(&self, mut command: Command, status: i32) -> Result<String> {
        command.args(["--config", "config.toml"]).env("BRICKSINK_STATE_DIR", self.path("state"));
        let output = command.current_dir(self.folder.path()).stdin(Stdio::null()).output()?;
        let (stdout, stderr) =
            (String::from_utf8(output.stdout)?, String::from_utf8_lossy(&output.stderr));
        let arguments = Vec::from_iter(command.get_args().map(|it| it.to_string_lossy())).join(" ");
        ensure!(
            output.status.code() == Some(status),
            "`bricksink {arguments}` ended with {}\n{stderr}{stdout:.4000}",
            output.status
        );
        Ok(stdout)
    }
}

/// Gives the last failure if the test does not come to hold.
pub(crate) fn eventually(test: impl Fn() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    loop {
        match test() {
            Err(_) if started.elapsed() < LONGEST_LAG => {
                std::thread::sleep(Duration::from_millis(200) + started.elapsed() / 4)
            }
            ended => return ended,
        }
    }
}
