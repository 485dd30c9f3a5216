//! Arrow batches over Flight's `DoPut`.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use serde::Deserialize;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::{Event, Events, Outgoing, requests};
use crate::client::Call;
use crate::generated::flight::flight_service_client::FlightServiceClient;
use crate::generated::flight::{FlightData, PutResult};

/// It also has an offset, but the official client trusts only the count of rows, and so do we.
#[derive(Deserialize)]
struct Acknowledgement {
    ack_up_to_records: u64,
    close_stream_duration_ms: Option<u64>,
}

pub(super) async fn put(
    call: &Call,
    schema: Bytes,
    batches: ReceiverStream<Outgoing>,
) -> Result<Events, Status> {
    let opening = FlightData { data_header: schema, ..FlightData::default() };
    let messages = requests(opening, batches, |(offset, batch)| {
        let (header, body) = batch.as_arrow().unzip();
        FlightData {
            data_header: header.cloned().unwrap_or_default(),
            app_metadata: format!(r#"{{"offset_id":{offset}}}"#).into(),
            data_body: body.cloned().unwrap_or_default(),
        }
    });
    let mut client = FlightServiceClient::new(call.channel.clone());
    let replies = client.do_put(call.request(messages)).await?.into_inner();
    Ok(replies.flat_map(|reply| stream::iter(events_of(reply))).boxed())
}

fn events_of(reply: Result<PutResult, Status>) -> Vec<Result<Event, Status>> {
    let acknowledgement = reply.and_then(|reply| {
        serde_json::from_slice(&reply.app_metadata)
            .map_err(|error| Status::unknown(format!("an unreadable acknowledgement: {error}")))
    });
    match acknowledgement {
        Ok(Acknowledgement { ack_up_to_records, close_stream_duration_ms: None }) => {
            vec![Ok(Event::DurableRecords(ack_up_to_records))]
        }
        Ok(Acknowledgement { ack_up_to_records, close_stream_duration_ms: Some(grace) }) => {
            let closing = Event::Closing(Duration::from_millis(grace));
            vec![Ok(Event::DurableRecords(ack_up_to_records)), Ok(closing)]
        }
        Err(status) => vec![Err(status)],
    }
}
