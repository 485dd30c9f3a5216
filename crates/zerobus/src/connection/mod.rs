//! One gRPC call that carries a stream, with the three protocols made to look alike.

mod flight;
mod rows;

use std::time::Duration;

use futures::stream::{self, BoxStream, Stream, StreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::client::Call;
use crate::{Batch, Error, ErrorKind, Format};

#[derive(Clone, Debug)]
pub(crate) enum Lifetime {
    Ephemeral,
    /// With the stream's id, once the server has given one.
    Persistent(Option<String>),
}

/// A batch with its offset.
pub(crate) type Outgoing = (u64, Batch);

/// What the server says.
#[derive(Debug)]
pub(crate) enum Event {
    Opened {
        stream_id: Option<String>,
        next_offset: u64,
    },
    /// Every batch before this offset is durable.
    DurableBefore(u64),
    /// So many of the records sent on this connection are durable.
    DurableRecords(u64),
    /// The server will end the call after this long.
    Closing(Duration),
}

type Events = BoxStream<'static, Result<Event, Status>>;

pub(crate) struct Connection {
    /// Dropping this half-closes the call.
    pub(crate) outgoing: mpsc::Sender<Outgoing>,
    pub(crate) incoming: Incoming,
    pub(crate) stream_id: Option<String>,
    /// The offset that the server expects first.
    pub(crate) first_offset: u64,
}

pub(crate) struct Incoming {
    events: Events,
    call: Call,
}

impl Connection {
    /// Returns once the server is ready for records.
    pub(crate) async fn open(
        call: Call,
        format: Format,
        lifetime: Lifetime,
    ) -> Result<Self, Error> {
        // One place only, so that what counts as sent has all but left.
        let (outgoing, batches) = mpsc::channel(1);
        let batches = ReceiverStream::new(batches);
        let events = match (format, lifetime) {
            (Format::Arrow { schema }, Lifetime::Ephemeral) => {
                flight::put(&call, schema, batches).await
            }
            (Format::Arrow { .. }, Lifetime::Persistent(_)) => {
                let message = "a persistent stream carries protobuf or JSON, not Arrow";
                return Err(Error::new(ErrorKind::Settings, message));
            }
            (format, Lifetime::Ephemeral) => rows::ephemeral(&call, format, batches).await,
            (format, Lifetime::Persistent(id)) => {
                rows::persistent(&call, format, id, batches).await
            }
        };
        let events = events.map_err(|status| call.failure(&status))?;
        let mut incoming = Incoming { events, call };
        let (stream_id, first_offset) = match incoming.next().await? {
            Event::Opened { stream_id, next_offset } => (stream_id, next_offset),
            // Flight says that it is ready by acknowledging nothing.
            Event::DurableRecords(0) => (None, 0),
            other => {
                return Err(Error::protocol(format_args!("it opened a stream with {other:?}")));
            }
        };
        Ok(Self { outgoing, incoming, stream_id, first_offset })
    }
}

impl Incoming {
    /// The server's next word. The end of the call is an error. Cancelling this loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Event, Error> {
        let event = self.events.next().await;
        let event = event.unwrap_or_else(|| Err(Status::unavailable("the server ended the call")));
        event.map_err(|status| self.call.failure(&status))
    }
}

/// The messages of a call: the one that opens it, then one for each batch.
fn requests<T: Send + 'static>(
    opening: T,
    batches: ReceiverStream<Outgoing>,
    wrap: impl Fn(Outgoing) -> T + Send + 'static,
) -> impl Stream<Item = T> + Send + 'static {
    stream::iter([opening]).chain(batches.map(wrap))
}
