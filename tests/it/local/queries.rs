//! Literals, casts, functions and names in queries.

use serde_json::{Value, json};

use super::Local;

async fn check(cases: &[(&str, Value)]) {
    let local = Local::with(&[]).await;
    for (expression, expected) in cases {
        let found = local.column(&format!("SELECT {expression} AS x")).await;
        assert_eq!(&found[0], expected, "{expression}");
    }
}

#[tokio::test]
async fn literals_follow_databricks() {
    check(&[
        (r"'a\'b\\c\n\%\q'", json!("a'b\\c\n\\%q")),
        (r"'\u00e9\0'", json!("é\0")),
        ("'a''b' \"c\"", json!("abc")),
        (r"r'a\n'", json!(r"a\n")),
        ("'a${x}b'", json!("ab")),
        (r"'a$\{x}b'", json!("a${x}b")),
        ("X'00ff'", json!("AP8=")),
        ("-9223372036854775808 = CAST('-9223372036854775808' AS BIGINT)", json!(true)),
        (
            "array(typeof(1), typeof(1L), typeof(3000000000), typeof(1.50), typeof(1e0), typeof(2S))",
            json!(["int", "bigint", "bigint", "decimal(3,2)", "double", "smallint"]),
        ),
    ])
    .await;
}

/// The expected values are those of Apache Spark 4.3.
#[tokio::test]
async fn text_is_cast_as_in_spark() {
    let noon = "2024-01-05T10:00:00.000Z";
    let cases = [
        ("BOOLEAN", " true ", json!(true)),
        ("BOOLEAN", "on", Value::Null),
        ("INT", "+7", json!(7)),
        ("INT", "42.0", Value::Null),
        ("INT", "2147483648", Value::Null),
        ("DOUBLE", "1.5d", json!(1.5)),
        ("DOUBLE", "-inf", json!("-Infinity")),
        ("DECIMAL(10,2)", "-1.005", json!("-1.01")),
        ("DECIMAL(10,2)", "1e-3", json!("0.00")),
        ("DECIMAL(10,2)", "1e2", json!("100.00")),
        ("DECIMAL(10,2)", "99999999.995", Value::Null),
        ("DATE", "2024-1-5 junk", json!("2024-01-05")),
        ("DATE", "2024", json!("2024-01-01")),
        ("DATE", "20240105", Value::Null),
        ("DATE", "2024-02-30", Value::Null),
        ("TIMESTAMP", "2024-01-05T12:00:00+0200", json!(noon)),
        ("TIMESTAMP", "2024-01-05 11:00:00 Europe/Paris", json!(noon)),
        ("TIMESTAMP", "2024-01-05T10:00", json!(noon)),
        ("TIMESTAMP", "2024-01-05T10:00:00.123456789Z", json!("2024-01-05T10:00:00.123456Z")),
        ("TIMESTAMP", "2024-01-05T10:00Z", Value::Null),
        ("TIMESTAMP", "2024-01-05T23:59:60Z", Value::Null),
        ("TIMESTAMP_NTZ", "2024-01-05T10:00:00+02:00", json!("2024-01-05T10:00:00.000")),
    ];
    let casts = cases.iter().map(|(to, text, _)| format!("try_cast('{text}' AS {to})"));
    let casts: Vec<String> = casts.collect();
    check(&casts.iter().map(String::as_str).zip(cases.map(|it| it.2)).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn operators_and_functions_mean_what_they_do_in_spark() {
    check(&[
        ("7 / 2", json!(3.5)),
        ("NULL <=> NULL", json!(true)),
        ("concat('a', NULL)", Value::Null),
        ("'10' > 9", json!(true)),
        ("TIMESTAMP '9999-12-31 00:00:00' > '0001-01-01'", json!(true)),
        ("current_date() > DATE '2020-01-01' AND now() > '2020-01-01'", json!(true)),
        ("CAST(1e10 AS STRING)", json!("1.0E10")),
        ("'abc' RLIKE '^a' AND 'abc' LIKE 'a%' AND 2 IN (1, 2)", json!(true)),
        ("substr(upper(trim(' abc ')), 2)", json!("BC")),
        ("array(1, 2)[0] + element_at(array(1, 2), -1) + map('k', 4)['k']", json!(7)),
        ("named_struct('Inner', struct(1 AS Leaf)).inner.LEAF", json!(1)),
        ("transform(array(1, 2), a -> transform(array(10), b -> a + b))", json!([[11], [12]])),
        ("transform_values(map('k', '[1]'), (k, v) -> parse_json(v))", json!({"k": [1]})),
        ("exists(array(1, NULL), a -> a > 1)", Value::Null),
        (
            "to_json(parse_json('[12345678901234567890123, 0.1]'))",
            json!("[12345678901234567890123,0.1]"),
        ),
        (r#"parse_json('{"a": [5]}'):a[0]::int"#, json!(5)),
    ])
    .await;
}

#[tokio::test]
async fn names_ignore_case_and_results_keep_it() {
    let local =
        Local::with(&["CREATE TABLE T (`Id` INT, `a``b` INT)", "INSERT INTO t VALUES (1, 2)"])
            .await;
    assert_eq!(local.sql("SELECT * FROM MAIN.default.`t`").await, json!([{"Id": 1, "a`b": 2}]));
    assert_eq!(local.sql("SELECT q.ID, 1, 1 FROM t AS Q").await, json!([{"ID": 1, "1": 1}]));
    assert_eq!(local.sql("SELECT count(*) FROM t").await, json!([{"count(1)": 1}]));
    let select = |name| format!(r"SELECT {name} AS x FROM (SELECT 5 AS IDENTIFIER('`$\{{x}}`')) s");
    assert_eq!(local.column(&select(r"IDENTIFIER('s.`$\{x}`')")).await, json!([5]));
    local.refuses(&[(&select(r"s.IDENTIFIER('`$\{x}`')"), "UNRESOLVED_ROUTINE")]).await;
    let sorted =
        "WITH Few AS (SELECT nullif(id, 1) AS x FROM range(3)) SELECT x FROM few ORDER BY 1";
    assert_eq!(local.column(sorted).await, json!([null, 0, 2]));
}

#[tokio::test]
async fn what_databricks_refuses_is_refused() {
    let local = Local::with(&[]).await;
    local
        .refuses(&[
            ("SELEKT 1", "PARSE_SYNTAX_ERROR"),
            ("SELECT 1; SELECT 2", "PARSE_SYNTAX_ERROR"),
            ("SELECT 'open", "PARSE_SYNTAX_ERROR"),
            ("SELECT arrow_typeof(1)", "UNRESOLVED_ROUTINE"),
            ("SELECT nope FROM range(1)", "UNRESOLVED_COLUMN"),
            ("SELECT * FROM nope", "TABLE_OR_VIEW_NOT_FOUND"),
            ("SELECT :nope", "UNBOUND_SQL_PARAMETER"),
            ("SELECT CAST('x' AS INT)", "CAST_INVALID_INPUT"),
            ("SELECT CAST(300 AS TINYINT)", "CAST_OVERFLOW"),
            ("SELECT 2147483647 + 1", "ARITHMETIC_OVERFLOW"),
            ("SELECT 1 / 0", "DIVIDE_BY_ZERO"),
            ("SELECT parse_json('{')", "MALFORMED_RECORD_IN_PARSING"),
            (r#"SELECT parse_json('{"a": 1, "a": 2}')"#, "MALFORMED_RECORD_IN_PARSING"),
            ("SELECT parse_json('1') = parse_json('1')", "DATATYPE_MISMATCH"),
            (
                "SET spark.databricks.delta.retentionDurationCheck.enabled = false",
                "CONFIG_NOT_AVAILABLE",
            ),
        ])
        .await;
}
