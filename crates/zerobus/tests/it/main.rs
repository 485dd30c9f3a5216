//! The client against a gRPC server that each test drives by hand, message by message.
#![expect(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod batches;
mod connecting;
mod delivery;
mod server;
mod wire;
