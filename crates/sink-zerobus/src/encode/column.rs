//! Decoded columns as plain slices, so that writing a row needs no downcast or allocation.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Fields};

use super::protobuf::Key;

pub(super) struct Column<'a> {
    pub(super) name: &'a str,
    /// The name in quotes, with its colon.
    pub(super) json_key: String,
    /// A list's elements have the list's field number.
    pub(super) protobuf_key: Key,
    pub(super) values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
}

/// Dates and times are their numbers of days and microseconds.
pub(super) enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    /// With the scale.
    Decimal(&'a [i128], u8),
    Text(&'a StringArray),
    Binary(&'a BinaryArray),
    List(Offsets<'a>, Box<Column<'a>>),
    /// The keys and the values.
    Map(Offsets<'a>, Box<[Column<'a>; 2]>),
    Struct(Vec<Column<'a>>),
}

pub(super) struct Offsets<'a>(&'a [i32]);

impl Offsets<'_> {
    #[inline]
    pub(super) fn of(&self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }
}

impl<'a> Column<'a> {
    pub(super) fn of_rows(rows: &'a RecordBatch, numbers: impl Iterator<Item = u32>) -> Vec<Self> {
        Self::all(rows.schema_ref().fields(), rows.columns(), numbers)
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    fn all(
        fields: &'a Fields,
        arrays: &'a [ArrayRef],
        numbers: impl Iterator<Item = u32>,
    ) -> Vec<Self> {
        let columns = fields.iter().zip(arrays).zip(numbers);
        columns.map(|((field, array), number)| Self::new(field.name(), number, array)).collect()
    }

    fn new(name: &'a str, number: u32, array: &'a ArrayRef) -> Self {
        fn slice<T: ArrowPrimitiveType>(array: &ArrayRef) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int8 => Values::Int8(slice::<Int8Type>(array)),
            DataType::Int16 => Values::Int16(slice::<Int16Type>(array)),
            DataType::Int32 => Values::Int32(slice::<Int32Type>(array)),
            DataType::Date32 => Values::Int32(slice::<Date32Type>(array)),
            DataType::Int64 => Values::Int64(slice::<Int64Type>(array)),
            DataType::Timestamp(..) => Values::Int64(slice::<TimestampMicrosecondType>(array)),
            DataType::Float32 => Values::Float(slice::<Float32Type>(array)),
            DataType::Float64 => Values::Double(slice::<Float64Type>(array)),
            DataType::Decimal128(_, scale) => {
                Values::Decimal(slice::<Decimal128Type>(array), scale.unsigned_abs())
            }
            DataType::Utf8 => Values::Text(array.as_string()),
            DataType::Binary => Values::Binary(array.as_binary()),
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                let elements = Self::new(name, number, lists.values());
                Values::List(Offsets(lists.value_offsets()), elements.into())
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let entry =
                    [Self::new("key", 1, maps.keys()), Self::new("value", 2, maps.values())];
                Values::Map(Offsets(maps.value_offsets()), entry.into())
            }
            DataType::Struct(fields) => {
                Values::Struct(Self::all(fields, array.as_struct().columns(), 1..))
            }
            other => unreachable!("the decoder makes no column of {other}"),
        };
        Self {
            name,
            json_key: format!("{}:", serde_json::Value::from(name)),
            protobuf_key: Key::new(number, &values),
            values,
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0),
        }
    }
}

/// Appends a decimal with all the digits of its scale, such as `-0.50`. Every encoding sends this.
pub(super) fn write_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    if unscaled < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}
