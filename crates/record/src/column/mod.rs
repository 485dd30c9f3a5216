//! Column buffers. They take one value at a time from any format, and can forget a row again.

mod buffers;
mod explain;
mod finish;
mod nested;
mod read;

use std::ops::Range;

use bricksink_schema::DataType;

use self::buffers::Strings;
pub(crate) use self::nested::repeats;
use self::nested::{List, Map, Struct};
pub(crate) use self::read::{BINARY_TAG, tagged_bytes};
use crate::RejectCode;
use crate::reject::Fault;

/// The values of one column, or of one part of a nested column.
///
/// Only the values are kept, and spread over the rows at the end. So a row that does not mention
/// the column costs nothing.
#[derive(Debug)]
pub(crate) struct Column {
    values: Values,
    len: usize,
    gaps: Vec<Gap>,
    /// The rows in all the gaps.
    gap_rows: usize,
    /// Whether a row that was forgotten again had mentioned the column.
    was_mentioned: bool,
    /// Whether a value that does not convert is left out, instead of rejecting its record.
    pub(crate) is_lenient: bool,
    data_type: Box<DataType>,
}

/// Rows without a value.
#[derive(Debug)]
struct Gap {
    rows: Range<u32>,
    /// Whether the rows did not mention the column, rather than giving a null.
    is_absent: bool,
}

#[derive(Debug)]
#[repr(u8)]
enum Values {
    Boolean(Vec<bool>),
    TinyInt(Vec<i8>),
    SmallInt(Vec<i16>),
    Int(Vec<i32>),
    BigInt(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Decimal { values: Vec<i128>, precision: u8, scale: u8 },
    Date(Vec<i32>),
    Timestamp { values: Vec<i64>, is_instant: bool },
    Text(Strings),
    Variant(Strings),
    Binary(Strings),
    List(Box<List>),
    Map(Box<Map>),
    Struct(Box<Struct>),
}

/// What a column holds for a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holding {
    Value,
    Null,
    Nothing,
}

impl Column {
    /// `path` names the column in reports of fields that were left out below it.
    pub(crate) fn new(data_type: &DataType, path: &str) -> Self {
        let values = match data_type {
            DataType::Boolean => Values::Boolean(Vec::new()),
            DataType::TinyInt => Values::TinyInt(Vec::new()),
            DataType::SmallInt => Values::SmallInt(Vec::new()),
            DataType::Int => Values::Int(Vec::new()),
            DataType::BigInt => Values::BigInt(Vec::new()),
            DataType::Float => Values::Float(Vec::new()),
            DataType::Double => Values::Double(Vec::new()),
            &DataType::Decimal { precision, scale } => {
                Values::Decimal { values: Vec::new(), precision, scale }
            }
            DataType::Date => Values::Date(Vec::new()),
            DataType::Timestamp => Values::Timestamp { values: Vec::new(), is_instant: true },
            DataType::TimestampNtz => Values::Timestamp { values: Vec::new(), is_instant: false },
            DataType::String => Values::Text(Strings::new(usize::MAX)),
            DataType::Char(length) => Values::Text(Strings::padded(*length as usize)),
            DataType::Varchar(length) => Values::Text(Strings::new(*length as usize)),
            DataType::Variant => Values::Variant(Strings::new(usize::MAX)),
            DataType::Binary => Values::Binary(Strings::new(usize::MAX)),
            DataType::Array { element, contains_null } => {
                Values::List(List::new(element, *contains_null, path).into())
            }
            DataType::Map { key, value, value_contains_null } => {
                Values::Map(Map::new(key, value, *value_contains_null, path).into())
            }
            DataType::Struct(fields) => Values::Struct(Struct::new(fields, path).into()),
        };
        let data_type = data_type.clone().into();
        Self {
            values,
            len: 0,
            gaps: Vec::new(),
            gap_rows: 0,
            was_mentioned: false,
            is_lenient: false,
            data_type,
        }
    }

    pub(crate) fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// What the column holds for `row`, which is the row being read.
    #[inline]
    pub(crate) fn holding(&self, row: usize) -> Holding {
        if self.len <= row {
            Holding::Nothing
        } else if self.gaps.last().is_some_and(|gap| gap.rows.end as usize > row) {
            Holding::Null
        } else {
            Holding::Value
        }
    }

    /// The text of the row being read, if this is a text column that has some.
    pub(crate) fn text(&self, row: usize) -> Option<&str> {
        match &self.values {
            Values::Text(texts) if self.holding(row) == Holding::Value => {
                str::from_utf8(texts.get(row - self.gap_rows)).ok()
            }
            _ => None,
        }
    }

    /// Whether any record of this block mentioned the column.
    pub(crate) fn is_mentioned(&self) -> bool {
        self.len > 0 || self.was_mentioned
    }

    #[inline(always)]
    pub(crate) fn push_null(&mut self, row: usize) -> Result<(), Fault> {
        self.begin(row)?;
        self.end_with_null();
        Ok(())
    }

    /// Passes `fault` on, unless the column is lenient and so forgets `row`.
    #[cold]
    pub(crate) fn forgive(&mut self, fault: Fault, row: usize) -> Result<(), Fault> {
        if !self.is_lenient {
            return Err(fault);
        }
        self.truncate(row);
        Ok(())
    }

    /// Forgets the rows from `len` on, and any part of a value that was being read.
    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        if self.len <= len {
            return;
        }
        self.was_mentioned = true;
        self.len = len;
        while let Some(gap) = self.gaps.pop_if(|gap| gap.rows.end as usize > len) {
            self.gap_rows -= gap.rows.len();
            if (gap.rows.start as usize) < len {
                self.add_gap(gap.rows.start as usize..len, gap.is_absent);
            }
        }
        self.values.truncate(len - self.gap_rows, len);
    }

    /// Makes `row` the last one. Its value must be pushed next, or the row be truncated.
    #[inline(always)]
    fn begin(&mut self, row: usize) -> Result<(), Fault> {
        if self.len != row {
            self.catch_up(row)?;
        }
        self.len = row + 1;
        Ok(())
    }

    #[inline(never)]
    fn catch_up(&mut self, row: usize) -> Result<(), Fault> {
        if self.len > row {
            return Err(Fault::new(RejectCode::DuplicateField, "it is given twice"));
        }
        self.fill_absent(row);
        Ok(())
    }

    fn fill_absent(&mut self, len: usize) {
        if self.len < len {
            self.add_gap(self.len..len, true);
            self.len = len;
        }
    }

    #[inline(always)]
    fn end_with_null(&mut self) {
        self.add_gap(self.len - 1..self.len, false);
    }

    #[inline(always)]
    fn add_gap(&mut self, rows: Range<usize>, is_absent: bool) {
        self.gap_rows += rows.end - rows.start;
        self.gaps.push(Gap { rows: rows.start as u32..rows.end as u32, is_absent });
    }
}

impl Values {
    /// Keeps `count` values, which are those of `rows` rows.
    fn truncate(&mut self, count: usize, rows: usize) {
        match self {
            Self::Boolean(values) => values.truncate(count),
            Self::TinyInt(values) => values.truncate(count),
            Self::SmallInt(values) => values.truncate(count),
            Self::Int(values) | Self::Date(values) => values.truncate(count),
            Self::BigInt(values) | Self::Timestamp { values, .. } => values.truncate(count),
            Self::Float(values) => values.truncate(count),
            Self::Double(values) => values.truncate(count),
            Self::Decimal { values, .. } => values.truncate(count),
            Self::Text(strings) | Self::Variant(strings) | Self::Binary(strings) => {
                strings.truncate(count);
            }
            Self::List(list) => list.truncate(count),
            Self::Map(map) => map.truncate(count),
            Self::Struct(fields) => fields.truncate(rows),
        }
    }
}
