//! The least and greatest value of a key column, with which Databricks skips a table's files.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Int8Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType};
use bricksink_schema::DataType;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub(crate) column: usize,
    /// `None` for a type whose order we cannot be sure of, or that is not worth it.
    pub(crate) bounds: Option<(Bound, Bound)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bound {
    /// An integer, days, microseconds, or a decimal's digits.
    Number(i64),
    Text(String),
}

impl KeyRange {
    pub(crate) fn new(column: usize) -> Self {
        Self { column, bounds: None }
    }

    pub(crate) fn widen(&mut self, values: &dyn Array, data_type: &DataType) {
        let bounds = match data_type {
            DataType::TinyInt => numbers::<Int8Type>(values),
            DataType::SmallInt => numbers::<Int16Type>(values),
            DataType::Int => numbers::<Int32Type>(values),
            DataType::BigInt => numbers::<Int64Type>(values),
            DataType::Date => numbers::<Date32Type>(values),
            DataType::Timestamp | DataType::TimestampNtz => {
                numbers::<TimestampMicrosecondType>(values)
            }
            DataType::Decimal { precision: ..=18, .. } => numbers::<Decimal128Type>(values),
            DataType::String | DataType::Varchar(_) => {
                let texts = values.as_string::<i32>().iter().flatten();
                let bound = |text: &str| Bound::Text(text.to_owned());
                texts.clone().min().map(bound).zip(texts.max().map(bound))
            }
            _ => None,
        };
        self.bounds = match (self.bounds.take(), bounds) {
            (Some(known), Some(more)) => Some((known.0.min(more.0), known.1.max(more.1))),
            (known, more) => known.or(more),
        };
    }
}

fn numbers<T: ArrowPrimitiveType<Native: Into<i128>>>(
    values: &dyn Array,
) -> Option<(Bound, Bound)> {
    let values = values.as_primitive::<T>().values().iter();
    let numbers = values.map(|value| Into::<i128>::into(*value) as i64);
    numbers.clone().min().map(Bound::Number).zip(numbers.max().map(Bound::Number))
}
