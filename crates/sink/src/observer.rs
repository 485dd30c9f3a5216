//! Following a pipeline's work as it happens, for metrics and status pages.

use std::time::Duration;

use bricksink_dlq::Letter;
use bricksink_source::Chunk;

use crate::Error;

/// Is told what a pipeline does, on the pipeline's own threads, so each call must be quick.
pub trait Observer: Send + Sync {
    /// These records are about to be converted. After an outage, the same may come again.
    fn read(&self, chunk: &Chunk);

    /// A batch with this much input is behind the checkpoint, this long after it was sealed.
    /// Nothing is said of a batch that an earlier run began.
    fn delivered(&self, bytes: u64, took: Duration);

    /// A record is in the dead-letter queue.
    fn rejected(&self, letter: &Letter);

    /// The destination is open, and all that was in doubt is settled.
    fn connected(&self);

    /// The destination has failed, and will be tried again.
    fn interrupted(&self, error: &Error);
}
