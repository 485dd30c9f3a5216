//! Persistent streams: watermarks, fencing and retirement.

use serde_json::json;
use tonic::{Code, Status};
use tonic_prost::ProstCodec;

use super::client::{Duplex, Service, TABLE, id_batch, json_stream};
use super::wire::persistent_stream_request::Payload as Ask;
use super::wire::persistent_stream_response::Payload as Answer;
use super::wire::*;

type Persistent = Duplex<PersistentStreamRequest, PersistentStreamResponse>;

#[tokio::test]
async fn the_watermark_is_stored_with_the_rows() {
    let service = Service::with_table("id INT").await;
    let (_, id) = create(&service).await;
    let (stream, watermark) = resume(&service, &id).await.unwrap();
    assert_eq!(watermark, None);

    service.script(json!({"rules": [{"on": "ingest", "nth": 2, "do": "lose_reply"}]}));
    (0..3).for_each(|offset| send(&stream, offset, offset + 10));
    assert_ne!(stream.finish().await.1.code(), Code::Ok);

    let service = service.restarted().await;
    let (stream, watermark) = resume(&service, &id).await.unwrap();
    assert_eq!((watermark, service.ids().await), (Some(1), vec![10, 11]));
    send(&stream, 1, 11);
    assert_eq!(stream.finish().await.1.code(), Code::InvalidArgument, "offsets never go back");

    let (stream, _) = resume(&service, &id).await.unwrap();
    send(&stream, 2, 11);
    assert_eq!(stream.finish().await.1.code(), Code::Ok);
    assert_eq!(service.ids().await, [10, 11, 11], "old data under a new offset is new");
}

#[tokio::test]
async fn resuming_shuts_out_the_older_connection() {
    let service = Service::with_table("id INT").await;
    let (older, id) = create(&service).await;
    let (newer, _) = resume(&service, &id).await.unwrap();
    send(&older, 0, 1);
    assert_eq!(older.finish().await.1.code(), Code::Aborted);
    send(&newer, 0, 2);
    assert_eq!(newer.finish().await.1.code(), Code::Ok);
    assert_eq!(service.ids().await, [2]);
}

#[tokio::test]
async fn a_retired_stream_is_gone_for_good() {
    let service = Service::with_table("id INT").await;
    let (stream, id) = create(&service).await;
    retire(&service, &id).await.unwrap();
    retire(&service, &id).await.unwrap();
    send(&stream, 0, 1);
    assert_eq!(stream.finish().await.1.code(), Code::Aborted);

    let service = service.restarted().await;
    assert_eq!(resume(&service, &id).await.err().unwrap().code(), Code::NotFound);
    assert_eq!(service.ids().await, [0; 0]);
}

#[tokio::test]
async fn a_stream_keeps_its_table_and_its_record_type() {
    let mut service = Service::with_table("id INT").await;
    let (_, id) = create(&service).await;
    let descriptor =
        prost_types::DescriptorProto { name: Some("Row".into()), ..Default::default() };
    let descriptor_proto = Some(prost::Message::encode_to_vec(&descriptor));
    let as_protobuf =
        ResumeIngestStreamRequest { descriptor_proto, record_type: Some(1), ..resumption(&id) };
    let refusal = start(&service, Ask::ResumeStream(as_protobuf)).await.err().unwrap();
    assert!(refusal.message().contains("another record type"), "{refusal}");

    service.sql("CREATE TABLE main.default.other (id INT)").await;
    service.aim_at("main.default.other").await;
    assert_eq!(resume(&service, &id).await.err().unwrap().code(), Code::InvalidArgument);

    service.sql(&format!("DROP TABLE {TABLE}")).await;
    service.sql(&format!("CREATE TABLE {TABLE} (id INT)")).await;
    service.aim_at(TABLE).await;
    assert_eq!(resume(&service, &id).await.err().unwrap().code(), Code::NotFound);
}

async fn start(service: &Service, first: Ask) -> Result<(Persistent, Answer), Status> {
    let path = "/databricks.zerobus.Zerobus/PersistentStream";
    let mut stream: Persistent = service.call(service.connect().await, path).await?;
    stream.send(PersistentStreamRequest { payload: Some(first) });
    let answer = stream.next().await?.unwrap().payload.unwrap();
    Ok((stream, answer))
}

async fn create(service: &Service) -> (Persistent, String) {
    let create = CreatePersistentStreamRequest { create_stream: Some(json_stream()) };
    match start(service, Ask::CreateStream(create)).await.unwrap() {
        (stream, Answer::CreateStreamResponse(created)) => (stream, created.stream_id.unwrap()),
        (_, other) => panic!("{other:?}"),
    }
}

fn resumption(id: &str) -> ResumeIngestStreamRequest {
    let identifier = Some(resume_ingest_stream_request::Identifier::StreamId(id.into()));
    let record_type = Some(RecordType::Json.into());
    ResumeIngestStreamRequest { identifier, record_type, descriptor_proto: None }
}

async fn resume(service: &Service, id: &str) -> Result<(Persistent, Option<i64>), Status> {
    match start(service, Ask::ResumeStream(resumption(id))).await? {
        (stream, Answer::ResumeStreamResponse(it)) => Ok((stream, it.last_committed_offset)),
        (_, other) => panic!("{other:?}"),
    }
}

async fn retire(service: &Service, id: &str) -> Result<RetireStreamResponse, Status> {
    let identifier = Some(retire_stream_request::Identifier::StreamId(id.into()));
    let request =
        service.request(RetireStreamRequest { table_name: Some(TABLE.into()), identifier });
    let path = "/databricks.zerobus.Zerobus/RetireStream".parse().unwrap();
    Ok(service.connect().await.unary(request, path, ProstCodec::default()).await?.into_inner())
}

fn send(stream: &Persistent, offset: i64, id: i64) {
    let payload = Some(Ask::IngestRecordBatch(id_batch(offset, &[id])));
    stream.send(PersistentStreamRequest { payload });
}
