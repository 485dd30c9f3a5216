//! The source against librdkafka's mock cluster, or the broker in `BRICKSINK_TEST_KAFKA`.

#![expect(clippy::unwrap_used, reason = "a test's helper fails by panicking")]

mod claims;
mod cluster;
mod messages;
mod reader;
mod settings;
