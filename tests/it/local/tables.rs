//! Creating and altering tables, and what holds for every write.

use serde_json::json;

use super::Local;

const LOCATION: &str =
    "CREATE EXTERNAL LOCATION lake URL 's3://bucket/lake' WITH (STORAGE CREDENTIAL key)";

#[tokio::test]
async fn constraints_hold_and_one_bad_row_fails_the_write() {
    let local = Local::with(&[
        "CREATE TABLE t (id INT NOT NULL, n INT, tags ARRAY<VARCHAR(2)>, s STRUCT<a: INT NOT NULL>, c CHAR(3))",
        "ALTER TABLE t ADD CONSTRAINT Positive CHECK (n > 0)",
    ])
    .await
    .restart()
    .await;
    let check = "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES";
    local
        .refuses(&[
            (
                "INSERT INTO t (id, n) VALUES (1, 1), (NULL, 1)",
                "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
            ),
            ("INSERT INTO t (n) VALUES (1)", "DELTA_MISSING_NOT_NULL_COLUMN_VALUE"),
            ("INSERT INTO t (id, n) VALUES (1, 1), (2, 0)", check),
            ("INSERT INTO t (id, n) VALUES (1, NULL)", check),
            (
                "INSERT INTO t (id, n, tags) VALUES (1, 1, array('abc'))",
                "DELTA_EXCEED_CHAR_VARCHAR_LIMIT",
            ),
            (
                "INSERT INTO t (id, n, s) VALUES (1, 1, struct(NULL))",
                "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
            ),
            ("INSERT INTO t (id, n) VALUES (1, 3000000000)", "DELTA_CAST_OVERFLOW_IN_TABLE_WRITE"),
            ("INSERT INTO t VALUES (1)", "INSERT_COLUMN_ARITY_MISMATCH"),
        ])
        .await;
    local.sql("ALTER TABLE t DROP CONSTRAINT positive").await;
    local.sql("INSERT INTO t (id, n, tags, c) VALUES (1, 0, array('éé'), 'a')").await;
    let stored = json!([{"id": 1, "n": 0, "tags": ["éé"], "s": null, "c": "a  "}]);
    assert_eq!(local.sql("SELECT * FROM t").await, stored);
    let again = "ALTER TABLE t ADD CONSTRAINT positive CHECK (n > 0)";
    local.refuses(&[(again, "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION")]).await;
}

#[tokio::test]
async fn the_table_fills_defaults_identities_and_generated_columns() {
    let local = Local::with(&[
        "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY 5), n INT,
         twice INT GENERATED ALWAYS AS (n * 2), note STRING DEFAULT 'it\\'s', must INT DEFAULT 7 NOT NULL)
         TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')",
        "INSERT INTO t (n) VALUES (1)",
    ])
    .await
    .restart()
    .await;
    local.sql("INSERT INTO t (n, note, must) VALUES (2, NULL, DEFAULT)").await;
    local.sql("UPDATE t SET n = 3 WHERE n = 2").await;
    let rows = json!([
        {"id": 10, "n": 1, "twice": 2, "note": "it's", "must": 7},
        {"id": 15, "n": 3, "twice": 6, "note": null, "must": 7},
    ]);
    assert_eq!(local.sql("SELECT * FROM t ORDER BY id").await, rows);
    local
        .refuses(&[
            (
                "INSERT INTO t (id) VALUES (1)",
                "DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED",
            ),
            ("UPDATE t SET id = 1", "DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED"),
            ("INSERT INTO t (n, twice) VALUES (1, 3)", "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES"),
            ("UPDATE t SET must = NULL", "DELTA_NOT_NULL_CONSTRAINT_VIOLATED"),
        ])
        .await;
}

#[tokio::test]
async fn features_must_be_turned_on_before_columns_need_them() {
    let local = Local::with(&[
        "CREATE TABLE t (id INT, items ARRAY<STRUCT<a: INT>>) CLUSTER BY (id)",
        "INSERT INTO t VALUES (1, array(struct(2)))",
        "CREATE TABLE IF NOT EXISTS t (other STRING)",
    ])
    .await;
    let add = "ALTER TABLE t ADD COLUMNS (`a b` STRING, items.element.at TIMESTAMP_NTZ)";
    local
        .refuses(&[
            (add, "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES"),
            (
                "ALTER TABLE t ADD COLUMNS (at TIMESTAMP_NTZ)",
                "DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT",
            ),
            ("ALTER TABLE t ADD COLUMNS (ID INT)", "FIELD_ALREADY_EXISTS"),
            ("ALTER TABLE t DROP COLUMN id", "DELTA_UNSUPPORTED_DROP_COLUMN"),
            ("CREATE TABLE t (id INT)", "TABLE_OR_VIEW_ALREADY_EXISTS"),
            (
                "CREATE TABLE u (n INT DEFAULT 1)",
                "WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED",
            ),
            ("CREATE TABLE `../u` (n INT)", "INVALID_PARAMETER_VALUE"),
        ])
        .await;
    let features =
        "'delta.columnMapping.mode' = 'name', 'delta.feature.timestampNtz' = 'supported'";
    local.sql(&format!("ALTER TABLE t SET TBLPROPERTIES ({features})")).await;
    local.sql(add).await;
    local.sql("ALTER TABLE t RENAME COLUMN id TO key").await;
    local.sql("INSERT INTO t VALUES (2, array(struct(3, '2024-01-05')), 'x')").await;
    let rows = json!([
        {"key": 1, "items": [{"a": 2, "at": null}], "a b": null},
        {"key": 2, "items": [{"a": 3, "at": "2024-01-05T00:00:00.000"}], "a b": "x"},
    ]);
    assert_eq!(local.sql("SELECT * FROM t ORDER BY key").await, rows);
}

#[tokio::test]
async fn a_schema_goes_with_its_contents_only_on_cascade() {
    let local =
        Local::with(&["CREATE SCHEMA s", "CREATE VOLUME s.v", "CREATE TABLE s.t AS SELECT 1 AS n"])
            .await;
    assert_eq!(local.sql("SHOW TABLES IN s").await, json!([{"database": "s", "tableName": "t"}]));
    local.refuses(&[("DROP SCHEMA s", "SCHEMA_NOT_EMPTY")]).await;
    local.sql("DROP SCHEMA s CASCADE").await;
    local.sql("DROP TABLE IF EXISTS s.t").await;
    assert!(!local.workspace.table_path("main.s.t").exists());
    assert!(!local.workspace.volume_path("main.s.v").exists());
}

#[tokio::test]
async fn an_external_table_leaves_its_rows_for_the_next_one() {
    let at = "LOCATION 's3://bucket/lake/t'";
    let create = format!("CREATE TABLE t {at} AS SELECT 1 AS x");
    let local = Local::with(&[LOCATION, &create, "DROP TABLE t"]).await;
    local
        .refuses(&[
            (&create, "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION"),
            (&format!("CREATE TABLE t (y STRING) {at}"), "DELTA_CREATE_TABLE_SCHEME_MISMATCH"),
            (
                "CREATE TABLE t (x INT) LOCATION 's3://bucket/lakeside'",
                "NO_PARENT_EXTERNAL_LOCATION_FOR_PATH",
            ),
            ("CREATE TABLE t (x INT) LOCATION 's3://bucket/lake/../..'", "INVALID_PARAMETER_VALUE"),
        ])
        .await;
    local.sql(&format!("CREATE TABLE u (x INT) {at}")).await;
    assert_eq!(local.column("SELECT x FROM u").await, json!([1]));
}

#[tokio::test]
async fn vacuum_keeps_to_the_retention_period() {
    let local =
        Local::with(&["CREATE TABLE t AS SELECT 1 AS x", "INSERT OVERWRITE t VALUES (2)"]).await;
    let data_files =
        || local.workspace.table_path("main.default.t").read_dir().unwrap().count() - 1;
    local.refuses(&[("VACUUM t RETAIN 0 HOURS", "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT")]).await;
    local.sql("VACUUM t").await;
    assert_eq!(data_files(), 2);
    local.sql("ALTER TABLE t SET TBLPROPERTIES (delta.deletedFileRetentionDuration = 'interval 0 hours')").await;
    local.sql("VACUUM t RETAIN 0 HOURS").await;
    assert_eq!(data_files(), 1);
    assert_eq!(local.column("SELECT x FROM t").await, json!([2]));
    let history = local.sql("DESCRIBE HISTORY t").await;
    let operations: Vec<_> =
        history.as_array().unwrap().iter().map(|it| &it["operation"]).collect();
    assert_eq!(operations, ["SET TBLPROPERTIES", "WRITE", "CREATE TABLE AS SELECT"]);
}
