//! Records from Kafka topics.
