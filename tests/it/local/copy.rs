//! COPY INTO and reading files.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Int32Array, TimestampNanosecondArray};
use serde_json::{Value, json};

use super::{Local, VOLUME, assert_failed_with, longs, texts};

const TABLE: &str = "CREATE TABLE t (id BIGINT NOT NULL, note STRING)";

fn copy(folder: &str, clauses: &str) -> String {
    format!("COPY INTO t FROM '{VOLUME}/{folder}' FILEFORMAT = PARQUET {clauses}")
}

async fn loaded(local: &Local, statement: &str) -> Value {
    local.sql(statement).await[0]["num_inserted_rows"].take()
}

#[tokio::test]
async fn a_path_is_loaded_once_until_the_table_is_dropped() {
    let local = Local::with(&[TABLE]).await;
    local.stage("b/1.parquet", vec![("ID", longs(&[1, 2]))]);
    assert_eq!(loaded(&local, &copy("b", "")).await, 2);
    let local = local.restart().await;
    local.stage("b/1.parquet", vec![("id", longs(&[3]))]);
    local.sql("TRUNCATE TABLE t").await;
    assert_eq!(loaded(&local, &copy("b/", "FILES = ('1.parquet')")).await, 0);
    assert_eq!(loaded(&local, &copy("b", "COPY_OPTIONS ('force' = 'true')")).await, 1);
    local.sql("DROP TABLE t").await;
    local.sql(TABLE).await;
    assert_eq!(loaded(&local, &copy("b", "")).await, 1);
}

#[tokio::test]
async fn hidden_missing_and_nested_files_are_skipped_in_silence() {
    let local = Local::with(&[TABLE]).await;
    for (name, id) in [
        ("a.parquet", 1),
        ("b.parquet", 2),
        ("_c.parquet", 3),
        (".d.parquet", 4),
        ("in/e.parquet", 5),
    ] {
        local.stage(&format!("b/{name}"), vec![("id", longs(&[id]))]);
    }
    let files = "FILES = ('a.parquet', '_c.parquet', 'gone.parquet')";
    let strict = format!("{files} FORMAT_OPTIONS ('ignoreMissingFiles' = 'false')");
    local
        .refuses(&[
            (&copy("b", &strict), "FAILED_READ_FILE"),
            (&copy("nowhere", ""), "PATH_NOT_FOUND"),
            (&copy("", ""), "COPY_INTO_SOURCE_SCHEMA_INFERENCE_FAILED"),
            (&copy("b", "FILES = ('a.parquet') PATTERN = '*'"), "PARSE_SYNTAX_ERROR"),
        ])
        .await;
    local.sql(&copy("b", files)).await;
    assert_eq!(local.column("SELECT id AS x FROM t").await, json!([1]));
    local.sql(&copy("b", "PATTERN = '{a,b,_c}.*'")).await;
    assert_eq!(loaded(&local, &copy("b", "")).await, 0);
    assert_eq!(local.column("SELECT id AS x FROM t").await, json!([1, 2]));
    let everything = format!("SELECT id AS x FROM read_files('{VOLUME}/b', format => 'parquet')");
    assert_eq!(local.column(&everything).await, json!([1, 2, 5]));
}

#[tokio::test]
async fn types_and_columns_must_be_the_tables() {
    let local = Local::with(&[TABLE]).await;
    let nanoseconds: ArrayRef = Arc::new(TimestampNanosecondArray::from(vec![1]));
    local.stage("narrow/f", vec![("id", Arc::new(Int32Array::from(vec![1])))]);
    local.stage("extra/f", vec![("id", longs(&[2])), ("more", longs(&[3]))]);
    local.stage("short/f", vec![("note", texts(&[None]))]);
    local.stage("nanos/f", vec![("id", nanoseconds)]);
    local.upload("junk/f", "not Parquet").send().await.unwrap();
    local
        .refuses(&[
            (&copy("narrow", ""), "DELTA_FAILED_TO_MERGE_FIELDS"),
            (&copy("extra", ""), "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE"),
            (&copy("short", ""), "DELTA_MISSING_NOT_NULL_COLUMN_VALUE"),
            (&copy("nanos", ""), "PARQUET_TYPE_ILLEGAL"),
            (&copy("junk", ""), "FAILED_READ_FILE"),
        ])
        .await;
    let cast = format!("(SELECT CAST(id AS BIGINT) AS id FROM '{VOLUME}/narrow')");
    local.sql(&format!("COPY INTO t FROM {cast} FILEFORMAT = PARQUET")).await;
    local.sql(&copy("extra", "COPY_OPTIONS ('mergeSchema' = 'true')")).await;
    assert_eq!(local.column("SELECT more AS x FROM t").await, json!([null, 3]));
}

#[tokio::test]
async fn a_refused_row_or_validate_loads_and_remembers_nothing() {
    let local = Local::with(&[TABLE, "ALTER TABLE t ADD CONSTRAINT small CHECK (id < 3)"]).await;
    local.stage("b/1", vec![("id", longs(&[1, 2]))]);
    local.stage("b/2", vec![("id", longs(&[3]))]);
    let class = "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES";
    local.refuses(&[(&copy("b", ""), class), (&copy("b", "VALIDATE ALL"), class)]).await;
    assert_eq!(local.sql(&copy("b", "VALIDATE 1 ROWS")).await, json!([{"id": 1, "note": null}]));
    assert_eq!(local.sql("SELECT * FROM t").await, json!([]));
    assert_eq!(loaded(&local, &copy("b", "FILES = ('1')")).await, 2);
}

#[tokio::test]
async fn old_dates_shift_unless_the_rebase_mode_is_corrected() {
    let local = Local::with(&["CREATE TABLE t (x DATE)"]).await;
    let days: ArrayRef = Arc::new(Date32Array::from(vec![-719_162, -141_428, -141_427]));
    local.stage("b/f", vec![("x", days)]);
    let shifted = local.column(&format!("SELECT x FROM parquet.`{VOLUME}/b`")).await;
    assert_eq!(shifted, json!(["0001-01-03", "1582-10-04", "1582-10-15"]));
    local.sql(&copy("b", "FORMAT_OPTIONS ('datetimeRebaseMode' = 'CORRECTED')")).await;
    assert_eq!(
        local.column("SELECT x FROM t").await,
        json!(["0001-01-01", "1582-10-14", "1582-10-15"])
    );
}

#[tokio::test]
async fn read_files_adds_a_rescue_column_and_reads_empty_files() {
    let local = Local::with(&[]).await;
    local.stage("full/f", vec![("id", longs(&[1]))]);
    local.stage("empty/f", vec![("id", longs(&[]))]);
    let read =
        |rest: &str| format!("SELECT * FROM read_files('{VOLUME}/{rest}, format => 'parquet')");
    assert_eq!(local.sql(&read("full'")).await, json!([{"id": 1, "_rescued_data": null}]));
    assert_eq!(local.sql(&read("full', schemaEvolutionMode => 'none'")).await, json!([{"id": 1}]));
    assert_eq!(local.sql(&read("empty'")).await, json!([]));
    local.refuses(&[(&read("gone'"), "CF_PATH_DOES_NOT_EXIST_FOR_READ_FILES")]).await;
}

#[tokio::test]
async fn of_two_racing_copies_of_a_file_one_fails() {
    let local = Local::with(&[TABLE]).await;
    local.stage("b/f", vec![("id", longs(&[1]))]);
    local.inject(json!([{"on": "statement", "do": "hold_before_commit"}]));
    let slow = local.submit(&copy("b", "")).await;
    local.workspace.wait_until_held().await;
    assert_eq!(loaded(&local, &copy("b", "")).await, 1);
    local.workspace.release();
    assert_failed_with(
        &local.outcome(&slow).await,
        "[COPY_INTO_DUPLICATED_FILES_COPY_NOT_ALLOWED]",
    );
    assert_eq!(local.column("SELECT id AS x FROM t").await, json!([1]));
}
