use std::sync::Arc;

use arrow_schema::{DataType as Arrow, Field as ArrowField, FieldRef, Fields, SchemaRef, TimeUnit};
use bricksink_schema::{DataType, Field, Schema};

/// The Arrow schema of the batches that a [`Decoder`](crate::Decoder) makes for `schema`.
///
/// Times are in microseconds, and a VARIANT is its JSON text at any depth.
pub fn arrow_schema(schema: &Schema) -> SchemaRef {
    Arc::new(arrow_schema::Schema::new(arrow_fields(schema.fields())))
}

/// How many rows, at least one, fit in `bytes` even before they hold anything.
///
/// Arrow keeps room for a null, so short records make large batches in a wide table. Cut blocks
/// by this count as well as by their size.
pub fn rows_within(schema: &Schema, bytes: usize) -> usize {
    (bytes / row_bytes(schema.fields()).max(1)).max(1)
}

fn row_bytes(fields: &[Field]) -> usize {
    let bytes = |field: &Field| match field.data_type() {
        DataType::Struct(fields) => row_bytes(fields),
        DataType::Decimal { .. } => size_of::<i128>(),
        &DataType::Char(length) => size_of::<i32>() + length as usize,
        _ => size_of::<i64>(),
    };
    fields.iter().map(bytes).sum()
}

pub(crate) fn arrow_fields(fields: &[Field]) -> Fields {
    fields.iter().map(|it| arrow_field(it.name(), it.data_type(), it.is_nullable())).collect()
}

pub(crate) fn arrow_field(name: &str, data_type: &DataType, is_nullable: bool) -> ArrowField {
    ArrowField::new(name, arrow_type(data_type), is_nullable)
}

fn arrow_type(data_type: &DataType) -> Arrow {
    match data_type {
        DataType::Boolean => Arrow::Boolean,
        DataType::TinyInt => Arrow::Int8,
        DataType::SmallInt => Arrow::Int16,
        DataType::Int => Arrow::Int32,
        DataType::BigInt => Arrow::Int64,
        DataType::Float => Arrow::Float32,
        DataType::Double => Arrow::Float64,
        DataType::Decimal { precision, scale } => Arrow::Decimal128(*precision, *scale as i8),
        DataType::String | DataType::Char(_) | DataType::Varchar(_) | DataType::Variant => {
            Arrow::Utf8
        }
        DataType::Binary => Arrow::Binary,
        DataType::Date => Arrow::Date32,
        DataType::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
        DataType::Array { element, contains_null } => {
            Arrow::List(element_field(element, *contains_null))
        }
        DataType::Map { key, value, value_contains_null } => {
            Arrow::Map(entries_field(entry_fields(key, value, *value_contains_null)), false)
        }
        DataType::Struct(fields) => Arrow::Struct(arrow_fields(fields)),
    }
}

pub(crate) fn element_field(element: &DataType, contains_null: bool) -> FieldRef {
    arrow_field("element", element, contains_null).into()
}

pub(crate) fn entry_fields(key: &DataType, value: &DataType, contains_null: bool) -> Fields {
    vec![arrow_field("key", key, false), arrow_field("value", value, contains_null)].into()
}

pub(crate) fn entries_field(entry: Fields) -> FieldRef {
    ArrowField::new("key_value", Arrow::Struct(entry), false).into()
}
