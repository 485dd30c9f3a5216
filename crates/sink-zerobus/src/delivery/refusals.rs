//! Deciding whether a refused record is at fault.
//!
//! The server gives the same status for a bad record as for a table that it cannot write to. So a
//! record is blamed only when the table is unchanged and the server takes other records.

use std::time::Duration;

use bricksink_sink::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::{Part, Shared};

const CODE: &str = "refused_by_server";
/// So many refusals in a row stop the load, as so many rejects at its start do.
const LONGEST_STREAK: u64 = 1000;
/// Each refusal costs new connections, so far from the server a shorter streak must do.
const LONGEST_SLOW_STREAK: (u64, Duration) = (20, Duration::from_secs(60));

/// The records that the server has refused one by one, and that are not yet blamed.
#[derive(Default)]
pub(super) struct Refusals {
    unjudged: Vec<(Part, bricksink_zerobus::Error)>,
    /// How many records were refused since the last that landed, and since when.
    streak: Option<(u64, Instant)>,
}

impl Refusals {
    pub(super) fn is_empty(&self) -> bool {
        self.unjudged.is_empty()
    }

    /// Whether the last record that got an answer was refused.
    pub(super) fn is_in_streak(&self) -> bool {
        self.streak.is_some()
    }

    /// Notes a part of one record that was refused with nothing else in doubt.
    pub(super) async fn add(
        &mut self,
        part: Part,
        error: bricksink_zerobus::Error,
        shared: &Shared,
    ) -> Result<()> {
        let needs_no_proof = part.are_letters || shared.policy.reject_refused;
        self.unjudged.push((part, error));
        if needs_no_proof {
            return self.blame(shared).await;
        }
        let (length, since) = self.streak.get_or_insert((0, Instant::now()));
        *length += 1;
        let (slow_length, slow_time) = LONGEST_SLOW_STREAK;
        if *length >= LONGEST_STREAK || (*length >= slow_length && since.elapsed() >= slow_time) {
            return Err(self.nothing_accepted(shared).await);
        }
        Ok(())
    }

    /// A later record has landed, so the refused ones were at fault.
    pub(super) async fn after_landing(&mut self, shared: &Shared) -> Result<()> {
        self.streak = None;
        self.blame(shared).await
    }

    /// There is no later record to try, so earlier ones must do as proof.
    pub(super) async fn at_end_of_input(&mut self, shared: &Shared) -> Result<()> {
        if shared.ledger.any_landed() {
            return self.blame(shared).await;
        }
        Err(self.nothing_accepted(shared).await)
    }

    async fn blame(&mut self, shared: &Shared) -> Result<()> {
        if !self.is_empty() {
            shared.target.check_unchanged().await?;
        }
        for (part, error) in self.unjudged.drain(..) {
            shared.ledger.write_off(&part.batch, &part.records, |outcome| {
                part.records
                    .iter()
                    .for_each(|record| outcome.refuse(record, CODE, None, &error.to_string()));
            });
        }
        Ok(())
    }

    async fn nothing_accepted(&mut self, shared: &Shared) -> Error {
        if let Err(changed) = shared.target.check_unchanged().await {
            return changed;
        }
        // An abandoned batch is forgotten, so that it does not stand in the way of other input.
        let kind =
            if shared.ledger.is_untouched() { ErrorKind::Abandoned } else { ErrorKind::Refused };
        let (table, length) = (&shared.target.name, self.streak.map_or(0, |(length, _)| length));
        let message = format!(
            "Zerobus accepts nothing for {table} ({length} tried one by one), so the records stay \
             pending; if they are at fault, --reject-refused makes dead letters of them"
        );
        let causes = self.unjudged.pop().into_iter();
        causes.fold(Error::new(kind, message), |error, (_, cause)| error.with_cause(cause))
    }
}
