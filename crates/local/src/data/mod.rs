//! Types and values as Spark defines them, and their Arrow form.

pub(crate) mod arrays;
pub(crate) mod cast;
pub(crate) mod schema_json;
pub(crate) mod text;
mod types;
mod value;
pub(crate) mod variant;

pub(crate) use arrays::{Column, Rows};
pub(crate) use types::{Field, Origin, Type, position_of, same_name};
pub(crate) use value::Value;
