//! Kafka, on the mock cluster.
