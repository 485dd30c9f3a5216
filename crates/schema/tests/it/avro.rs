use bricksink_schema::{Error, ErrorKind, MAX_DEPTH, Schema};
use serde_json::{Value, json};

fn record(fields: Value) -> Result<Schema, Error> {
    let avro = json!({"type": "record", "name": "Row", "namespace": "shop", "fields": fields});
    Schema::from_text(&format!("\u{feff}\n{avro:#}"))
}

fn column(avro: &Value) -> Result<String, Error> {
    record(json!([{"name": "a", "type": avro}])).map(|schema| schema.to_ddl())
}

#[test]
fn types_map_as_in_spark() {
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    for (avro, ddl) in [
        (json!("long"), "BIGINT NOT NULL"),
        (json!(["null", "string"]), "STRING"),
        (json!([{"type": "bytes"}, {"type": "null"}]), "BINARY"),
        (json!(["int", "null", "long"]), "BIGINT"),
        (json!(["float", "double"]), "DOUBLE NOT NULL"),
        (json!(["null", logical("int", "date")]), "DATE"),
        (json!(["null", logical("long", "timestamp-millis")]), "TIMESTAMP"),
        (json!(["null", logical("long", "local-timestamp-micros")]), "TIMESTAMP_NTZ"),
        (json!(["null", logical("string", "uuid")]), "STRING"),
        (json!(["null", logical("int", "time-millis")]), "INT"),
        (json!({"type": "enum", "name": "E", "symbols": ["A"]}), "STRING NOT NULL"),
        (
            json!({"type": "fixed", "name": "F", "size": 8, "logicalType": "decimal",
                   "precision": 12, "scale": 2}),
            "DECIMAL(12,2) NOT NULL",
        ),
        (
            json!(["null", {"type": "map", "values": {"type": "array", "items": "boolean"}}]),
            "MAP<STRING, ARRAY<BOOLEAN>>",
        ),
    ] {
        assert_eq!(column(&avro).unwrap(), format!("a {ddl}"), "{avro}");
    }
}

#[test]
fn named_types_are_found_by_short_and_full_name() {
    let point =
        json!({"type": "record", "name": "Point", "fields": [{"name": "x", "type": "int"}]});
    let schema = record(json!([
        {"name": "a", "type": ["null", point], "doc": "Start"},
        {"name": "b", "type": ["null", "Point"]},
        {"name": "c", "type": ["null", "shop.Point"]},
    ]));
    let point = "STRUCT<x: INT NOT NULL>";
    assert_eq!(
        schema.unwrap().to_ddl(),
        format!("a {point} COMMENT 'Start', b {point}, c {point}")
    );
}

#[test]
fn what_no_column_can_hold_is_refused_by_name() {
    for avro in [json!(["string", "int"]), json!(["null", "Row"]), json!("Nope"), json!("null")] {
        let error = column(&avro).unwrap_err();
        assert_eq!(
            (error.kind(), error.column()),
            (ErrorKind::UnsupportedType, Some("a")),
            "{avro}"
        );
    }
    assert_eq!(Schema::from_text("{\"type\":").unwrap_err().kind(), ErrorKind::Syntax);
    assert_eq!(Schema::from_avro("\"int\"").unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth: usize| {
        let open = r#"{"type":"record","name":"R","fields":[{"name":"a","type":["null","#;
        format!("{}\"int\"{}", open.repeat(depth + 1), "]}]}".repeat(depth + 1))
    };
    assert!(Schema::from_avro(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(Schema::from_avro(&nested(MAX_DEPTH + 1)).unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn names_cannot_expand_without_bound() {
    let doubling = (0..60).map(|n| {
        let inner = if n == 0 { "int".to_owned() } else { format!("T{}", n - 1) };
        let fields = json!([{"name": "x", "type": inner}, {"name": "y", "type": inner}]);
        let doubled = json!({"type": "record", "name": format!("T{n}"), "fields": fields});
        json!({"name": format!("c{n}"), "type": doubled})
    });
    assert_eq!(record(doubling.collect()).unwrap_err().kind(), ErrorKind::TooLarge);
}
