//! Reads and writes schemas through the public interface.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod avro;
mod ddl;
mod diff;
mod round_trip;
mod table_name;
mod type_json;
