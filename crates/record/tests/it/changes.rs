use arrow_buffer::BooleanBuffer;
use bricksink_record::{Changes, DecodeOptions, Layout, Marker};

use crate::support::{decode, decode_with, outcomes, text};

const TABLE: &str = "id INT, seq INT, name STRING NOT NULL, age INT";

fn bits(bits: Option<&BooleanBuffer>) -> String {
    bits.into_iter().flatten().map(|bit| if bit { '1' } else { '0' }).collect()
}

fn changes(changes: Changes) -> DecodeOptions {
    let changes = Changes { keys: vec!["id".into()], ..changes };
    DecodeOptions { changes: Some(changes), ..DecodeOptions::default() }
}

#[test]
fn absent_is_told_from_null() {
    let options = DecodeOptions { track_absent: true, ..DecodeOptions::default() };
    let lines =
        "{\"a\":1}\n{\"a\":1,\"b\":null}\n{\"b\":1,\"a\":\"x\"}\n{\"a\":1,\"b\":\"\"}\n{\"a\":1}";
    let decoded = decode_with("a INT, b INT, c INT", &options, &Layout::JsonLines, &text(lines));
    let absent: Vec<_> = decoded.absent.iter().map(|column| bits(column.as_ref())).collect();
    assert_eq!(absent, ["", "1001", "1111"]);

    let decoded = decode_with("a INT, b INT", &options, &Layout::csv(["a", "x"]), &text(",1\n1,1"));
    assert_eq!([bits(decoded.absent[0].as_ref()), bits(decoded.absent[1].as_ref())], ["", "11"]);
}

#[test]
fn a_default_excuses_absence_where_absence_is_tracked() {
    let (ddl, lines) = ("a INT, b INT NOT NULL DEFAULT 7", "{\"a\":1}\n{\"b\":null}");
    let options = DecodeOptions { track_absent: true, ..DecodeOptions::default() };
    let decoded = decode_with(ddl, &options, &Layout::JsonLines, &text(lines));
    assert_eq!(outcomes(&decoded), [r#"{"a":1,"b":null}"#, "!not_null"]);
    assert_eq!(outcomes(&decode(ddl, lines)), ["!not_null"; 2]);
}

#[test]
fn a_deletion_needs_only_its_key() {
    let options = changes(Changes {
        sequence: Some("seq".into()),
        delete_when: Some("meta.op=d".parse().unwrap()),
        ..Changes::default()
    });
    let decoded = decode_with(
        TABLE,
        &options,
        &Layout::JsonLines,
        &text(
            r#"
        {"id":1,"seq":1,"meta":{"op":"u"}}
        {"id":2,"name":null,"meta":{"op":"d"}}
        {"age":[1,{}],"id":3,"seq":2,"meta":{"op":"d"}}
        {"id":4,"seq":1,"name":null}
        {"id":5,"name":"a"}
        {"id":6,"seq":1,"age":"x","meta":{"op":"D"}}
        {"id":7,"seq":"x","meta":{"op":"d"}}
        {"id":null,"meta":{"op":"d"}}
        {"id":8,"seq":1,"name":"b"}"#,
        ),
    );
    assert_eq!(
        outcomes(&decoded),
        [
            r#"{"id":1,"seq":1,"name":null,"age":null}"#,
            r#"{"id":2,"seq":null,"name":null,"age":null}"#,
            r#"{"id":3,"seq":2,"name":null,"age":null}"#,
            "!not_null",
            "!not_null",
            "!invalid_value",
            "!invalid_value",
            "!not_null",
            r#"{"id":8,"seq":1,"name":"b","age":null}"#,
        ]
    );
    assert_eq!(bits(decoded.deleted.as_ref()), "0110");
    assert!(decoded.fields.ignored().is_empty());
}

#[test]
fn the_marker_may_be_a_column() {
    let options =
        changes(Changes { delete_when: Some("gone=true".parse().unwrap()), ..Changes::default() });
    let layout = Layout::csv(["id", "gone", "age"]);
    let decoded = decode_with(
        "id INT, gone BOOLEAN, age INT",
        &options,
        &layout,
        &text("1,TRUE,x\n2,false,3\n3,,x"),
    );
    assert_eq!(
        outcomes(&decoded),
        [
            r#"{"id":1,"gone":true,"age":null}"#,
            r#"{"id":2,"gone":false,"age":3}"#,
            "!invalid_value",
        ]
    );
    assert_eq!(bits(decoded.deleted.as_ref()), "10");
}

#[test]
fn every_record_can_be_a_deletion() {
    let options = changes(Changes { delete_all: true, ..Changes::default() });
    let lines = text("{\"id\":1,\"name\":null,\"age\":\"x\"}\n{\"name\":\"a\"}");
    let decoded = decode_with(TABLE, &options, &Layout::JsonLines, &lines);
    assert_eq!(outcomes(&decoded), [r#"{"id":1,"seq":null,"name":null,"age":null}"#, "!not_null"]);
}

#[test]
fn a_null_that_will_be_ignored_passes_not_null() {
    let options = changes(Changes { ignore_nulls: true, ..Changes::default() });
    let decoded =
        decode_with(TABLE, &options, &Layout::JsonLines, &text(r#"{"id":1,"name":null}"#));
    assert_eq!(decoded.batch.num_rows(), 1);
}

#[test]
fn a_marker_needs_a_field_and_a_value() {
    let marker: Marker = "`a=b`.c = x=y".parse().unwrap();
    assert_eq!((marker.field.steps().join("/"), marker.value.as_str()), ("a=b/c".into(), "x=y"));
    assert_eq!(marker.to_string().parse::<Marker>().unwrap(), marker);
    assert!(["op", "op=", "=d"].iter().all(|text| text.parse::<Marker>().is_err()));
}
