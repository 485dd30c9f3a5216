//! Fetching a chunk's messages again, outside the group.

use std::time::Duration;

use bricksink_source::{Chunk, Error, ErrorKind, Result, Span};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::Settings;
use crate::client::Client;
use crate::messages::Messages;
use crate::partition::Position;

pub(crate) struct Rereader {
    client: Client,
}

impl Rereader {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let mut config = settings.config();
        config.remove("group.instance.id").remove("statistics.interval.ms");
        config.set("auto.offset.reset", "error").set("enable.partition.eof", "true");
        // It wants only what is there already, and no more than a chunk of it.
        config.set("fetch.wait.max.ms", "10").set("queued.max.messages.kbytes", "4096");
        Ok(Self { client: Client::new(settings, &config, || {})? })
    }

    /// `None` if any of the messages is gone or different.
    pub(crate) fn reread(&self, span: &Span, position: &Position) -> Result<Option<Chunk>> {
        let failure = |error| self.client.failure("could not fetch messages again", &error);
        let (mut list, from) =
            (TopicPartitionList::new(), Offset::Offset(span.first_line.cast_signed()));
        list.add_partition_offset(&position.topic, position.partition, from).map_err(failure)?;
        self.client.consumer.assign(&list).map_err(failure)?;
        let messages = self.fetch_before(position.to);
        self.client.consumer.unassign().map_err(failure)?;
        let is_same = |it: &Messages| {
            it.len() as u64 == span.records && it.content().digest == position.digest
        };
        Ok(Some(messages?).filter(is_same).map(|messages| messages.into_chunk(span.clone())))
    }

    fn fetch_before(&self, to: i64) -> Result<Messages> {
        let Settings { timeout, skips_tombstones, .. } = *self.client.settings();
        let (mut messages, mut last_heard) = (Messages::default(), std::time::Instant::now());
        while messages.end() != Some(to) {
            match self.client.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) if message.offset() < to => {
                    messages.push(&message, skips_tombstones);
                    last_heard = std::time::Instant::now();
                }
                Some(Ok(_) | Err(KafkaError::PartitionEOF(_))) => break,
                Some(Err(error)) if error.rdkafka_error_code() == Some(Code::AutoOffsetReset) => {
                    break;
                }
                _ if last_heard.elapsed() < timeout => {}
                _ => {
                    return Err(Error::new(
                        ErrorKind::Io,
                        format!("no answer from Kafka in {timeout:?}"),
                    ));
                }
            }
        }
        Ok(messages)
    }
}
