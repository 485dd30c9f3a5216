//! Single values, for the work that goes row by row.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float32Array,
    Float64Array, Int64Array, ListArray, MapArray, NullArray, PrimitiveArray, StringArray,
    StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};

use super::Type;
use crate::failure::{INTERNAL, Result, fail};

/// A value whose meaning comes from a [`Type`] kept beside it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    /// Any integer, a date in days or a timestamp in microseconds.
    Integer(i64),
    Float(f32),
    Double(f64),
    /// The digits, without the point.
    Decimal(i128),
    Text(String),
    Bytes(Vec<u8>),
    /// The elements of an array, the fields of a struct, or a VARIANT's metadata and value.
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Value {
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Reads one slot of an array whose type came from [`Type::arrow`].
    pub(crate) fn read(array: &dyn Array, row: usize) -> Self {
        macro_rules! number {
            ($arrow:ty) => {
                array.as_primitive::<$arrow>().value(row).into()
            };
        }
        if array.is_null(row) {
            return Self::Null;
        }
        let all = |array: &dyn Array| (0..array.len()).map(|row| Self::read(array, row)).collect();
        match array.data_type() {
            DataType::Boolean => Self::Boolean(array.as_boolean().value(row)),
            DataType::Int8 => Self::Integer(number!(Int8Type)),
            DataType::Int16 => Self::Integer(number!(Int16Type)),
            DataType::Int32 => Self::Integer(number!(Int32Type)),
            DataType::Int64 => Self::Integer(number!(Int64Type)),
            DataType::Date32 => Self::Integer(number!(Date32Type)),
            DataType::Timestamp(..) => Self::Integer(number!(TimestampMicrosecondType)),
            DataType::Float32 => Self::Float(number!(Float32Type)),
            DataType::Float64 => Self::Double(number!(Float64Type)),
            DataType::Decimal128(..) => Self::Decimal(number!(Decimal128Type)),
            DataType::Utf8 => Self::Text(array.as_string::<i32>().value(row).to_owned()),
            DataType::Binary => Self::Bytes(array.as_binary::<i32>().value(row).to_vec()),
            DataType::List(_) => Self::List(all(&array.as_list::<i32>().value(row))),
            DataType::Struct(_) => {
                Self::List(array.as_struct().columns().iter().map(|c| Self::read(c, row)).collect())
            }
            DataType::Map(..) => {
                let entries = array.as_map().value(row);
                let (keys, values): (Vec<_>, Vec<_>) =
                    (all(entries.column(0)), all(entries.column(1)));
                Self::Map(keys.into_iter().zip(values).collect())
            }
            _ => Self::Null,
        }
    }

    /// Builds an array from values that all fit `data_type`.
    pub(crate) fn collect(values: Vec<Self>, data_type: &Type) -> Result<ArrayRef> {
        build(values, &data_type.arrow())
    }

    /// Replaces every value inside this one, innermost first, and then this one.
    pub(crate) fn rewrite(
        self,
        data_type: &Type,
        change: &impl Fn(Self, &Type) -> Result<Self>,
    ) -> Result<Self> {
        let inner = match (self, data_type) {
            (Self::List(items), Type::Array(element)) => {
                let items = items.into_iter().map(|item| item.rewrite(element, change));
                Self::List(items.collect::<Result<_>>()?)
            }
            (Self::List(items), Type::Struct(fields)) => {
                let items = items.into_iter().zip(fields);
                let items = items.map(|(item, field)| item.rewrite(&field.data_type, change));
                Self::List(items.collect::<Result<_>>()?)
            }
            (Self::Map(entries), Type::Map(keys, values)) => {
                let entries = entries.into_iter().map(|(key, value)| {
                    Ok((key.rewrite(keys, change)?, value.rewrite(values, change)?))
                });
                Self::Map(entries.collect::<Result<_>>()?)
            }
            (other, _) => other,
        };
        change(inner, data_type)
    }

    pub(crate) fn into_list(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { Vec::new() }
    }

    pub(crate) fn into_entries(self) -> Vec<(Self, Self)> {
        if let Self::Map(entries) = self { entries } else { Vec::new() }
    }
}

fn build(values: Vec<Value>, data_type: &DataType) -> Result<ArrayRef> {
    macro_rules! of {
        ($variant:ident, $array:ty) => {
            values
                .into_iter()
                .map(|value| if let Value::$variant(inner) = value { Some(inner) } else { None })
                .collect::<$array>()
        };
    }
    let nulls = || Some(values.iter().map(|value| !value.is_null()).collect::<NullBuffer>());
    Ok(match data_type {
        DataType::Null => Arc::new(NullArray::new(values.len())),
        DataType::Boolean => Arc::new(of!(Boolean, BooleanArray)),
        DataType::Float32 => Arc::new(of!(Float, Float32Array)),
        DataType::Float64 => Arc::new(of!(Double, Float64Array)),
        DataType::Utf8 => Arc::new(of!(Text, StringArray)),
        DataType::Binary => Arc::new(of!(Bytes, BinaryArray)),
        DataType::Decimal128(..) => {
            Arc::new(of!(Decimal, Decimal128Array).with_data_type(data_type.clone()))
        }
        DataType::Timestamp(..) => Arc::new(
            of!(Integer, PrimitiveArray<TimestampMicrosecondType>)
                .with_data_type(data_type.clone()),
        ),
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 | DataType::Date32 => {
            super::arrays::convert(&(Arc::new(of!(Integer, Int64Array)) as ArrayRef), data_type)?
        }
        DataType::List(element) => {
            let nulls = nulls();
            let lists: Vec<_> = values.into_iter().map(Value::into_list).collect();
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            let items = build(lists.into_iter().flatten().collect(), element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets, items, nulls)?)
        }
        DataType::Map(entry, _) => {
            let nulls = nulls();
            let maps: Vec<_> = values.into_iter().map(Value::into_entries).collect();
            if maps.iter().flatten().any(|(key, _)| key.is_null()) {
                fail!("NULL_MAP_KEY", "Cannot use null as map key.");
            }
            let offsets = OffsetBuffer::from_lengths(maps.iter().map(Vec::len));
            let pairs =
                maps.into_iter().flatten().map(|(key, value)| Value::List(vec![key, value]));
            let entries = build(pairs.collect(), entry.data_type())?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
        }
        DataType::Struct(fields) => {
            let (nulls, length) = (nulls(), values.len());
            let mut rows: Vec<_> =
                values.into_iter().map(|row| row.into_list().into_iter()).collect();
            let columns = fields.iter().map(|field| {
                let cells = rows.iter_mut().map(|row| row.next().unwrap_or(Value::Null));
                build(cells.collect(), field.data_type())
            });
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, length)?)
        }
        other => fail!(INTERNAL, "No values are built for {other}."),
    })
}
