//! A row with a hard value of every type, and the server's own judgement of what it stored.

use anyhow::{Result, ensure};

use crate::trial::Trial;

/// A column's name, its type, its value in JSON, and SQL that is true of that value.
const COLUMNS: [[&str; 4]; 17] = [
    ["id", "INT", "1", "id = 1"],
    ["flag", "BOOLEAN", "true", "flag"],
    ["tiny", "TINYINT", "-128", "tiny = -128"],
    ["small", "SMALLINT", "32767", "small = 32767"],
    ["big", "BIGINT", "9223372036854775807", "CAST(big AS STRING) = '9223372036854775807'"],
    ["single", "FLOAT", "0.1", "single = CAST('0.1' AS FLOAT)"],
    ["twice", "DOUBLE", "1e-300", "twice = CAST('1e-300' AS DOUBLE)"],
    [
        "price",
        "DECIMAL(38,2)",
        "123456789012345678901234567890.01",
        "CAST(price AS STRING) = '123456789012345678901234567890.01'",
    ],
    ["words", "STRING", r#""é😀 \"a\"""#, r#"words = 'é😀 "a"'"#],
    ["bytes", "BINARY", r#""/wA=""#, "bytes = unbase64('/wA=')"],
    ["born", "DATE", r#""0001-01-01""#, "CAST(born AS STRING) = '0001-01-01'"],
    [
        "instant",
        "TIMESTAMP",
        r#""1500-01-05T10:00:00.000001Z""#,
        "instant = CAST('1500-01-05T10:00:00.000001Z' AS TIMESTAMP)",
    ],
    [
        "wall",
        "TIMESTAMP_NTZ",
        r#""1850-03-31 02:30:00.123456""#,
        "CAST(wall AS STRING) = '1850-03-31 02:30:00.123456'",
    ],
    ["loose", "VARIANT", r#"{"a":[1,"x",null]}"#, r#"to_json(loose) = '{"a":[1,"x",null]}'"#],
    ["tags", "ARRAY<STRING>", r#"["","b"]"#, r#"to_json(tags) = '["","b"]'"#],
    ["counts", "MAP<STRING, INT>", r#"{"k":1}"#, r#"to_json(counts) = '{"k":1}'"#],
    [
        "nested",
        "STRUCT<n: INT, v: VARIANT>",
        r#"{"n":1,"v":[true]}"#,
        "nested.n = 1 AND to_json(nested.v) = '[true]'",
    ],
];

/// What a load of [`record`] needs.
pub(crate) const OPTION: &str = "--binary=base64";

pub(crate) fn create_table(trial: &Trial) -> Result<()> {
    let columns = COLUMNS.map(|[name, data_type, ..]| format!("{name} {data_type}")).join(", ");
    trial.sql(&format!("CREATE TABLE THE_TABLE ({columns})")).map(drop)
}

pub(crate) fn record() -> String {
    format!("{{{}}}\n", COLUMNS.map(|[name, _, json, _]| format!("\"{name}\":{json}")).join(","))
}

/// The flags with which `edit` gives a row these values.
pub(crate) fn assignments() -> Vec<String> {
    let text = |json: &str| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
    COLUMNS.iter().map(|[name, _, json, _]| format!("--set={name}={}", text(json))).collect()
}

/// Fails unless the table has exactly so many rows, each with these values.
pub(crate) fn expect_rows(trial: &Trial, count: usize) -> Result<()> {
    let tests = COLUMNS.map(|[name, .., test]| format!("({test}) AS is_{name}")).join(", ");
    let rows = trial.sql(&format!("SELECT {tests} FROM THE_TABLE"))?;
    ensure!(rows.len() == count, "the table has {} rows, not {count}", rows.len());
    for row in rows {
        let wrong = COLUMNS.iter().zip(row).filter(|(_, holds)| holds.as_deref() != Some("true"));
        let wrong = Vec::from_iter(wrong.map(|([.., test], _)| *test));
        ensure!(wrong.is_empty(), "a value changed, since this is false: {}", wrong.join("; "));
    }
    Ok(())
}
