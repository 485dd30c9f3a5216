//! Arrow Flight's `DoPut`, the one Flight call that Zerobus serves.

use std::sync::Arc;

use arrow_flight::{FlightData, PutResult};
use axum::response::IntoResponse;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use tonic::codec::CompressionEncoding;
use tonic::server::Grpc;
use tonic::{Request, Response, Streaming};
use tonic_prost::ProstCodec;

use super::MAX_REQUEST_BYTES;
use super::call::{Call, Replies};
use super::decode::{Decoder, Payload};
use super::ingest::{Ingest, Message, Reply};
use super::status::{Result, invalid};
use crate::faults::Call::OpenStream;
use crate::state::State;

pub(super) const PATH: &str = "/arrow.flight.protocol.FlightService/DoPut";

pub(super) async fn handle(
    axum::extract::State(state): axum::extract::State<Arc<State>>,
    request: axum::extract::Request,
) -> axum::response::Response {
    let mut grpc = Grpc::new(ProstCodec::<PutResult, FlightData>::default())
        .accept_compressed(CompressionEncoding::Zstd)
        .max_decoding_message_size(MAX_REQUEST_BYTES);
    let service = tower::service_fn(move |request| put(state.clone(), request));
    grpc.streaming(service, request).await.into_response()
}

async fn put(
    state: Arc<State>,
    request: Request<Streaming<FlightData>>,
) -> Result<Response<BoxStream<'static, Result<PutResult>>>> {
    let (call, mut requests) = Call::accept(&state, OpenStream, request).await?;
    Ok(Response::new(Replies::of(|replies| async move {
        let Some(schema) = requests.try_next().await? else {
            invalid!("The first message must be an Arrow schema.");
        };
        let destination = call.open(None).await?;
        let decoder = Decoder::arrow(destination.opened.columns(), &schema)?;
        call.before_reply().await?;
        let answer = |reply| replies.send(put_result(reply));
        answer(Reply { offset: -1, records: 0, closing_in: None });
        let messages = requests.map_ok(|data| {
            let metadata = serde_json::from_slice::<serde_json::Value>(&data.app_metadata);
            let offset = metadata.ok().and_then(|metadata| metadata["offset_id"].as_i64());
            Message { offset, payload: Payload::Arrow(data.into()) }
        });
        Ingest::new(call, destination, decoder, None, answer).run(messages.boxed()).await
    })))
}

fn put_result(reply: Reply) -> PutResult {
    let mut metadata =
        json!({"ack_up_to_offset": reply.offset, "ack_up_to_records": reply.records});
    if let Some(grace) = reply.closing_in {
        metadata["close_stream_duration_ms"] = json!(grace.as_millis());
    }
    PutResult { app_metadata: metadata.to_string().into() }
}
