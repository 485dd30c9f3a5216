//! The Arrow types of Delta columns, and Arrow as input.

mod adopt;
mod json;
mod types;

pub(crate) use adopt::adopt;
pub(crate) use json::{row_as_json, write_value};
pub(crate) use types::{arrow_field, arrow_fields, element_field, entries_field, entry_fields};
pub use types::{arrow_schema, rows_within};
