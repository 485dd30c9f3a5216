//! Arrow Flight: schemas, compression and acknowledgements.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, LargeStringArray, RecordBatch};
use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::{FlightData, PutResult};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::IpcWriteOptions;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use futures::{TryStreamExt, stream};
use serde_json::{Value, json};
use tonic::codec::CompressionEncoding;
use tonic::{Code, Status};

use super::client::{Duplex, Service};

const COLUMNS: &str = "id INT NOT NULL, s STRING, price DECIMAL(4,2), at TIMESTAMP";
const PATH: &str = "/arrow.flight.protocol.FlightService/DoPut";

#[tokio::test]
async fn batches_arrive_under_each_compression() {
    let service = Service::with_table(COLUMNS).await;
    let codecs = [None, Some(CompressionType::ZSTD), Some(CompressionType::LZ4_FRAME), None];
    for (id, codec) in (0..).zip(codecs) {
        let mut grpc = service.connect().await;
        if id == 3 {
            grpc = grpc.send_compressed(CompressionEncoding::Zstd);
        }
        let stream: Duplex<_, PutResult> = service.call(grpc, PATH).await.unwrap();
        let batches = [batch(&[id; 500], "1.50"), batch(&[id], "1.5")];
        messages(&batches, codec).await.into_iter().for_each(|message| stream.send(message));

        let (answers, status) = stream.finish().await;
        assert_eq!(status.code(), Code::Ok, "{status}");
        assert_eq!(metadata(&answers[0]), json!({"ack_up_to_offset": -1, "ack_up_to_records": 0}));
        let last = metadata(answers.last().unwrap());
        assert_eq!(last, json!({"ack_up_to_offset": 1, "ack_up_to_records": 501}));
    }
    let rows =
        (0..4).map(|id| vec![json!({"id": id, "s": null, "price": "1.50", "at": null}); 501]);
    assert_eq!(service.rows().await, json!(rows.flatten().collect::<Vec<_>>()));
}

#[tokio::test]
async fn a_schema_that_does_not_fit_is_refused_with_its_cause() {
    let service = Service::with_table(COLUMNS).await;
    let id = || Field::new("id", DataType::Int32, false);
    let field = |name, data_type| Field::new(name, data_type, true);
    let text = |name| field(name, DataType::LargeUtf8);
    let cases = [
        (vec![id(), text("other")], "FIELD_NOT_IN_TABLE"),
        (vec![text("s")], "MISSING_REQUIRED_COLUMN"),
        (vec![text("s"), id()], "FIELD_OUT_OF_ORDER"),
        (vec![id(), text("s"), text("a"), text("b"), text("c")], "FIELD_COUNT_MISMATCH"),
        (vec![field("id", DataType::Int32)], "TYPE_INCOMPATIBLE"),
        (vec![id(), field("s", DataType::Utf8)], "TYPE_INCOMPATIBLE"),
        (vec![id(), field("price", DataType::Decimal128(4, 2))], "TYPE_INCOMPATIBLE"),
        (
            vec![id(), field("at", DataType::Timestamp(TimeUnit::Microsecond, None))],
            "TYPE_INCOMPATIBLE",
        ),
    ];
    for (fields, cause) in cases {
        let empty = RecordBatch::new_empty(Arc::new(Schema::new(fields)));
        let (answers, status) = put(&service, messages(&[empty], None).await).await;
        assert_eq!((answers.len(), status.code()), (0, Code::InvalidArgument), "{cause}");
        let details = String::from_utf8_lossy(status.details());
        assert!(
            details.contains("SCHEMA_VALIDATION_FAILED") && details.contains(cause),
            "{details}"
        );
    }
}

#[tokio::test]
async fn a_gap_or_a_bad_value_ends_the_stream() {
    let service = Service::with_table(COLUMNS).await;
    let mut gap = messages(&[batch(&[1], "1"), batch(&[2], "1")], None).await;
    gap.remove(1);
    for messages in [gap, messages(&[batch(&[1], "100")], None).await] {
        assert_eq!(put(&service, messages).await.1.code(), Code::InvalidArgument);
    }
    assert_eq!(service.ids().await, [0; 0]);
}

#[tokio::test]
async fn the_close_signal_is_an_acknowledgement_with_a_duration() {
    let service = Service::with_table(COLUMNS).await;
    service.script(json!({"rules": [{"on": "ingest", "do": "rotate", "ms": 60_000}]}));
    let (answers, _) = put(&service, messages(&[batch(&[1], "1")], None).await).await;
    let expected = [
        json!({"ack_up_to_offset": -1, "ack_up_to_records": 0, "close_stream_duration_ms": 60_000}),
        json!({"ack_up_to_offset": 0, "ack_up_to_records": 1}),
    ];
    assert_eq!(answers[1..].iter().map(metadata).collect::<Vec<_>>(), expected);
}

fn batch(ids: &[i32], price: &str) -> RecordBatch {
    let prices: ArrayRef = Arc::new(LargeStringArray::from(vec![price; ids.len()]));
    let ids: ArrayRef = Arc::new(Int32Array::from(ids.to_vec()));
    RecordBatch::try_from_iter([("id", ids), ("price", prices)]).unwrap()
}

/// The schema, and then each batch under its offset.
async fn messages(batches: &[RecordBatch], codec: Option<CompressionType>) -> Vec<FlightData> {
    let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
    let encoder = FlightDataEncoderBuilder::new().with_options(options);
    let encoded = encoder.build(stream::iter(Vec::from_iter(batches.iter().cloned().map(Ok))));
    let mut messages: Vec<FlightData> = encoded.try_collect().await.unwrap();
    for (offset, message) in messages[1..].iter_mut().enumerate() {
        message.app_metadata = json!({"offset_id": offset}).to_string().into();
    }
    messages
}

async fn put(service: &Service, messages: Vec<FlightData>) -> (Vec<PutResult>, Status) {
    let stream = service.call(service.connect().await, PATH).await.unwrap();
    messages.into_iter().for_each(|message| stream.send(message));
    stream.finish().await
}

fn metadata(answer: &PutResult) -> Value {
    serde_json::from_slice(&answer.app_metadata).unwrap()
}
