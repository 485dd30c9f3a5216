//! Which Arrow types Databricks can read back from Parquet.

use arrow_schema::{DataType, Schema, TimeUnit};

use crate::error::Result;
use crate::{Error, ErrorKind};

pub(crate) fn check_readable(schema: &Schema) -> Result<()> {
    let refuse = |message: String| Err(Error::new(ErrorKind::UnsupportedSchema, message));
    if schema.fields().is_empty() {
        return refuse("a Parquet file needs at least one column".to_owned());
    }
    match schema.fields().iter().find(|field| !is_readable(field.data_type())) {
        Some(field) => refuse(format!(
            "column {}: the Arrow type {} has no Delta counterpart; cast it first",
            field.name(),
            field.data_type()
        )),
        None => Ok(()),
    }
}

fn is_readable(data_type: &DataType) -> bool {
    match data_type {
        DataType::Boolean
        | DataType::Int8
        | DataType::Int16
        | DataType::Int32
        | DataType::Int64
        | DataType::Float32
        | DataType::Float64
        | DataType::Utf8
        | DataType::Binary
        | DataType::Date32
        | DataType::Timestamp(TimeUnit::Microsecond, _)
        | DataType::Decimal128(1..=38, 0..) => true,
        DataType::List(inner) | DataType::Map(inner, _) => is_readable(inner.data_type()),
        DataType::Struct(fields) => {
            !fields.is_empty() && fields.iter().all(|field| is_readable(field.data_type()))
        }
        _ => false,
    }
}
