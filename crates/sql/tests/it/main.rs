//! The SQL client against scripted replies.
#![expect(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod cluster;
mod errors;
mod links;
mod quoting;
mod waiting;
mod warehouse;
