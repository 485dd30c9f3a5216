//! Zerobus Ingest: row streams, Arrow Flight and REST inserts, on a port of their own.
//!
//! `rows`, `flight` and `insert` speak the protocols. `ingest` runs a stream of any of them,
//! `decode` reads its records, and `destination` commits them.

mod call;
mod connection;
mod decode;
mod destination;
mod flight;
mod ingest;
mod insert;
mod persistent;
mod rows;
mod status;

#[expect(
    unreachable_pub,
    clippy::allow_attributes,
    clippy::enum_variant_names,
    reason = "generated code"
)]
mod generated {
    include!("generated/databricks.zerobus.rs");
}

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::post;

use self::generated::zerobus_server::ZerobusServer;
use self::rows::RowService;
use crate::state::State;

/// The limit on a message's records, and room for their framing.
const MAX_REQUEST_BYTES: usize = decode::MAX_PAYLOAD_BYTES + (1 << 20);

/// Call this inside the runtime that is to serve.
pub(crate) fn start(listener: TcpListener, state: Arc<State>) -> io::Result<()> {
    let rows = ZerobusServer::new(RowService::new(state.clone()))
        .max_decoding_message_size(MAX_REQUEST_BYTES);
    let router = Router::new()
        .route(insert::PATH, post(insert::handle))
        .route_layer(from_fn_with_state(state.clone(), crate::rest::inject::faults))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .route(flight::PATH, post(flight::handle))
        .route_service("/databricks.zerobus.Zerobus/{call}", rows)
        .with_state(state);
    listener.set_nonblocking(true)?;
    tokio::spawn(connection::accept(listener.try_into()?, router));
    Ok(())
}
