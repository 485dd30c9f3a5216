//! End-to-end tests: the real programs and libraries against the local workspace.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod changes;
mod connecting;
mod feeds;
mod inputs;
mod kafka;
mod load;
mod local;
mod put;
mod service;
mod stored;
mod support;
mod zerobus;
