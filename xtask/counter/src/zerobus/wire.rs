//! The fields of the Zerobus and Arrow Flight messages that counting needs.
//!
//! Unlike generated types, these leave the records in the receive buffer, so the server takes
//! little of the processor time that it shares with the client.

use bytes::Bytes;
use prost::Message;

/// `EphemeralStreamRequest`. With no batch, it is the one that creates the stream.
#[derive(Message)]
pub(super) struct RowRequest {
    #[prost(message, optional, tag = "3")]
    pub(super) batch: Option<Batch>,
}

#[derive(Message)]
pub(super) struct Batch {
    #[prost(int64, tag = "1")]
    pub(super) offset: i64,
    #[prost(message, optional, tag = "2")]
    pub(super) protobuf: Option<Records>,
    #[prost(message, optional, tag = "3")]
    pub(super) json: Option<Records>,
}

#[derive(Message)]
pub(super) struct Records {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub(super) records: Vec<Bytes>,
}

/// `EphemeralStreamResponse`.
#[derive(Message)]
pub(super) struct RowResponse {
    #[prost(message, optional, tag = "1")]
    pub(super) created: Option<Created>,
    #[prost(message, optional, tag = "2")]
    pub(super) ack: Option<Ack>,
}

#[derive(Message)]
pub(super) struct Created {
    #[prost(string, tag = "1")]
    pub(super) stream_id: String,
}

#[derive(Message)]
pub(super) struct Ack {
    #[prost(int64, optional, tag = "1")]
    pub(super) up_to_offset: Option<i64>,
}

#[derive(Message)]
pub(super) struct FlightData {
    #[prost(bytes = "bytes", tag = "2")]
    pub(super) ipc_header: Bytes,
}

#[derive(Message)]
pub(super) struct PutResult {
    #[prost(string, tag = "1")]
    pub(super) app_metadata: String,
}
