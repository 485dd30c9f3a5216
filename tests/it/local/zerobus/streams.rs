//! Opening, offsets, sizes, acknowledgements and bad records on an ephemeral stream.

use serde_json::json;
use tonic::Code;

use super::client::{Service, TABLE, acknowledged, id_batch, json_batch, json_stream};
use super::wire::ephemeral_stream_request::Payload;
use super::wire::*;

#[tokio::test]
async fn acknowledged_rows_are_in_the_table_and_survive_a_restart() {
    let service = Service::with_table("id INT").await;
    let mut stream = service.open_json().await;
    stream.batch(id_batch(0, &[1, 2]));
    assert_eq!(acknowledged(&stream.next().await.unwrap().unwrap()), Some(0));
    assert_eq!(service.ids().await, [1, 2]);

    let record = Some(ingest_record_request::Record::JsonRecord(r#"{"id":3}"#.into()));
    stream.ask(Payload::IngestRecord(IngestRecordRequest { offset_id: Some(1), record }));
    assert_eq!(stream.outcome().await, (Some(1), Code::Ok));

    let endpoint = service.endpoint();
    let service = service.restarted().await;
    assert_eq!(service.endpoint(), endpoint);
    assert_eq!(service.ids().await, [1, 2, 3]);
}

#[tokio::test]
async fn a_stream_needs_a_record_type_that_fits_its_descriptor() {
    let service = Service::with_table("id INT").await;
    let cases = [
        (Some(0), None, Code::InvalidArgument),
        (Some(3), None, Code::InvalidArgument),
        (None, None, Code::InvalidArgument),
        (Some(1), Some(vec![0xff]), Code::InvalidArgument),
        (Some(2), Some(Vec::new()), Code::InvalidArgument),
        (Some(4), None, Code::Unimplemented),
    ];
    for (record_type, descriptor_proto, code) in cases {
        let create = CreateIngestStreamRequest { record_type, descriptor_proto, ..json_stream() };
        assert_eq!(service.open(create).await.err().unwrap().code(), code, "{record_type:?}");
    }
}

#[tokio::test]
async fn a_message_out_of_place_ends_the_stream() {
    let service = Service::with_table("id INT").await;
    let protobuf = ProtoEncodedRecordBatch { records: vec![vec![8, 1]] };
    let batch = Some(ingest_record_batch_request::Batch::ProtoEncodedBatch(protobuf));
    let batches = [
        id_batch(0, &[2]),
        id_batch(2, &[2]),
        id_batch(1, &[]),
        IngestRecordBatchRequest { offset_id: None, ..id_batch(1, &[2]) },
        IngestRecordBatchRequest { offset_id: Some(1), batch },
    ];
    let cases = batches.into_iter().map(Payload::IngestRecordBatch);
    for case in cases.chain([Payload::CreateStream(json_stream())]) {
        let mut stream = service.open_json().await;
        stream.ids(&[1]);
        stream.next().await.unwrap();
        stream.ask(case.clone());
        assert_eq!(stream.close().await.1.code(), Code::InvalidArgument, "{case:?}");
    }
    assert_eq!(service.ids().await, [1; 6]);
}

#[tokio::test]
async fn a_message_holds_ten_mebibytes_of_records() {
    let service = Service::with_table("s STRING").await;
    let limit = 10 << 20;
    for (bytes, code) in
        [(limit, Code::Ok), (limit + 1, Code::OutOfRange), (2 * limit, Code::OutOfRange)]
    {
        let stream = service.open_json().await;
        stream.batch(json_batch(0, &[format!(r#"{{"s":"{}"}}"#, "x".repeat(bytes - 8))]));
        assert_eq!(stream.close().await.1.code(), code, "{bytes} bytes");
    }
    assert_eq!(service.sql(&format!("SELECT count(*) AS n FROM {TABLE}")).await, [json!({"n": 1})]);
}

#[tokio::test]
async fn a_bad_record_ends_the_stream_and_earlier_messages_meet_each_fate() {
    let service = Service::with_table("id INT, code VARCHAR(2)").await;
    service.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT small CHECK (id < 100)")).await;
    let fates =
        [("stored", None, &[1, 2][..]), ("lost", None, &[]), ("acknowledged", Some(1), &[1, 2])];
    for bad in [json!({"id": "777"}), json!({"id": 777}), json!({"id": 5, "code": "777"})] {
        for (fate, last_offset, stored) in fates {
            // The delay makes all four messages share a commit.
            let slow = json!({"on": "ingest", "do": "slow", "ms": 300});
            service.script(json!({"unacknowledged": fate, "rules": [slow]}));
            let stream = service.open_json().await;
            stream.ids(&[1, 2]);
            stream.batch(json_batch(2, &[json!({"id": 3}), bad.clone()]));
            stream.batch(id_batch(3, &[4]));

            let (offset, status) = stream.close().await;
            assert_eq!(
                (offset, status.code()),
                (last_offset, Code::InvalidArgument),
                "{bad} {fate}"
            );
            let message = status.message();
            assert!(message.starts_with("Record decoder/encoder error:"), "{message}");
            assert!(!message.contains("777"), "{message}");
            assert_eq!(service.ids().await, stored, "{bad} {fate}");
            service.sql(&format!("TRUNCATE TABLE {TABLE}")).await;
        }
    }
}

#[tokio::test]
async fn by_default_the_fates_take_turns() {
    let service = Service::with_table("id INT").await;
    service.script(json!({"rules": [{"on": "ingest", "do": "slow", "ms": 60_000, "times": 0}]}));
    let mut offsets = Vec::new();
    for id in 1..=3 {
        let stream = service.open_json().await;
        stream.ids(&[id, i64::MAX]);
        offsets.push(stream.close().await.0);
    }
    assert_eq!((offsets, service.ids().await), (vec![None, None, Some(0)], vec![1, 3]));
}

#[tokio::test]
async fn only_a_new_stream_knows_a_new_column() {
    let service = Service::with_table("id INT").await;
    let mut old = service.open_json().await;
    service.sql(&format!("ALTER TABLE {TABLE} ADD COLUMNS (added INT)")).await;
    old.ids(&[1]);
    assert_eq!(acknowledged(&old.next().await.unwrap().unwrap()), Some(0));
    let record = [json!({"id": 2, "added": 7})];
    old.batch(json_batch(1, &record));
    assert_eq!(old.close().await.1.code(), Code::InvalidArgument);

    let new = service.open_json().await;
    new.batch(json_batch(0, &record));
    assert_eq!(new.outcome().await, (Some(0), Code::Ok));
    assert_eq!(service.rows().await, json!([{"id": 1, "added": null}, {"id": 2, "added": 7}]));
}
