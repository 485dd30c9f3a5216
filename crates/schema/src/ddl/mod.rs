//! Databricks DDL text, in both directions.

mod columns;
mod cursor;
mod types;
mod write;

pub(crate) use columns::parse_columns;
