//! Tests of the sources.
#![expect(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod expand;
mod follow;
mod formats;
mod letters;
mod memory;
mod run;
mod spooled;
mod stored;
