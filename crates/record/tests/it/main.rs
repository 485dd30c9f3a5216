//! Tests of the public interface.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod arrow_input;
mod changes;
mod conversions;
mod csv;
mod edits;
mod fields;
mod framing;
mod inference;
mod properties;
mod support;
mod times;
