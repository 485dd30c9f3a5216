//! Protobuf and JSON records over ephemeral and persistent streams.

use futures::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::{Event, Events, Outgoing, requests};
use crate::Format;
use crate::batch::Content;
use crate::client::Call;
use crate::generated::rows::zerobus_client::ZerobusClient;
use crate::generated::rows::*;

pub(super) async fn ephemeral(
    call: &Call,
    format: Format,
    batches: ReceiverStream<Outgoing>,
) -> Result<Events, Status> {
    use ephemeral_stream_request::Payload as Ask;
    use ephemeral_stream_response::Payload as Answer;

    let request = |payload| EphemeralStreamRequest { payload: Some(payload) };
    let opening = request(Ask::CreateStream(creation(call, &format)));
    let messages = requests(opening, batches, move |batch| {
        request(Ask::IngestRecordBatch(ingestion(&format, batch)))
    });
    let mut client = ZerobusClient::new(call.channel.clone());
    let replies = client.ephemeral_stream(call.request(messages)).await?.into_inner();
    let events = replies.map(|reply| match reply?.payload.ok_or_else(unreadable)? {
        Answer::CreateStreamResponse(answer) => created(answer),
        Answer::IngestRecordResponse(answer) => acknowledged(answer),
        Answer::CloseStreamSignal(signal) => Ok(closing(signal)),
    });
    Ok(events.boxed())
}

pub(super) async fn persistent(
    call: &Call,
    format: Format,
    stream_id: Option<String>,
    batches: ReceiverStream<Outgoing>,
) -> Result<Events, Status> {
    use persistent_stream_request::Payload as Ask;
    use persistent_stream_response::Payload as Answer;

    let request = |payload| PersistentStreamRequest { payload: Some(payload) };
    let creation = creation(call, &format);
    let opening = request(match stream_id.clone() {
        None => Ask::CreateStream(CreatePersistentStreamRequest { create_stream: Some(creation) }),
        Some(id) => Ask::ResumeStream(ResumeIngestStreamRequest {
            identifier: Some(resume_ingest_stream_request::Identifier::StreamId(id)),
            descriptor_proto: creation.descriptor_proto,
            record_type: creation.record_type,
        }),
    });
    let messages = requests(opening, batches, move |batch| {
        request(Ask::IngestRecordBatch(ingestion(&format, batch)))
    });
    let mut client = ZerobusClient::new(call.channel.clone());
    let replies = client.persistent_stream(call.request(messages)).await?.into_inner();
    let events = replies.map(move |reply| match reply?.payload.ok_or_else(unreadable)? {
        Answer::CreateStreamResponse(answer) => created(answer),
        Answer::ResumeStreamResponse(answer) => Ok(Event::Opened {
            stream_id: stream_id.clone(),
            next_offset: answer.last_committed_offset.map_or(0, offset_after),
        }),
        Answer::IngestRecordResponse(answer) => acknowledged(answer),
        Answer::CloseStreamSignal(signal) => Ok(closing(signal)),
    });
    Ok(events.boxed())
}

fn creation(call: &Call, format: &Format) -> CreateIngestStreamRequest {
    let (record_type, descriptor_proto) = match format {
        Format::Protobuf { descriptor } => (RecordType::Proto, Some(descriptor.clone())),
        _ => (RecordType::Json, None),
    };
    CreateIngestStreamRequest {
        table_name: Some(call.table.full_name()),
        descriptor_proto,
        record_type: Some(record_type.into()),
        avro_schema_json: None,
    }
}

fn ingestion(format: &Format, (offset, batch): Outgoing) -> IngestRecordBatchRequest {
    use ingest_record_batch_request::Batch;

    let batch = match (batch.content, format) {
        (Content::Rows(records), Format::Json) => Some(Batch::JsonBatch(records)),
        (Content::Rows(records), _) => Some(Batch::ProtoEncodedBatch(records)),
        (Content::Arrow { .. }, _) => None,
    };
    IngestRecordBatchRequest { offset_id: Some(offset.cast_signed()), batch }
}

fn created(answer: CreateIngestStreamResponse) -> Result<Event, Status> {
    Ok(Event::Opened { stream_id: Some(answer.stream_id.ok_or_else(unreadable)?), next_offset: 0 })
}

fn acknowledged(answer: IngestRecordResponse) -> Result<Event, Status> {
    let last = answer.durability_ack_up_to_offset.ok_or_else(unreadable)?;
    Ok(Event::DurableBefore(offset_after(last)))
}

fn closing(signal: CloseStreamSignal) -> Event {
    Event::Closing(signal.duration.and_then(|grace| grace.try_into().ok()).unwrap_or_default())
}

fn offset_after(last: i64) -> u64 {
    u64::try_from(last).map_or(0, |last| last + 1)
}

/// Counts as transient, so the stream connects anew.
fn unreadable() -> Status {
    Status::unknown("a reply lacks a required field")
}
