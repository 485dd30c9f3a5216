//! What the member's thread has ready for the source's caller.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use bricksink_source::{Error, ErrorKind, Next, Result};

use crate::client::lock;

#[derive(Default)]
pub(crate) struct Outbox {
    contents: Mutex<Contents>,
    filled: Condvar,
}

#[derive(Default)]
struct Contents {
    queue: VecDeque<Next>,
    failure: Option<(ErrorKind, String)>,
}

impl Outbox {
    /// Adds all at once, so that the taker is not idle between them.
    pub(crate) fn put(&self, items: impl IntoIterator<Item = Next>) {
        lock(&self.contents).queue.extend(items);
        self.filled.notify_all();
    }

    /// From now on, an empty outbox gives this error. Only the first counts.
    pub(crate) fn fail(&self, error: &Error) {
        lock(&self.contents).failure.get_or_insert_with(|| (error.kind(), error.to_string()));
        self.filled.notify_all();
    }

    pub(crate) fn take(&self, wait: Duration) -> Result<Next> {
        let is_empty =
            |contents: &mut Contents| contents.queue.is_empty() && contents.failure.is_none();
        let waited = self.filled.wait_timeout_while(lock(&self.contents), wait, is_empty);
        let (mut contents, _) = waited.unwrap_or_else(PoisonError::into_inner);
        match (contents.queue.pop_front(), &contents.failure) {
            (None, Some((kind, message))) => Err(Error::new(*kind, message)),
            (next, _) => Ok(next.unwrap_or(Next::Idle)),
        }
    }

    pub(crate) fn take_all(&self) -> VecDeque<Next> {
        std::mem::take(&mut lock(&self.contents).queue)
    }

    pub(crate) fn bytes(&self) -> usize {
        let bytes = |next: &Next| if let Next::Chunk(chunk) = next { chunk.bytes } else { 0 };
        lock(&self.contents).queue.iter().map(bytes).sum()
    }
}
