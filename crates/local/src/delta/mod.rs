//! Delta tables on disk.
//!
//! delta-rs cannot commit to tables with defaults or identity columns, nor create ones with column
//! mapping, so the commits are written here. delta-rs writes the checkpoints.

mod data_files;
mod definition;
mod log;
mod table;

pub(crate) use data_files::{NewFile, ParquetFile, open_parquet, read_parquet, stored_type};
pub(crate) use definition::{CONSTRAINT_PREFIX, Definition, keys};
pub(crate) use table::{Change, Snapshot, Table};
