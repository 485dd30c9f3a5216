//! ARRAY, MAP and STRUCT, which keep their parts in columns of their own.

use std::hash::Hash;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{FieldRef, Fields as ArrowFields};
use bricksink_schema::{DataType, Field};
use foldhash::HashSet;

use super::buffers::Offsets;
use super::{Column, Holding, Values};
use crate::arrow::{arrow_fields, element_field, entries_field, entry_fields};
use crate::decode::{Context, Fields};
use crate::json::Cursor;
use crate::reject::{Fault, excerpt};
use crate::{RejectCode, Result};

#[derive(Debug)]
pub(super) struct List {
    offsets: Offsets,
    elements: Column,
    element: FieldRef,
}

impl List {
    pub(super) fn new(element: &DataType, contains_null: bool, path: &str) -> Self {
        Self {
            offsets: Offsets::default(),
            elements: Column::new(element, &format!("{path}[]")),
            element: element_field(element, contains_null),
        }
    }

    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor<'_>,
        context: &mut Context,
    ) -> Result<(), Fault> {
        let first = self.offsets.end();
        let mut next = first;
        let mut more = cursor.open(b']')?;
        while more {
            self.elements
                .read(cursor, next, context)
                .and_then(|()| self.elements.check(next, self.element.is_nullable()))
                .map_err(|fault| fault.within(format_args!("[{}]", next - first)))?;
            next += 1;
            more = cursor.more(b']')?;
        }
        self.offsets.push(next);
        Ok(())
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.elements.truncate(self.offsets.truncate(count));
    }

    pub(super) fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let elements = self.elements.finish(self.offsets.end(), self.element.data_type())?;
        let offsets = self.offsets.finish(nulls.as_ref())?;
        Ok(Arc::new(ListArray::try_new(self.element.clone(), offsets, elements, nulls)?))
    }
}

#[derive(Debug)]
pub(super) struct Map {
    offsets: Offsets,
    keys: Column,
    values: Column,
    entry: ArrowFields,
}

impl Map {
    pub(super) fn new(key: &DataType, value: &DataType, contains_null: bool, path: &str) -> Self {
        let path = format!("{path}[]");
        Self {
            offsets: Offsets::default(),
            keys: Column::new(key, &path),
            values: Column::new(value, &path),
            entry: entry_fields(key, value, contains_null),
        }
    }

    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor<'_>,
        context: &mut Context,
    ) -> Result<(), Fault> {
        let object = *cursor;
        let first = self.offsets.end();
        let mut next = first;
        let mut more = cursor.open(b'}')?;
        while more {
            let key = cursor.key()?;
            self.keys
                .push_text(&key, next, context)
                .and_then(|()| self.keys.check(next, false))
                .and_then(|()| self.values.read(cursor, next, context))
                .and_then(|()| self.values.check(next, self.entry[1].is_nullable()))
                .map_err(|fault| fault.within(format_args!("[\"{}\"]", excerpt(&key))))?;
            next += 1;
            more = cursor.more(b'}')?;
        }
        if self.keys.values.repeats(first, next, object) {
            let reason = "a key is given twice, which a MAP cannot hold";
            return Err(Fault::new(RejectCode::DuplicateField, reason));
        }
        self.offsets.push(next);
        Ok(())
    }

    pub(super) fn truncate(&mut self, count: usize) {
        let entries = self.offsets.truncate(count);
        self.keys.truncate(entries);
        self.values.truncate(entries);
    }

    pub(super) fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let len = self.offsets.end();
        let keys = self.keys.finish(len, self.entry[0].data_type())?;
        let values = self.values.finish(len, self.entry[1].data_type())?;
        let entries = StructArray::try_new(self.entry.clone(), vec![keys, values], None)?;
        let (field, offsets) =
            (entries_field(self.entry.clone()), self.offsets.finish(nulls.as_ref())?);
        Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?))
    }
}

#[derive(Debug)]
pub(super) struct Struct {
    fields: Fields,
    columns: Vec<Column>,
    required: Vec<usize>,
    arrow: ArrowFields,
}

impl Struct {
    pub(super) fn new(fields: &[Field], path: &str) -> Self {
        let mut plan = Fields::new(path);
        let mut columns = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            plan.feed(&[field.name()], Some(index), field.name());
            columns.push(Column::new(field.data_type(), &format!("{path}.{}", field.name())));
        }
        let required = (0..fields.len()).filter(|&index| !fields[index].is_nullable()).collect();
        Self { fields: plan, columns, required, arrow: arrow_fields(fields) }
    }

    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor<'_>,
        row: usize,
        context: &mut Context,
    ) -> Result<(), Fault> {
        self.fields.read_object(cursor, &mut self.columns, row, context)?;
        self.required.iter().try_for_each(|&index| {
            self.columns[index].check(row, false).map_err(|it| it.within(self.arrow[index].name()))
        })
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(len));
    }

    pub(super) fn finish(&mut self, len: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let parts = self.columns.iter_mut().zip(&self.arrow);
        let arrays = parts.map(|(column, field)| column.finish(len, field.data_type()));
        let arrays = arrays.collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new_with_length(self.arrow.clone(), arrays, nulls, len)?))
    }
}

impl Column {
    /// Fails if the row being read has no value, unless `is_nullable`.
    #[inline(always)]
    pub(crate) fn check(&self, row: usize, is_nullable: bool) -> Result<(), Fault> {
        if is_nullable {
            return Ok(());
        }
        match self.holding(row) {
            Holding::Value => Ok(()),
            Holding::Null => Err(Fault::new(RejectCode::NotNull, "it is null, but is required")),
            Holding::Nothing => {
                Err(Fault::new(RejectCode::NotNull, "it is missing, but is required"))
            }
        }
    }
}

impl Values {
    /// Whether two keys of one map are equal once converted, as `"1"` and `"01"` may be.
    fn repeats(&self, first: usize, end: usize, object: Cursor<'_>) -> bool {
        let count = end - first;
        match self {
            Self::Text(keys) | Self::Variant(keys) | Self::Binary(keys) => {
                repeats(count, |n| keys.get(first + n))
            }
            Self::Boolean(keys) => repeats(count, |n| keys[first + n]),
            Self::TinyInt(keys) => repeats(count, |n| keys[first + n]),
            Self::SmallInt(keys) => repeats(count, |n| keys[first + n]),
            Self::Int(keys) | Self::Date(keys) => repeats(count, |n| keys[first + n]),
            Self::BigInt(keys) | Self::Timestamp { values: keys, .. } => {
                repeats(count, |n| keys[first + n])
            }
            Self::Decimal { values: keys, .. } => repeats(count, |n| keys[first + n]),
            // Adding zero makes the two zeros one.
            Self::Float(keys) => repeats(count, |n| (keys[first + n] + 0.0).to_bits()),
            Self::Double(keys) => repeats(count, |n| (keys[first + n] + 0.0).to_bits()),
            Self::List(_) | Self::Map(_) | Self::Struct(_) => {
                let keys = object.keys();
                repeats(keys.len(), |n| &keys[n])
            }
        }
    }
}

/// Whether two of `count` keys are equal.
pub(crate) fn repeats<K: Eq + Hash>(count: usize, key: impl Fn(usize) -> K) -> bool {
    if count <= 12 {
        return (1..count).any(|later| (0..later).any(|earlier| key(earlier) == key(later)));
    }
    (0..count).map(key).collect::<HashSet<_>>().len() < count
}
