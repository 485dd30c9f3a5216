//! Records from Kafka topics, shared in a consumer group.
//!
//! [`KafkaSource`] is a [`Source`](bricksink_source::Source) in which each message's value is one
//! record. Start one in each of several processes, with the same group, and they share the
//! partitions.
//!
//! ```no_run
//! use std::time::Duration;
//! use bricksink_source::{ChunkLimits, Marks, Next, Reading, Source};
//! use bricksink_source_kafka::{KafkaSource, Settings};
//!
//! let settings = Settings::new("localhost:9093", "loaders", ["events"])
//!     .with_property("security.protocol", "SASL_SSL")
//!     .with_property("sasl.mechanism", "SCRAM-SHA-512")
//!     .with_property("sasl.username", "loader")
//!     .with_property("sasl.password", std::env::var("KAFKA_PASSWORD")?);
//! let mut source = KafkaSource::new(settings, Reading::default())?;
//!
//! // `bricksink_sink::Pipeline::run(source)` does the rest. By hand, it is:
//! let group = source.group().expect("a Kafka source has one");
//! source.resume(&Marks::new())?;
//! if let Next::Chunk(chunk) = source.next(ChunkLimits::default(), Duration::from_secs(30))? {
//!     // Deliver the records under the name in `chunk.span.claim()`, and then:
//!     let spans = [chunk.span];
//!     group.release(&spans)?;
//!     group.acknowledge(&spans);
//! }
//! group.leave();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Guarantees
//!
//! - A partition's committed offset passes a record only after it is acknowledged.
//! - A chunk is a range of one partition under a random name, which is committed as the offset's
//!   metadata before the chunk is yielded. Whoever owns the partition next yields the same range
//!   under the same name, so a destination that takes each name once takes each record once.
//! - Secret properties are not printed, logged or stored.

mod client;
mod member;
mod membership;
mod messages;
mod metadata;
mod outbox;
mod partition;
mod reread;
mod settings;
mod source;

pub use settings::{Settings, Start, is_secret};
pub use source::KafkaSource;
