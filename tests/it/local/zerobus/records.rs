//! What JSON and protobuf records must look like.

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::json;
use tonic::{Code, Status};

use super::client::{Ephemeral, Service, TABLE, json_batch, json_stream};
use super::wire::*;

const COLUMNS: &str = "id INT NOT NULL, tiny TINYINT, f FLOAT, s STRING, bin BINARY, day DATE, \
    ts TIMESTAMP, price DECIMAL(4,2), v VARIANT, list ARRAY<INT>, map MAP<INT, STRING>, \
    pair STRUCT<a: INT NOT NULL, b: BOOLEAN>";
const FIELDS: &str = "required int32 id = 9; optional int32 tiny = 2; optional string price = 3;
    optional string v = 4; repeated int32 list = 5; map<int32, string> map = 6;
    optional Pair pair = 7; message Pair { required int32 a = 1; optional bool b = 2; }";

#[tokio::test]
async fn json_takes_one_spelling_of_each_type() {
    let service = Service::with_table(COLUMNS).await;
    let bad_members = [
        r#""id":null"#,
        r#""tiny":1"#,
        r#""id":"1""#,
        r#""id":1.0"#,
        r#""id":1,"id":1"#,
        r#""ID":1"#,
        r#""id":1,"other":null"#,
        r#""id":1,"tiny":128"#,
        r#""id":1,"f":"NaN""#,
        r#""id":1,"f":1e39"#,
        r#""id":1,"s":5"#,
        r#""id":1,"bin":"*""#,
        r#""id":1,"day":"2024-01-05""#,
        r#""id":1,"ts":"2024-01-05T10:00:00Z""#,
        r#""id":1,"price":1.5"#,
        r#""id":1,"price":"1.005""#,
        r#""id":1,"price":"100""#,
        r#""id":1,"v":{"a":1}"#,
        r#""id":1,"v":"{""#,
        r#""id":1,"list":1"#,
        r#""id":1,"map":{"x":"y"}"#,
        r#""id":1,"pair":{"b":true}"#,
        r#""id":1,"pair":{"a":1,"c":1}"#,
        r#""id":1} {"id":2"#,
    ];
    for members in bad_members {
        let stream = service.open_json().await;
        stream.batch(json_batch(0, &[format!("{{{members}}}")]));
        assert_eq!(stream.outcome().await, (None, Code::InvalidArgument), "{members}");
    }

    let stream = service.open_json().await;
    let mut record = json!({
        "id": 1, "tiny": -128, "f": 1.5, "s": "é", "bin": "AAE=", "day": 1, "ts": -1,
        "price": "-99.99", "v": "{\"a\":[1]}", "list": [1, null], "map": {"2": null}, "pair": {"a": 1},
    });
    stream.batch(json_batch(0, &[&record]));
    assert_eq!(stream.outcome().await, (Some(0), Code::Ok));
    record["day"] = json!("1970-01-02");
    record["ts"] = json!("1969-12-31T23:59:59.999999Z");
    record["v"] = json!({"a": [1]});
    record["pair"] = json!({"a": 1, "b": null});
    assert_eq!(service.rows().await, json!([record]));
}

#[tokio::test]
async fn a_json_error_gives_the_place_inside_its_record() {
    let service = Service::with_table(COLUMNS).await;
    let stream = service.open_json().await;
    stream.batch(json_batch(0, &["{\"id\":1}", "{\"id\":2,\n \"list\":[1,true]}"]));
    assert_eq!(
        stream.close().await.1.message(),
        "Record decoder/encoder error: expected a value of type int at line 2 column 12. \
         Error Code: 4044, Error State: 3."
    );
}

#[tokio::test]
async fn an_omitted_column_is_null_despite_its_default() {
    let service = Service::with_table("id INT").await;
    service
        .sql(&format!(
            "CREATE OR REPLACE TABLE {TABLE} (id INT, n INT DEFAULT 5) \
         TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')"
        ))
        .await;
    let stream = service.open_json().await;
    stream.ids(&[1]);
    stream.close().await;
    assert_eq!(service.rows().await, json!([{"id": 1, "n": null}]));
}

#[tokio::test]
async fn a_descriptor_must_match_in_names_labels_and_types() {
    let service = Service::with_table(COLUMNS).await;
    let edits = [
        ("required int32 id = 9;", ""),
        ("required int32 id", "optional int32 id"),
        ("optional int32 tiny", "required int32 tiny"),
        ("int32 id", "int64 id"),
        ("int32 id", "sint32 id"),
        ("tiny", "Tiny"),
        ("string price", "double price"),
        ("repeated int32 list", "optional int32 list"),
        ("map<int32, string>", "map<string, string>"),
        ("map<int32, string>", "repeated Pair"),
        ("required int32 a", "optional int32 a"),
        ("bool b", "bool c"),
    ];
    for (right, wrong) in edits {
        let opened = open(&service, &compile(&FIELDS.replace(right, wrong))).await;
        assert_eq!(
            opened.err().map(|it| it.code()),
            Some(Code::InvalidArgument),
            "{right}: {wrong}"
        );
    }
}

#[tokio::test]
async fn protobuf_records_are_read_by_their_descriptor() {
    let service = Service::with_table(COLUMNS).await;
    let descriptor = compile(FIELDS);
    let encode = |text: &str| {
        DynamicMessage::parse_text_format(descriptor.clone(), text).unwrap().encode_to_vec()
    };
    let bad = ["tiny: 1", "id: 1 tiny: 128", "id: 1 price: '1e1'", "id: 1 v: 'x'", "id: 1 pair {}"];
    let (unknown_field, cut_short) = (vec![0x48, 1, 0x50, 1], vec![0x48]);
    for record in bad.map(encode).into_iter().chain([unknown_field, cut_short]) {
        let stream = open(&service, &descriptor).await.unwrap();
        stream.batch(protobuf_batch(vec![record.clone()]));
        assert_eq!(stream.outcome().await, (None, Code::InvalidArgument), "{record:?}");
    }

    // Encoded messages that are joined merge, which gives the map's entries in this order.
    let parts =
        ["id: 0 tiny: 0 list: [3, 1] pair { a: 0 }", "map { key: 9 value: 'x' }", "map { key: 2 }"];
    let stream = open(&service, &descriptor).await.unwrap();
    stream.batch(protobuf_batch(vec![parts.map(encode).concat(), encode("id: 1")]));
    assert_eq!(stream.outcome().await, (Some(0), Code::Ok));
    let query =
        format!("SELECT id, tiny, list, CAST(map AS STRING) AS map, pair FROM {TABLE} ORDER BY id");
    let expected = [
        json!({"id": 0, "tiny": 0, "list": [3, 1], "map": "{9 -> x, 2 -> }", "pair": {"a": 0, "b": null}}),
        json!({"id": 1, "tiny": null, "list": [], "map": "{}", "pair": null}),
    ];
    assert_eq!(service.sql(&query).await, expected);
}

#[tokio::test]
async fn nested_types_may_have_bare_names() {
    let service = Service::with_table(COLUMNS).await;
    let mut descriptor = compile(FIELDS).descriptor_proto().clone();
    for field in &mut descriptor.field {
        field.type_name = field.type_name.as_ref().map(|name| name.replace(".a.b.Row.", ""));
        field.proto3_optional =
            Some(field.label() == prost_types::field_descriptor_proto::Label::Optional);
    }
    assert!(service.open(protobuf_stream(descriptor.encode_to_vec())).await.is_ok());
}

fn compile(fields: &str) -> MessageDescriptor {
    let folder = tempfile::TempDir::new().unwrap();
    let source = format!("syntax = \"proto2\"; package a.b; message Row {{ {fields} }}");
    std::fs::write(folder.path().join("row.proto"), source).unwrap();
    let files = protox::compile(["row.proto"], [folder.path()]).unwrap();
    DescriptorPool::from_file_descriptor_set(files).unwrap().get_message_by_name("a.b.Row").unwrap()
}

async fn open(service: &Service, descriptor: &MessageDescriptor) -> Result<Ephemeral, Status> {
    service.open(protobuf_stream(descriptor.descriptor_proto().encode_to_vec())).await
}

fn protobuf_stream(descriptor: Vec<u8>) -> CreateIngestStreamRequest {
    let (descriptor_proto, record_type) = (Some(descriptor), Some(RecordType::Proto.into()));
    CreateIngestStreamRequest { descriptor_proto, record_type, ..json_stream() }
}

fn protobuf_batch(records: Vec<Vec<u8>>) -> IngestRecordBatchRequest {
    let batch = ProtoEncodedRecordBatch { records };
    let batch = Some(ingest_record_batch_request::Batch::ProtoEncodedBatch(batch));
    IngestRecordBatchRequest { offset_id: Some(0), batch }
}
