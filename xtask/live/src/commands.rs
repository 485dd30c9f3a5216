//! The main cases, through the command line.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::every_type::{self, OPTION};
use crate::trial::{Trial, eventually};

const MERGE: &str = "--mode=merge";
const KEY: &str = "--key=id";
const STREAM: &str = "--via=zerobus";
const ALL_ROWS: &str = "SELECT * FROM THE_TABLE ORDER BY id";
const SUMS: &str = "SELECT count(*), sum(id) FROM THE_TABLE";

pub(crate) fn check(trial: &Trial) -> Result<()> {
    trial.sql("CREATE TABLE THE_TABLE (id INT)")?;
    let lines =
        trial.run(&["check", "--table", &trial.table, MERGE, KEY, "--temporary-table"], 0)?;
    ensure!(lines.lines().all(|line| line.starts_with("ok")), "not all could be told:\n{lines}");
    let listed = trial.run(&["ls", &trial.site.schema], 0)?;
    ensure!(
        listed.contains(&trial.table.replace('`', "").to_lowercase()),
        "the table is not in:\n{listed}"
    );
    Ok(())
}

pub(crate) fn append(trial: &Trial) -> Result<()> {
    every_type::create_table(trial)?;
    trial.load(&every_type::record(), &[OPTION], 0)?;
    every_type::expect_rows(trial, 1)
}

/// Every mode that reads its files with `read_files`.
pub(crate) fn changes(trial: &Trial) -> Result<()> {
    every_type::create_table(trial)?;
    trial.load(&ids(1..=3), &[MERGE, KEY], 0)?;
    trial.load(&ids(2..=3), &["--mode=delete", KEY], 0)?;
    trial.load(&every_type::record(), &[MERGE, KEY, OPTION], 0)?;
    // The absent fields must keep their values.
    trial.load(&ids([1]), &[MERGE, KEY, "--temporary-table"], 0)?;
    every_type::expect_rows(trial, 1).context("after a merge")?;
    trial.load(&every_type::record().repeat(2), &["--mode=replace", OPTION], 0)?;
    every_type::expect_rows(trial, 2).context("after a replace")
}

pub(crate) fn refused_rows(trial: &Trial) -> Result<()> {
    create_with_rule(trial, "id <= 10")?;
    // More than a cluster lists in one result.
    trial.load(&ids(1..=1500), &[], 1490)?;
    trial.load(&ids([0, 11]), &[MERGE, KEY], 1)?;
    trial.expect(SUMS, "11|55")
}

pub(crate) fn new_columns(trial: &Trial) -> Result<()> {
    trial.load(&ids([1]), &["--create"], 0)?;
    let record = r#"{"id": 2, "two words": "a", "wall": "2024-01-05 10:00:00"}"#;
    trial.load(record, &["--new-fields=add", "--type=wall=TIMESTAMP_NTZ"], 0)?;
    let query = "SELECT id, `two words`, CAST(wall AS STRING) FROM THE_TABLE ORDER BY id";
    trial.expect(query, "1|NULL|NULL; 2|a|2024-01-05 10:00:00")
}

pub(crate) fn external_table(trial: &Trial) -> Result<()> {
    let location = trial.site.external_location.as_deref().context("no external location")?;
    trial.sql("CREATE TABLE THE_TABLE (id INT)")?;
    trial.load(&ids(1..=2), &[MERGE, KEY, "--temporary-location", location], 0)?;
    trial.expect(ALL_ROWS, "1; 2")?;
    let tables = trial.run(&["ls", &trial.site.schema], 0)?;
    ensure!(!tables.contains("bricksink_tmp"), "a temporary table is left:\n{tables}");
    Ok(())
}

pub(crate) fn export(trial: &Trial) -> Result<()> {
    append(trial)?;
    for file in ["out.jsonl", "out.parquet"] {
        trial.run(&["export", "--table", &trial.table, "--out", file], 0)?;
    }
    trial.run(&["load", "out.jsonl", "out.parquet", "--table", &trial.table, OPTION], 0)?;
    every_type::expect_rows(trial, 3)
}

/// More than the 25 MiB of an inline result, from a table that is named without its schema.
pub(crate) fn large_result(trial: &Trial) -> Result<()> {
    const ROWS: u64 = 30_000;
    trial.sql(&format!("CREATE TABLE THE_TABLE AS SELECT id FROM range({ROWS})"))?;
    let (schema, name) = trial.table.rsplit_once('.').context("no schema")?;
    let query = format!("SELECT id, '{}' AS padding FROM {name} ORDER BY id", "x".repeat(1000));
    let lines = trial.run(&["export", "--query", &query, "--default-schema", schema], 0)?;
    let id = |line| serde_json::from_str::<Value>(line).ok()?["id"].as_u64();
    ensure!(lines.lines().map(id).eq((0..ROWS).map(Some)), "rows are missing or out of order");
    Ok(())
}

pub(crate) fn edit(trial: &Trial) -> Result<()> {
    every_type::create_table(trial)?;
    trial.sql("INSERT INTO THE_TABLE (id) VALUES (7), (8)")?;
    let assignments = every_type::assignments();
    let arguments = ["edit", "--table", &trial.table, "--key=id=7", OPTION].into_iter();
    trial.run(&Vec::from_iter(arguments.chain(assignments.iter().map(String::as_str))), 0)?;
    trial.run(&["edit", "--table", &trial.table, "--key=id=8", "--delete"], 0)?;
    every_type::expect_rows(trial, 1)
}

pub(crate) fn put(trial: &Trial) -> Result<()> {
    trial.write("in.jsonl", &ids(1..=3))?;
    let to = &trial.remote_folder;
    trial
        .run(&["put", "in.jsonl", "--to", to, "--output-format=parquet", "--columns=id INT"], 0)?;
    let files = format!("read_files({}, format => 'parquet')", bricksink_sql::quote_literal(to));
    trial.expect(&format!("SELECT id FROM {files} ORDER BY id"), "1; 2; 3")
}

pub(crate) fn stream(trial: &Trial) -> Result<()> {
    every_type::create_table(trial)?;
    for (count, encoding) in (1..).zip(["protobuf", "json", "arrow"]) {
        trial.load(&every_type::record(), &[STREAM, "--encoding", encoding, OPTION], 0)?;
        eventually(|| every_type::expect_rows(trial, count)).context(encoding)?;
    }
    Ok(())
}

pub(crate) fn stream_refusal(trial: &Trial) -> Result<()> {
    create_with_rule(trial, "id <> 4")?;
    for encoding in ["protobuf", "arrow"] {
        trial.load(&ids(1..=5), &[STREAM, "--encoding", encoding], 1)?;
    }
    eventually(|| trial.expect(SUMS, "8|22"))
}

/// The refusal ends the connection, so that the stream has to be resumed.
pub(crate) fn stream_exactly_once(trial: &Trial) -> Result<()> {
    create_with_rule(trial, "id <> 4")?;
    trial.load(&ids(1..=5), &[STREAM, "--exactly-once"], 1)?;
    eventually(|| trial.expect(ALL_ROWS, "1; 2; 3; 5"))
}

pub(crate) fn ids(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\": {id}}}\n")).collect()
}

fn create_with_rule(trial: &Trial, rule: &str) -> Result<()> {
    trial.sql("CREATE TABLE THE_TABLE (id INT)")?;
    trial.sql(&format!("ALTER TABLE THE_TABLE ADD CONSTRAINT rule CHECK ({rule})")).map(drop)
}
