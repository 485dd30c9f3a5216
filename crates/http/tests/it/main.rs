//! The client against scripted replies on loopback.
#![expect(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod credentials;
mod network;
mod retries;
mod settings;
mod sign_in;

/// An error and its causes, as a program would print them.
fn chain(error: &dyn std::error::Error) -> String {
    error.source().map_or(error.to_string(), |source| format!("{error}: {}", chain(source)))
}
