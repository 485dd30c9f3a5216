//! One message, and which of a batch's records it holds.

use bricksink_sink::{BatchId, RecordSet, Result};
use bricksink_zerobus::Batch as Message;

use crate::Messages;
use crate::encode::Plan;

pub(crate) struct Part {
    pub(crate) message: Message,
    pub(super) batch: BatchId,
    pub(super) records: RecordSet,
    /// Replayed dead letters are expected to be bad, even all of them.
    pub(super) are_letters: bool,
}

impl Part {
    /// The messages of a chunk whose first record is number `first` of the batch.
    pub(crate) fn all_of(chunk: Messages, batch: &BatchId, first: u64) -> Vec<Self> {
        let mut gaps = chunk.left_out.iter().map(|record| first + record).peekable();
        let mut next = first;
        let part_of = |message: Message| {
            let (mut records, mut missing) = (RecordSet::default(), message.records() as u64);
            while missing > 0 {
                while gaps.next_if_eq(&next).is_some() {
                    next += 1;
                }
                let run = gaps.peek().map_or(missing, |gap| missing.min(gap - next));
                records.insert_range(next..next + run);
                (next, missing) = (next + run, missing - run);
            }
            Self { message, batch: batch.clone(), records, are_letters: chunk.are_letters }
        };
        chunk.messages.into_iter().map(part_of).collect()
    }

    /// The part must hold at least two records.
    pub(super) fn halves(&self, plan: &Plan) -> Result<[Self; 2]> {
        let count = self.message.records() / 2;
        let [first, second] = plan.split(&self.message, count)?;
        let first_records: RecordSet = self.records.iter().take(count).collect();
        let halves =
            [(first, first_records.clone()), (second, self.records.without(&first_records))];
        Ok(halves.map(|(message, records)| Self {
            message,
            records,
            batch: self.batch.clone(),
            ..*self
        }))
    }
}
