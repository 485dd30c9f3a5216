//! Ephemeral row streams and Arrow Flight streams, acknowledged after a set delay.

mod wire;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::StreamExt;
use prost::Message;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tonic::server::Grpc;
use tonic::transport::server::{Server, TcpIncoming};
use tonic_prost::ProstCodec;

use self::wire::{Ack, Created, FlightData, PutResult, RowRequest, RowResponse};
use crate::Counter;
use crate::rest::Shared;

const MAX_MESSAGE_BYTES: usize = 11 << 20;
/// Wide enough that HTTP/2 flow control never holds a client back.
const WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 1 << 20;

pub(crate) async fn serve(listener: TcpListener, counter: Arc<Counter>) -> anyhow::Result<()> {
    let router = Router::new()
        .route("/databricks.zerobus.Zerobus/EphemeralStream", post(row_stream))
        .route("/arrow.flight.protocol.FlightService/DoPut", post(flight_stream))
        .with_state(counter);
    let server = Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(server.serve_with_incoming(router, connections).await?)
}

async fn row_stream(State(counter): Shared, request: Request) -> Response {
    let answer = |request: RowRequest| {
        let Some(batch) = request.batch else {
            let created = Some(Created { stream_id: "counted".to_owned() });
            return (0, RowResponse { created, ack: None });
        };
        let rows = batch.protobuf.or(batch.json).map_or(0, |batch| batch.records.len() as u64);
        (rows, RowResponse { created: None, ack: Some(Ack { up_to_offset: Some(batch.offset) }) })
    };
    answer_each(counter, request, answer).await
}

async fn flight_stream(State(counter): Shared, request: Request) -> Response {
    // The schema comes first, and its answer is the one with offset -1.
    let (mut offset, mut total) = (-2_i64, 0);
    let answer = move |data: FlightData| {
        let header = arrow_ipc::root_as_message(&data.ipc_header).ok();
        let batch = header.and_then(|header| header.header_as_record_batch());
        let rows = batch.map_or(0, |batch| batch.length() as u64);
        offset += 1;
        total += rows;
        let ack = json!({"ack_up_to_offset": offset, "ack_up_to_records": total});
        (rows, PutResult { app_metadata: ack.to_string() })
    };
    answer_each(counter, request, answer).await
}

/// Serves a stream that has one reply for each message. `answer` also gives the message's rows.
async fn answer_each<In, Out>(
    counter: Arc<Counter>,
    request: Request,
    answer: impl FnMut(In) -> (u64, Out) + Clone + Send + 'static,
) -> Response
where
    In: Message + Default + 'static,
    Out: Message + 'static,
{
    let service = tower::service_fn(move |request: tonic::Request<Streaming<In>>| {
        let (counter, mut answer) = (counter.clone(), answer.clone());
        let (queue, replies) = mpsc::unbounded_channel();
        // Reading goes on while replies wait, as it does in a server that is far away.
        tokio::spawn(request.into_inner().for_each(move |message| {
            let (mut due, reply) = (None, message.map(&mut answer));
            if let Ok((rows @ 1.., _)) = reply {
                counter.rows.fetch_add(rows, Relaxed);
                due = (!counter.ack_delay.is_zero()).then(|| Instant::now() + counter.ack_delay);
            }
            drop(queue.send((due, reply.map(|(_, reply)| reply))));
            std::future::ready(())
        }));
        let replies = UnboundedReceiverStream::new(replies).then(|(due, reply)| async move {
            if let Some(due) = due {
                sleep_until(due).await;
            }
            reply
        });
        std::future::ready(Ok(tonic::Response::new(replies)))
    });
    let grpc = Grpc::new(ProstCodec::<Out, In>::default());
    grpc.max_decoding_message_size(MAX_MESSAGE_BYTES)
        .streaming(service, request)
        .await
        .into_response()
}
