//! What became of a batch's records.

use serde::{Deserialize, Serialize};

use crate::RecordSet;

/// A destination's account of the records that a batch sent it.
///
/// When the batch is settled, the counts must add up to the records that were sent; the engine stops
/// the run if they do not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// Records that are durable at the destination.
    pub delivered: u64,
    /// Records that a later record of the same key made needless.
    pub superseded: u64,
    /// Records that the destination would not take. They become dead letters.
    pub refused: Vec<Refusal>,
    /// Records of an unfinished run that were never staged, and whose input has since changed.
    pub vanished: u64,
    /// Records that were sent more than once, and so may have landed more than once.
    pub resent: u64,
    /// Records that the sink has made durable and will deliver later, accounting for them through
    /// its [`Custody`](crate::Custody).
    pub held: u64,
    /// Records that the sink discarded for want of room, as the user asked it to.
    pub dropped: u64,
    /// Records that were filed under the current time, for want of their own.
    pub untimed: u64,
}

/// Records that a destination refused for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// Which of the batch's records.
    pub records: RecordSet,
    /// The dead letters' code, in snake case.
    pub code: String,
    /// The column at fault, if it is known.
    pub column: Option<String>,
    /// What is wrong with them.
    pub reason: String,
}

impl Outcome {
    /// Notes one refused record, beside others with the same cause.
    pub fn refuse(&mut self, record: u64, code: &str, column: Option<&str>, reason: &str) {
        // Causes repeat in runs, and looking no further back keeps distinct ones linear.
        const RECENT: usize = 32;
        let same = |r: &&mut Refusal| {
            r.code == code && r.column.as_deref() == column && r.reason == reason
        };
        match self.refused.iter_mut().rev().take(RECENT).find(same) {
            Some(refusal) => refusal.records.insert(record),
            None => self.refused.push(Refusal {
                records: (record..record + 1).into(),
                code: code.to_owned(),
                column: column.map(str::to_owned),
                reason: reason.to_owned(),
            }),
        }
    }

    /// How many records were refused.
    pub fn refused_count(&self) -> u64 {
        self.refused.iter().map(|refusal| refusal.records.len()).sum()
    }

    pub(crate) fn accounted(&self) -> u64 {
        let gone = self.superseded + self.refused_count() + self.vanished + self.dropped;
        self.delivered + self.held + gone
    }
}
