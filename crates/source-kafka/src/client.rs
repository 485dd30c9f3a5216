//! librdkafka's consumer, with its callbacks turned into things to ask about.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bricksink_source::{Error, ErrorKind, Result};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, Statistics, TopicPartitionList};

use crate::Settings;

pub(crate) struct Client {
    pub(crate) consumer: BaseConsumer<Callbacks>,
}

/// A change that the group waits for. Until it is applied, no other comes.
#[derive(Clone)]
pub(crate) enum Rebalance {
    Assign(TopicPartitionList),
    Revoke(TopicPartitionList),
}

pub(crate) struct Callbacks {
    settings: Settings,
    rebalance: Mutex<Option<Rebalance>>,
    last_trouble: Mutex<Option<String>>,
    ends: Mutex<HashMap<(String, i32), i64>>,
    is_closing: AtomicBool,
}

impl Client {
    /// `on_event` is called from any thread when there may be something new to poll.
    pub(crate) fn new(
        settings: &Settings,
        config: &ClientConfig,
        on_event: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self> {
        let callbacks = Callbacks {
            settings: settings.clone(),
            rebalance: Mutex::default(),
            last_trouble: Mutex::default(),
            ends: Mutex::default(),
            is_closing: AtomicBool::new(false),
        };
        let mut consumer: BaseConsumer<Callbacks> =
            config.create_with_context(callbacks).map_err(|error| settings.unusable(error))?;
        consumer.set_nonempty_callback(on_event);
        Ok(Self { consumer })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.consumer.context().settings
    }

    /// Fails if the brokers or a topic cannot be reached. Messages may be dropped in that case.
    pub(crate) fn count_partitions(&self) -> Result<usize> {
        let Settings { brokers, topics, timeout, .. } = self.settings();
        let count = |topic: &String| {
            let metadata =
                self.consumer.fetch_metadata(Some(topic), *timeout).map_err(|error| {
                    // The reason is in an event.
                    (0..100).for_each(|_| drop(self.consumer.poll(Duration::ZERO)));
                    self.failure(format_args!("no answer from Kafka at {brokers}"), &error)
                })?;
            let found = metadata.topics().first();
            match found.and_then(|found| found.error()).map(RDKafkaErrorCode::from) {
                None => Ok(found.map_or(0, |found| found.partitions().len())),
                Some(code) => {
                    Err(Error::new(ErrorKind::Io, format!("cannot read the topic {topic}: {code}")))
                }
            }
        };
        topics.iter().map(count).sum()
    }

    /// An error that also says what librdkafka last complained of.
    pub(crate) fn failure(&self, what: impl std::fmt::Display, error: &KafkaError) -> Error {
        let trouble = lock(&self.consumer.context().last_trouble).take();
        let trouble =
            trouble.map(|trouble| format!("; last trouble: {trouble}")).unwrap_or_default();
        Error::new(ErrorKind::Io, format!("{what}: {error}{trouble}"))
    }

    pub(crate) fn rebalance(&self) -> Option<Rebalance> {
        lock(&self.consumer.context().rebalance).clone()
    }

    /// Answers the waiting rebalance.
    pub(crate) fn apply(&self, rebalance: &Rebalance) -> KafkaResult<()> {
        *lock(&self.consumer.context().rebalance) = None;
        apply(&self.consumer, rebalance)
    }

    /// The offset after a partition's last message, as of a few seconds ago.
    pub(crate) fn end_of(&self, topic: &str, partition: i32) -> Option<i64> {
        lock(&self.consumer.context().ends).get(&(topic.to_owned(), partition)).copied()
    }
}

impl Drop for Client {
    /// Closing waits for every rebalance to be answered.
    fn drop(&mut self) {
        self.consumer.context().is_closing.store(true, Ordering::Relaxed);
        if let Some(rebalance) = self.rebalance() {
            let _ = self.apply(&rebalance);
        }
    }
}

fn apply(consumer: &BaseConsumer<Callbacks>, rebalance: &Rebalance) -> KafkaResult<()> {
    match (rebalance, consumer.rebalance_protocol()) {
        (Rebalance::Assign(list), RebalanceProtocol::Cooperative) => {
            consumer.incremental_assign(list)
        }
        (Rebalance::Revoke(list), RebalanceProtocol::Cooperative) => {
            consumer.incremental_unassign(list)
        }
        (Rebalance::Assign(list), _) => consumer.assign(list),
        (Rebalance::Revoke(_), _) => consumer.unassign(),
    }
}

impl ClientContext for Callbacks {
    fn log(&self, level: RDKafkaLogLevel, _facility: &str, message: &str) {
        let message = self.settings.redact(message);
        if level as u8 <= RDKafkaLogLevel::Warning as u8 {
            tracing::warn!("Kafka: {message}");
        } else {
            tracing::debug!("Kafka: {message}");
        }
    }

    fn stats(&self, statistics: Statistics) {
        let ends = statistics.topics.into_iter().flat_map(|(name, topic)| {
            let each = topic.partitions.into_iter();
            each.map(move |(index, partition)| ((name.clone(), index), partition.hi_offset))
        });
        *lock(&self.ends) = ends.collect();
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *lock(&self.last_trouble) = Some(self.settings.redact(reason));
        }
    }
}

impl ConsumerContext for Callbacks {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        event: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let rebalance = match event {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Rebalance::Assign(list.clone()),
            _ => Rebalance::Revoke(list.clone()),
        };
        if self.is_closing.load(Ordering::Relaxed) {
            let _ = apply(consumer, &rebalance);
        } else {
            *lock(&self.rebalance) = Some(rebalance);
        }
    }
}

/// Locks state that stays consistent even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
