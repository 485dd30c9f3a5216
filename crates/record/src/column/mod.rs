//! Column buffers. They take one value at a time from any format, and can forget a row again.

mod buffers;
mod explain;
mod finish;
mod nested;
mod read;

use std::ops::Range;

use bricksink_schema::DataType;

use self::buffers::{Binaries, Texts};
pub(crate) use self::nested::repeats;
use self::nested::{List, Map, Struct};
pub(crate) use self::read::{BINARY_TAG, tagged_bytes};
use crate::RejectCode;
use crate::reject::Fault;

/// The values of one column, or of one part of a nested column.
///
/// A row that does not mention the column costs nothing: it is filled in when the next value
/// comes, or at the end.
#[derive(Debug)]
pub(crate) struct Column {
    values: Values,
    len: usize,
    gaps: Vec<Gap>,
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
    Text(Texts),
    Variant(Texts),
    Binary(Binaries),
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
            DataType::String => Values::Text(Texts::new(usize::MAX)),
            DataType::Char(length) | DataType::Varchar(length) => {
                Values::Text(Texts::new(*length as usize))
            }
            DataType::Variant => Values::Variant(Texts::new(usize::MAX)),
            DataType::Binary => Values::Binary(Binaries::default()),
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

    /// The text at `row`, if this is a text column that has some there.
    pub(crate) fn text(&self, row: usize) -> Option<&str> {
        match &self.values {
            Values::Text(texts) if self.holding(row) == Holding::Value => Some(texts.get(row)),
            _ => None,
        }
    }

    /// Whether any record of this block mentioned the column.
    pub(crate) fn is_mentioned(&self) -> bool {
        self.len > 0 || self.was_mentioned
    }

    #[inline]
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
        while self.gaps.pop_if(|gap| gap.rows.start as usize >= len).is_some() {}
        if let Some(gap) = self.gaps.last_mut() {
            gap.rows.end = gap.rows.end.min(len as u32);
        }
        self.values.resize(len);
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
            self.gaps.push(Gap { rows: self.len as u32..len as u32, is_absent: true });
            self.values.resize(len);
            self.len = len;
        }
    }

    #[inline]
    fn end_with_null(&mut self) {
        self.gaps.push(Gap { rows: self.len as u32 - 1..self.len as u32, is_absent: false });
        self.values.resize(self.len);
    }
}

impl Values {
    /// Pads with placeholders, or cuts.
    #[inline]
    fn resize(&mut self, len: usize) {
        match self {
            Self::Boolean(values) => resize(values, len, false),
            Self::TinyInt(values) => resize(values, len, 0),
            Self::SmallInt(values) => resize(values, len, 0),
            Self::Int(values) | Self::Date(values) => resize(values, len, 0),
            Self::BigInt(values) | Self::Timestamp { values, .. } => resize(values, len, 0),
            Self::Float(values) => resize(values, len, 0.0),
            Self::Double(values) => resize(values, len, 0.0),
            Self::Decimal { values, .. } => resize(values, len, 0),
            Self::Text(texts) | Self::Variant(texts) => texts.resize(len),
            Self::Binary(binaries) => binaries.resize(len),
            Self::List(list) => list.resize(len),
            Self::Map(map) => map.resize(len),
            Self::Struct(fields) => fields.truncate(len),
        }
    }
}

/// `Vec::resize`, without its call to `memset` for the usual single null.
#[inline(always)]
fn resize<T: Copy>(values: &mut Vec<T>, len: usize, placeholder: T) {
    if len == values.len() + 1 { values.push(placeholder) } else { values.resize(len, placeholder) }
}
