//! Input that several processes share, each with a state folder of its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{History, Span};

/// A name that all members of a [`Group`] give to the same records, and never to any others.
///
/// A destination that takes each name once therefore takes each record once, whoever sends it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The name, of lower-case letters and digits.
    pub name: String,
    /// Whether the records were handed out before, here or elsewhere, and so may have landed.
    pub is_inherited: bool,
    /// What the group needs to read them again.
    pub position: Value,
}

/// This process's membership among those that share an input, as in a Kafka consumer group.
///
/// The group keeps the checkpoint, and stores each chunk's [`Claim`] before the chunk is yielded. It
/// is also the [`History`] of those chunks.
pub trait Group: History {
    /// Says how the destination takes records. It applies from the next
    /// [`resume`](crate::Source::resume) on.
    fn agree(&self, terms: Terms);

    /// Says that these spans' records are at the destination or among the dead letters, so that no
    /// member needs them again. This follows their release, much later if the sink held them.
    fn acknowledge(&self, spans: &[Span]);

    /// Stores the checkpoint and hands this member's share to the others. This blocks.
    fn leave(&self);
}

/// How a destination takes records.
///
/// A claim cannot grow once it is stored, so it is the source that waits for more records, and its
/// chunks are delivered as soon as it is idle.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// How many waiting records start a delivery.
    pub records: u64,
    /// How long fewer records may wait.
    pub interval: Duration,
    /// Where claims' names are recognized. A claim that moved to another place would land twice.
    pub place: Option<String>,
}
