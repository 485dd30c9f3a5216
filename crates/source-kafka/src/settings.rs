//! What to read, and how to reach it.

use std::collections::BTreeMap;
use std::time::Duration;

use bricksink_source::{Error, ErrorKind, Result};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use secrecy::{ExposeSecret, SecretString};

use crate::client::Client;

/// Users' properties take the place of these.
const DEFAULTS: [(&str, &str); 7] = [
    ("client.id", "bricksink"),
    ("check.crcs", "true"),
    // A fetch is unpacked whole, and each message then takes a few hundred bytes besides its own.
    ("fetch.max.bytes", "1048576"),
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "30000"),
    // By default, fetching rests for a second whenever the queue has been full.
    ("fetch.queue.backoff.ms", "5"),
    ("statistics.interval.ms", "5000"),
];
/// The protocol depends on these. They include librdkafka's other spellings.
const RESERVED: [&str; 9] = [
    "bootstrap.servers",
    "metadata.broker.list",
    "group.id",
    "enable.auto.commit",
    "auto.commit.enable",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "auto.offset.reset",
    "offset.store.method",
];

/// Where a partition is read from if the group has no offset for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// Its oldest message.
    #[default]
    Earliest,
    /// The next message to arrive.
    Latest,
}

/// The settings of a [`KafkaSource`](crate::KafkaSource). `Debug` shows no property's value.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) brokers: String,
    pub(crate) group: String,
    pub(crate) topics: Vec<String>,
    pub(crate) start: Start,
    pub(crate) skips_tombstones: bool,
    pub(crate) timeout: Duration,
    properties: BTreeMap<String, SecretString>,
}

impl Settings {
    /// Reads `topics` as a member of `group`. `brokers` is `host:port`, or several with commas.
    pub fn new<T: Into<String>>(
        brokers: impl Into<String>,
        group: impl Into<String>,
        topics: impl IntoIterator<Item = T>,
    ) -> Self {
        let mut topics: Vec<String> = topics.into_iter().map(Into::into).collect();
        topics.sort();
        topics.dedup();
        Self {
            brokers: brokers.into(),
            group: group.into(),
            topics,
            start: Start::default(),
            skips_tombstones: false,
            timeout: Duration::from_secs(10),
            properties: BTreeMap::new(),
        }
    }

    /// Passes a property to librdkafka, such as `security.protocol` or `sasl.password`.
    #[must_use]
    pub fn with_property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(name.into(), value.into().into());
        self
    }

    /// Sets where a partition with no committed offset is read from.
    #[must_use]
    pub fn with_start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// Passes over messages with no value. Otherwise each is an empty record, which JSON rejects.
    #[must_use]
    pub fn with_tombstones_skipped(self, skips_tombstones: bool) -> Self {
        Self { skips_tombstones, ..self }
    }

    /// Sets how long the brokers may be silent before reading fails (10 s).
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Fails on a name or a property that cannot work. It uses no network.
    pub fn validate(&self) -> Result<()> {
        let is_topic = |name: &str| {
            let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
            (1..250).contains(&name.len()) && name.bytes().all(is_legal)
        };
        let is_reserved = |name: &&String| RESERVED.contains(&name.trim_start_matches("topic."));
        let problem = if self.brokers.trim().is_empty() {
            "no Kafka broker is named".to_owned()
        } else if self.group.trim().is_empty() {
            "the consumer group has no name".to_owned()
        } else if self.topics.is_empty() {
            "no Kafka topic is named".to_owned()
        } else if let Some(name) = self.topics.iter().find(|name| !is_topic(name)) {
            format!(
                "{name:?} cannot be a topic, whose name has only letters, digits, '.', '_' and '-'"
            )
        } else if let Some(name) = self.properties.keys().find(is_reserved) {
            format!("the Kafka property {name} is set by bricksink, and cannot be passed through")
        } else {
            return self
                .config()
                .create_native_config()
                .map(drop)
                .map_err(|error| self.unusable(error));
        };
        Err(Error::new(ErrorKind::Usage, problem))
    }

    /// Signs in and counts the topics' partitions, without joining the group. This blocks.
    pub fn check(&self) -> Result<usize> {
        self.validate()?;
        Client::new(self, &self.config(), || {})?.count_partitions()
    }

    pub(crate) fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        let given = self.properties.iter().map(|(name, value)| (&**name, value.expose_secret()));
        let fixed = [
            ("bootstrap.servers", &*self.brokers),
            ("group.id", &self.group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            // This is for an offset that has left the log. Going to its end would pass records over.
            ("auto.offset.reset", "earliest"),
        ];
        for (name, value) in DEFAULTS.into_iter().chain(given).chain(fixed) {
            config.set(name, value);
        }
        config.set_log_level(match config.get("debug") {
            Some(_) => rdkafka::config::RDKafkaLogLevel::Debug,
            None => rdkafka::config::RDKafkaLogLevel::Warning,
        });
        config
    }

    /// The error is no cause of ours, because it displays the property's value.
    pub(crate) fn unusable(&self, error: KafkaError) -> Error {
        let reason = match error {
            KafkaError::ClientConfig(_, reason, ..) | KafkaError::ClientCreation(reason) => reason,
            _ => "one of them holds a zero byte".to_owned(),
        };
        Error::new(
            ErrorKind::Usage,
            format!("the Kafka properties cannot work: {}", self.redact(&reason)),
        )
    }

    /// librdkafka's words, without any secret that they quote.
    pub(crate) fn redact(&self, text: &str) -> String {
        let secrets = self.properties.iter().filter(|(name, _)| is_secret(name));
        let secrets = secrets.map(|(_, value)| value.expose_secret()).filter(|it| !it.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }
}

/// Whether a property of this name holds a secret, and so belongs in no config file or flag.
pub fn is_secret(property: &str) -> bool {
    let name = property.to_ascii_lowercase();
    let words = ["password", "passphrase", "secret", "key.pem", "oauthbearer.config", "jaas"];
    words.iter().any(|word| name.contains(word))
}
