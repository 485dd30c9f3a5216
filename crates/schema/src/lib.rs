//! Delta types, table schemas and table names.
//!
//! A [`Schema`] is a checked list of [`Field`]s, each with a [`DataType`]. It can be read from DDL
//! text, from an Avro schema, or from the `type_json` of Unity Catalog's columns. [`Schema::diff`]
//! says why a schema does not fit a table.
//!
//! ```
//! use bricksink_schema::{Schema, TableName};
//!
//! let table = Schema::from_ddl("id BIGINT, tags ARRAY<STRING>")?;
//! let given = Schema::from_ddl("id int, tags array<string>")?;
//! assert_eq!(given.diff(&table).to_string(), "  id: INT in the schema, BIGINT in the table");
//!
//! let name: TableName = "main.default.`web-events`".parse()?;
//! assert_eq!(name.name(), "web-events");
//! # Ok::<(), bricksink_schema::Error>(())
//! ```
//!
//! The crate does no I/O and has no features.

mod avro;
mod data_type;
mod ddl;
mod diff;
mod error;
mod field;
mod schema;
mod table_name;
mod type_json;

pub use data_type::{DataType, MAX_DECIMAL_PRECISION, MAX_DEPTH};
pub use diff::{Diff, Difference};
pub use error::{Error, ErrorKind};
pub use field::{Field, Fill};
pub use schema::Schema;
pub use table_name::TableName;
