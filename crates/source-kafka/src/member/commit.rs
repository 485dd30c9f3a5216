//! Storing offsets and claims with the group's coordinator.

use bricksink_source::{Error, ErrorKind, Result};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::{ClaimKey, Member};
use crate::partition::Partition;

/// How many accepted commits in a row may fail to show before the broker is not believed.
const MOST_LOST_COMMITS: u32 = 12;

impl Member {
    /// Commits what has changed. `false` means that it did not work this time.
    pub(super) fn commit(&mut self) -> Result<bool> {
        let is_exact = self.terms.place.is_some();
        let is_due = |partition: &Partition| partition.needs_commit(is_exact);
        if !self.partitions.iter().any(is_due) {
            return Ok(true);
        }
        let sent =
            self.send(is_due).and_then(|sent| if is_exact { self.shows(&sent) } else { Ok(true) });
        match sent {
            Ok(true) => {
                self.lost_commits = 0;
                self.partitions
                    .iter_mut()
                    .filter(|it| is_due(it))
                    .for_each(|it| it.stored(is_exact));
                Ok(true)
            }
            Ok(false) if self.lost_commits == MOST_LOST_COMMITS => {
                let message = "Kafka accepts our offsets but does not keep them with their metadata; check \
                               offset.metadata.max.bytes (at least 4096) and the right to read each topic";
                Err(Error::new(ErrorKind::Refused, message))
            }
            Ok(false) => {
                self.lost_commits += 1;
                Ok(false)
            }
            Err(error) if is_lasting(&error) => {
                Err(self.client.failure("could not commit offsets", &error))
            }
            Err(error) => {
                tracing::debug!("offsets are not committed yet: {error}");
                Ok(false)
            }
        }
    }

    /// Asks the coordinator, since a process that was paused knows nothing of what it missed.
    pub(super) fn owns(&self, claims: &[ClaimKey]) -> bool {
        let holds =
            |it: &Partition, claim: &ClaimKey| it.name() == claim.partition && it.has(&claim.name);
        if !claims.iter().all(|claim| self.partitions.iter().any(|it| holds(it, claim))) {
            return false;
        }
        let sent = self.send(|it| claims.iter().any(|claim| holds(it, claim)));
        // A rebalance that is still in progress has not yet ended our generation.
        sent.err().is_none_or(|error| error.rdkafka_error_code() == Some(Code::RebalanceInProgress))
    }

    fn send(&self, is_wanted: impl Fn(&Partition) -> bool) -> KafkaResult<TopicPartitionList> {
        // librdkafka would commit with no generation, which a group that has gone empty accepts.
        if self.client.consumer.assignment_lost() {
            return Err(KafkaError::ConsumerCommit(Code::AssignmentLost));
        }
        let mut list = TopicPartitionList::new();
        for partition in self.partitions.iter().filter(|it| is_wanted(it)) {
            let Some((offset, metadata)) = partition.checkpoint() else { continue };
            let mut entry = list.add_partition(&partition.topic, partition.index);
            entry.set_offset(Offset::Offset(offset))?;
            entry.set_metadata(metadata);
        }
        self.client.consumer.commit(&list, CommitMode::Sync).map(|()| list)
    }

    /// Reads a commit back, because librdkafka reports success if any one partition had it.
    fn shows(&self, sent: &TopicPartitionList) -> KafkaResult<bool> {
        let sent = sent.elements();
        let mut asked = TopicPartitionList::new();
        sent.iter().for_each(|it| _ = asked.add_partition(it.topic(), it.partition()));
        let found =
            self.client.consumer.committed_offsets(asked, self.client.settings().timeout)?;
        Ok(sent
            .iter()
            .all(|it| found.find_partition(it.topic(), it.partition()).as_ref() == Some(it)))
    }
}

fn is_lasting(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::GroupAuthorizationFailed
                | Code::TopicAuthorizationFailed
                | Code::OffsetMetadataTooLarge
                | Code::InvalidCommitOffsetSize
                | Code::FencedInstanceId
                | Code::Fatal
        )
    )
}
