//! Takes in request bodies within a budget of memory.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bricksink_source::{Reading, decoded};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::refusal::Refusal;

/// The number of connections bounds bodies up to this size, so they never wait for large ones.
const SMALL_BYTES: usize = 16 << 10;
const RECEIVED_BYTES: usize = 20 << 20;
const UNPACKED_BYTES: usize = 32 << 20;
/// The allocator keeps megabytes for each thread that has been used.
const MOST_THREADS: usize = 2;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_UPLOAD: Duration = Duration::from_secs(300);

/// A share of the budget, which lasts until it is dropped.
pub(crate) type Room = Option<OwnedSemaphorePermit>;

#[derive(Debug)]
pub(crate) struct Bodies {
    max_bytes: usize,
    received: Arc<Semaphore>,
    /// A budget of its own, or bodies that fill the other could all wait for each other.
    unpacked: Arc<Semaphore>,
    threads: Arc<Semaphore>,
}

impl Bodies {
    pub(crate) fn new(max_bytes: usize) -> Self {
        let budget = |bytes| Arc::new(Semaphore::new(max_bytes.max(bytes)));
        let threads = Arc::new(Semaphore::new(MOST_THREADS));
        Self {
            max_bytes,
            received: budget(RECEIVED_BYTES),
            unpacked: budget(UNPACKED_BYTES),
            threads,
        }
    }

    pub(crate) async fn receive(&self, body: Body) -> Result<(BytesMut, Room), Refusal> {
        let declared =
            body.size_hint().exact().map(|len| usize::try_from(len).unwrap_or(usize::MAX));
        let mut room = match declared {
            Some(len) if len > self.max_bytes => return Err(too_large("body", self.max_bytes)),
            Some(len) if len > SMALL_BYTES => reserve(&self.received, len).await?,
            _ => None,
        };
        let (mut bytes, mut pieces) =
            (BytesMut::with_capacity(declared.unwrap_or(0)), body.into_data_stream());
        let deadline = Instant::now() + LONGEST_UPLOAD;
        let too_slow =
            |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        while let Some(piece) =
            timeout_at(deadline.min(Instant::now() + LONGEST_PAUSE), pieces.next())
                .await
                .map_err(too_slow)?
        {
            let piece =
                piece.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body is cut off"))?;
            let len = bytes.len() + piece.len();
            if len > self.max_bytes {
                return Err(too_large("body", self.max_bytes));
            } else if len > SMALL_BYTES && room.is_none() {
                room = reserve(&self.received, self.max_bytes).await?;
            }
            bytes.extend_from_slice(&piece);
        }
        shrink(&mut room, bytes.capacity());
        Ok((bytes, room))
    }

    /// Undoes compression and character sets, which are known by the content and not by headers.
    pub(crate) async fn unpack(
        &self,
        (raw, room): (BytesMut, Room),
        reading: &Arc<Reading>,
    ) -> Result<(BytesMut, Room), Refusal> {
        if decoded(&raw, reading).map_err(unreadable)?.is_none() {
            return Ok((raw, room));
        }
        let (max_bytes, reading) = (self.max_bytes, Arc::clone(reading));
        let mut new_room = reserve(&self.unpacked, max_bytes).await?;
        self.on_a_thread(move || {
            let mut text = Vec::new();
            if let Some(reader) = decoded(&raw, &reading).map_err(unreadable)? {
                // One allocation that is mostly left untouched costs less than growing.
                text.reserve_exact(raw.len().saturating_mul(16).min(max_bytes + 1));
                reader.take(max_bytes as u64 + 1).read_to_end(&mut text).map_err(unreadable)?;
            }
            drop(room);
            if text.len() > max_bytes {
                return Err(too_large("decompressed body", max_bytes));
            }
            shrink(&mut new_room, text.capacity());
            Ok((Bytes::from(text).into(), new_room))
        })
        .await
    }

    /// Keeps long work off the threads that serve connections.
    pub(crate) async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let crashed =
            |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the body could not be processed");
        let turn = reserve(&self.threads, 1).await?;
        tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(crashed)?
    }
}

async fn reserve(budget: &Arc<Semaphore>, bytes: usize) -> Result<Room, Refusal> {
    let room = Arc::clone(budget).acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
    match timeout(WAIT_FOR_ROOM, room).await {
        Ok(Ok(room)) => Ok(Some(room)),
        _ => Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "too many large requests are under way",
        )),
    }
}

fn shrink(room: &mut Room, bytes: usize) {
    if let Some(room) = room {
        drop(room.split(room.num_permits().saturating_sub(bytes)));
    }
}

fn too_large(what: &str, limit: usize) -> Refusal {
    let reason =
        format!("the {what} is over the limit of {limit} bytes; send fewer records at a time");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
}

fn unreadable(cause: impl std::error::Error) -> Refusal {
    let cause = cause.source().map_or_else(|| cause.to_string(), ToString::to_string);
    Refusal::new(StatusCode::BAD_REQUEST, format_args!("the body cannot be unpacked: {cause}"))
}
