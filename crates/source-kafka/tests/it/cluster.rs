//! A topic and a group for one test. The end-to-end tests use this file too.

use std::time::{Duration, SystemTime};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

/// Only a hung test gets this far.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Cluster {
    pub(crate) brokers: String,
    pub(crate) topic: String,
    pub(crate) group: String,
    pub(crate) partitions: i32,
    producer: BaseProducer,
    /// Is in no group, and only looks at the offsets.
    observer: BaseConsumer,
    pub(crate) mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Cluster {
    /// On the broker that `BRICKSINK_TEST_KAFKA` names as `host:port`, or else on a mock.
    pub(crate) fn new(partitions: i32) -> Self {
        let Ok(brokers) = std::env::var("BRICKSINK_TEST_KAFKA") else {
            return Self::mock(partitions);
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
        let name = format!("bricksink-test-{now}-{}", std::process::id());
        let admin: AdminClient<DefaultClientContext> = config(&brokers).create().unwrap();
        let topic = NewTopic::new(&name, partitions, TopicReplication::Fixed(-1));
        let created =
            futures::executor::block_on(admin.create_topics([&topic], &AdminOptions::new()));
        created.unwrap().remove(0).unwrap();
        Self::connect(brokers, &name, partitions, None)
    }

    /// Always a mock, on which the topic and the group have the same names each time.
    pub(crate) fn mock(partitions: i32) -> Self {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("events", partitions, 1).unwrap();
        Self::connect(mock.bootstrap_servers(), "events", partitions, Some(mock))
    }

    fn connect(
        brokers: String,
        name: &str,
        partitions: i32,
        mock: Option<MockCluster<'static, DefaultProducerContext>>,
    ) -> Self {
        let producer = config(&brokers).set("enable.idempotence", "true").create().unwrap();
        let observer = config(&brokers).set("group.id", name).create().unwrap();
        Self {
            brokers,
            topic: name.to_owned(),
            group: name.to_owned(),
            partitions,
            producer,
            observer,
            mock,
        }
    }

    /// Properties that make a member's death show soon. Real brokers allow no less than six seconds.
    pub(crate) fn quick_properties(&self) -> [(&'static str, &'static str); 3] {
        let session = if self.mock.is_some() { "4000" } else { "6000" };
        [
            ("session.timeout.ms", session),
            ("heartbeat.interval.ms", "200"),
            ("fetch.wait.max.ms", "20"),
        ]
    }

    /// Returns once the broker has every message. `None` is a tombstone.
    pub(crate) fn produce<V: AsRef<[u8]>>(
        &self,
        messages: impl IntoIterator<Item = (i32, Option<V>)>,
    ) {
        for (partition, value) in messages {
            let record = BaseRecord::<(), [u8]>::to(&self.topic).partition(partition);
            let record = BaseRecord { payload: value.as_ref().map(AsRef::as_ref), ..record };
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        self.producer.flush(PATIENCE).unwrap();
    }

    /// A record `{"id":N}` for each id, dealt round the partitions.
    pub(crate) fn produce_ids(&self, ids: impl IntoIterator<Item = i64>) {
        let partition = |id: i64| id.rem_euclid(self.partitions.into()) as i32;
        self.produce(ids.into_iter().map(|id| (partition(id), Some(format!("{{\"id\":{id}}}")))));
    }

    /// Each partition's committed offset, which is 0 if it has none, and metadata.
    pub(crate) fn committed(&self) -> Vec<(i64, String)> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.topic, 0, self.partitions - 1);
        let found = self.observer.committed_offsets(list, PATIENCE).unwrap();
        let entries = found.elements().into_iter();
        entries.map(|it| (it.offset().to_raw().unwrap().max(0), it.metadata().to_owned())).collect()
    }

    /// How many messages are behind the committed offsets.
    pub(crate) fn committed_count(&self) -> i64 {
        self.committed().iter().map(|(offset, _)| offset).sum()
    }

    /// Sets partition 0's offset as a tool would, before any member has joined.
    pub(crate) fn commit(&self, offset: i64, metadata: &str) {
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(&self.topic, 0);
        entry.set_offset(Offset::Offset(offset)).unwrap();
        entry.set_metadata(metadata);
        self.observer.commit(&list, CommitMode::Sync).unwrap();
    }
}

fn config(brokers: &str) -> ClientConfig {
    ClientConfig::from_iter([("bootstrap.servers".to_owned(), brokers.to_owned())])
}
