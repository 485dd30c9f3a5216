//! The `Zerobus` gRPC service: ephemeral and persistent streams of JSON or protobuf records.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::{Request, Response, Status, Streaming};
use uuid::Uuid;

use super::call::{Call, Replies};
use super::decode::{Decoder, Payload};
use super::destination::Destination;
use super::generated::zerobus_server::Zerobus;
use super::generated::*;
use super::ingest::{Ingest, Message, Reply};
use super::persistent::Streams;
use super::status::{Result, blocking, invalid};
use crate::faults::Call::{OpenStream, RetireStream};
use crate::state::State;

pub(super) struct RowService {
    state: Arc<State>,
    streams: Arc<Streams>,
}

impl RowService {
    pub(super) fn new(state: Arc<State>) -> Self {
        Self { state, streams: Arc::default() }
    }
}

#[tonic::async_trait]
impl Zerobus for RowService {
    type EphemeralStreamStream = BoxStream<'static, Result<EphemeralStreamResponse>>;
    type PersistentStreamStream = BoxStream<'static, Result<PersistentStreamResponse>>;

    async fn ephemeral_stream(
        &self,
        request: Request<Streaming<EphemeralStreamRequest>>,
    ) -> Result<Response<Self::EphemeralStreamStream>> {
        use ephemeral_stream_request::Payload as Ask;
        use ephemeral_stream_response::Payload as Answer;

        let (call, requests) = Call::accept(&self.state, OpenStream, request).await?;
        let mut requests = requests.map_ok(|request| request.payload);
        let answers = Replies::of(|replies| async move {
            let Some(Ask::CreateStream(create)) = requests.try_next().await?.flatten() else {
                invalid!("The first message must be create_stream.");
            };
            let (destination, decoder, _) = open(&call, create).await?;
            call.before_reply().await?;
            replies.send(Answer::CreateStreamResponse(created(Uuid::new_v4().to_string())));
            let messages = requests.map(|request| match request? {
                Some(Ask::IngestRecord(record)) => record.try_into(),
                Some(Ask::IngestRecordBatch(batch)) => batch.try_into(),
                _ => invalid!("Only records may follow the first message."),
            });
            let answer = |reply| {
                replies.send(answer(
                    reply,
                    Answer::IngestRecordResponse,
                    Answer::CloseStreamSignal,
                ));
            };
            Ingest::new(call, destination, decoder, None, answer).run(messages.boxed()).await
        });
        let answers = answers.map_ok(|answer| EphemeralStreamResponse { payload: Some(answer) });
        Ok(Response::new(answers.boxed()))
    }

    async fn persistent_stream(
        &self,
        request: Request<Streaming<PersistentStreamRequest>>,
    ) -> Result<Response<Self::PersistentStreamStream>> {
        use persistent_stream_request::Payload as Ask;
        use persistent_stream_response::Payload as Answer;

        let (call, requests) = Call::accept(&self.state, OpenStream, request).await?;
        let mut requests = requests.map_ok(|request| request.payload);
        let streams = self.streams.clone();
        let answers = Replies::of(|replies| async move {
            let (resumed, create) = match requests.try_next().await?.flatten() {
                Some(Ask::CreateStream(it)) => (None, it.create_stream.unwrap_or_default()),
                Some(Ask::ResumeStream(resume)) => as_creation(resume)?,
                _ => invalid!("The first message must be create_stream or resume_stream."),
            };
            let is_new = resumed.is_none();
            let (destination, decoder, record_type) = open(&call, create).await?;
            let table = destination.clone();
            let lease = blocking(move || match resumed {
                Some(id) => streams.resume(&table, &id, record_type),
                None => streams.create(&table, record_type),
            });
            let lease = lease.await?;
            call.before_reply().await?;
            replies.send(if is_new {
                Answer::CreateStreamResponse(created(lease.stream_id.clone()))
            } else {
                let last_committed_offset = lease.watermark;
                Answer::ResumeStreamResponse(ResumeIngestStreamResponse { last_committed_offset })
            });
            let messages = requests.map(|request| match request? {
                Some(Ask::IngestRecord(record)) => record.try_into(),
                Some(Ask::IngestRecordBatch(batch)) => batch.try_into(),
                _ => invalid!("Only records may follow the first message."),
            });
            let answer = |reply| {
                replies.send(answer(
                    reply,
                    Answer::IngestRecordResponse,
                    Answer::CloseStreamSignal,
                ));
            };
            Ingest::new(call, destination, decoder, Some(lease), answer).run(messages.boxed()).await
        });
        let answers = answers.map_ok(|answer| PersistentStreamResponse { payload: Some(answer) });
        Ok(Response::new(answers.boxed()))
    }

    async fn retire_stream(
        &self,
        request: Request<RetireStreamRequest>,
    ) -> Result<Response<RetireStreamResponse>> {
        let (call, request) = Call::accept(&self.state, RetireStream, request).await?;
        let Some(retire_stream_request::Identifier::StreamId(id)) = request.identifier else {
            invalid!("stream_id is missing.");
        };
        let (table, streams) = (call.open(request.table_name).await?, self.streams.clone());
        blocking(move || streams.retire(&table, &id)).await?;
        call.before_reply().await?;
        Ok(Response::new(RetireStreamResponse {}))
    }
}

async fn open(
    call: &Call,
    create: CreateIngestStreamRequest,
) -> Result<(Arc<Destination>, Decoder, RecordType)> {
    let destination = call.open(create.table_name).await?;
    let columns = destination.opened.columns();
    let record_type = create.record_type.map_or(Ok(RecordType::Proto), RecordType::try_from);
    let record_type = record_type.unwrap_or(RecordType::Unspecified);
    let decoder = match (record_type, create.descriptor_proto) {
        (RecordType::Proto, Some(descriptor)) => Decoder::protobuf(columns, &descriptor)?,
        (RecordType::Json, None) => Decoder::json(columns),
        (RecordType::Proto | RecordType::Json, _) => {
            invalid!("descriptor_proto must be given for PROTO, and only for that.")
        }
        (RecordType::Avro, _) => return Err(no_avro()),
        (RecordType::Unspecified, _) => invalid!("record_type must be PROTO or JSON."),
    };
    Ok((destination, decoder, record_type))
}

/// A resumption names its table in the header alone.
fn as_creation(
    resume: ResumeIngestStreamRequest,
) -> Result<(Option<String>, CreateIngestStreamRequest)> {
    let ResumeIngestStreamRequest { descriptor_proto, record_type, identifier } = resume;
    let Some(resume_ingest_stream_request::Identifier::StreamId(id)) = identifier else {
        invalid!("stream_id is missing.");
    };
    Ok((
        Some(id),
        CreateIngestStreamRequest { descriptor_proto, record_type, ..Default::default() },
    ))
}

fn created(stream_id: String) -> CreateIngestStreamResponse {
    CreateIngestStreamResponse { stream_id: Some(stream_id) }
}

fn answer<T>(
    reply: Reply,
    acknowledge: fn(IngestRecordResponse) -> T,
    close: fn(CloseStreamSignal) -> T,
) -> T {
    match reply.closing_in {
        None => {
            acknowledge(IngestRecordResponse { durability_ack_up_to_offset: Some(reply.offset) })
        }
        Some(grace) => close(CloseStreamSignal { duration: grace.try_into().ok() }),
    }
}

fn no_avro() -> Status {
    Status::unimplemented("The local workspace does not take Avro records.")
}

impl TryFrom<IngestRecordRequest> for Message {
    type Error = Status;

    fn try_from(request: IngestRecordRequest) -> Result<Self> {
        use ingest_record_request::Record;

        let payload = match request.record {
            Some(Record::JsonRecord(record)) => Payload::Json(vec![record]),
            Some(Record::ProtoEncodedRecord(record)) => Payload::Protobuf(vec![record]),
            Some(Record::AvroEncodedRecord(_)) => return Err(no_avro()),
            None => invalid!("The message has no record."),
        };
        Ok(Self { offset: request.offset_id, payload })
    }
}

impl TryFrom<IngestRecordBatchRequest> for Message {
    type Error = Status;

    fn try_from(request: IngestRecordBatchRequest) -> Result<Self> {
        use ingest_record_batch_request::Batch;

        let payload = match request.batch {
            Some(Batch::JsonBatch(batch)) => Payload::Json(batch.records),
            Some(Batch::ProtoEncodedBatch(batch)) => Payload::Protobuf(batch.records),
            Some(Batch::AvroBatch(_)) => return Err(no_avro()),
            None => invalid!("The message has no batch."),
        };
        Ok(Self { offset: request.offset_id, payload })
    }
}
