//! The expressions that turn a staged row, `s`, into a row of the table, `t`.

use bricksink_schema::Field;
use bricksink_sql::{apply_to_variants, quote_path};

use super::{all, key_range};
use crate::Intent;
use crate::change::Shape;
use crate::change::source_rows::{DELETION_SEQUENCE, UPSERTS, sequence_of};
use crate::table::{Columns, DELETES, absent_flag};

#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub(crate) columns: &'a Columns,
    pub(crate) intent: &'a Intent,
    /// For a keyed mode. Other statements have one relation, and name its columns bare.
    pub(crate) shape: Option<&'a Shape>,
}

impl Values<'_> {
    /// The value of a table's column in a new row.
    pub(super) fn inserted(&self, field: &Field) -> String {
        let default =
            format!("CAST(({}) AS {})", field.default().unwrap_or("NULL"), field.data_type());
        let Some(column) = self.columns.position_of(field) else { return default };
        match self.absent(column).filter(|_| field.default().is_some()) {
            Some(absent) => {
                format!("CASE WHEN {absent} THEN {default} ELSE {} END", self.staged(column))
            }
            None => self.staged(column),
        }
    }

    /// The value of a table's column in a matched row that is updated.
    pub(super) fn updated(&self, field: &Field) -> String {
        let Some(column) = self.columns.position_of(field) else { return stored(field) };
        let is_given = self.absent(column).map(|absent| match self.intent.ignore_nulls {
            true => format!("{} IS NOT NULL", self.source(field.name())),
            false => format!("NOT {absent}"),
        });
        let has_own_sequence = self.shape.is_some_and(|shape| shape.older.contains(&column));
        let is_new = has_own_sequence.then(|| self.is_not_older(&sequence_of(column))).flatten();
        match all([is_given, is_new]) {
            Some(sets) => {
                format!("CASE WHEN {sets} THEN {} ELSE {} END", self.staged(column), stored(field))
            }
            None => self.staged(column),
        }
    }

    pub(super) fn matches(&self) -> String {
        let keys = self.columns.keys.iter().map(|key| &self.columns.data[*key]);
        let equal = keys.map(|key| Some(format!("{} = {}", stored(key), self.source(key.name()))));
        let ranges = self.shape.into_iter().flat_map(|shape| &shape.key_ranges).map(|range| {
            let key = &self.columns.data[range.column];
            key_range::condition(&stored(key), key.data_type(), range)
        });
        all(equal.chain(ranges)).unwrap_or_default()
    }

    /// When a source row deletes the row that it matches, if any source row deletes.
    pub(super) fn deletes(&self) -> Option<String> {
        self.shape.filter(|shape| shape.deletes)?;
        let sequence = self.source(DELETION_SEQUENCE);
        let is_new = self
            .is_not_older(DELETION_SEQUENCE)
            .map(|new| format!("({sequence} IS NULL OR {new})"));
        all([Some(self.source(DELETES)), is_new])
    }

    /// When a source row has values to write, unless every one has.
    pub(super) fn upserts(&self) -> Option<String> {
        self.shape.filter(|shape| shape.deletes).map(|_| self.source(UPSERTS))
    }

    /// When a source row updates the row that it matches and does not delete, unless every one does.
    pub(super) fn updates(&self) -> Option<String> {
        let sequence = self.columns.sequence.map(|column| self.columns.data[column].name());
        all([self.upserts(), sequence.and_then(|name| self.is_not_older(name))])
    }

    pub(super) fn source(&self, name: &str) -> String {
        quote_path(self.shape.map(|_| "s").into_iter().chain([name]))
    }

    fn is_not_older(&self, source_column: &str) -> Option<String> {
        let stored = stored(&self.columns.data[self.columns.sequence?]);
        Some(format!("({stored} IS NULL OR {} >= {stored})", self.source(source_column)))
    }

    fn absent(&self, column: usize) -> Option<String> {
        let has_flag = match self.shape {
            Some(shape) => shape.gaps.contains(&column),
            None => self.columns.flag_position(column).is_some(),
        };
        has_flag.then(|| self.source(&absent_flag(column)))
    }

    fn staged(&self, column: usize) -> String {
        let field = &self.columns.data[column];
        // A VARIANT is staged as JSON text.
        apply_to_variants("parse_json", self.source(field.name()), field.data_type())
    }
}

pub(super) fn stored(field: &Field) -> String {
    quote_path(["t", field.name()])
}
