//! Reads a few fields of each record as text, which also checks that the record is well formed.

use arrow_array::{Array, RecordBatch, StringArray, UInt32Array};
use bricksink_record::{DecodeOptions, Decoded, Decoder, FieldPath, Layout, Rules};
use bricksink_schema::{DataType, Field, Schema};
use bricksink_sink::{Context, ErrorKind, Result};

pub(super) const UNDECODABLE: &str = "could not decode the records";

/// Fields, each with the number of the column that it is decoded to.
#[derive(Default)]
pub(super) struct WantedFields(Vec<FieldPath>);

impl WantedFields {
    pub(super) fn column(&mut self, field: FieldPath) -> usize {
        self.0.iter().position(|known| *known == field).unwrap_or_else(|| {
            self.0.push(field);
            self.0.len() - 1
        })
    }

    /// A decoder of these fields. A record that has none of them is rejected as such.
    pub(super) fn decoder(mut self, layout: &Layout, rules: &Rules) -> Result<Decoder> {
        if self.0.is_empty() {
            // A schema needs a column, and no record is likely to have this field.
            self.column(FieldPath::field("\0"));
        }
        let mut options = DecodeOptions::default();
        let (mut columns, mut taken) = (Vec::new(), foldhash::HashSet::default());
        for (number, field) in self.0.into_iter().enumerate() {
            // Rejects name the column, so it is called after its field wherever that can be.
            let mut name = field.to_string();
            while !taken.insert(name.trim().to_lowercase()) {
                name = format!("{name} ({number})");
            }
            columns.push(Field::new(&name, DataType::String));
            options.mapping.columns.insert(name, field);
        }
        let schema = Schema::new(columns).or_fail(ErrorKind::Settings, UNDECODABLE)?;
        Decoder::with_options(&schema, layout, rules, &options)
            .or_fail(ErrorKind::Settings, UNDECODABLE)
    }
}

/// The batch with a row of NULLs for each reject, so that rows and records have the same numbers.
pub(super) fn row_for_each_record(decoded: &Decoded) -> Result<RecordBatch> {
    if decoded.rejects.is_empty() {
        return Ok(decoded.batch.clone());
    }
    let (mut rows, mut rejects) = (0.., decoded.rejects.iter().peekable());
    let row_of = |record| match rejects.next_if(|reject| reject.index == record) {
        Some(_) => None,
        None => rows.next(),
    };
    let rows: UInt32Array = (0..decoded.records).map(row_of).collect();
    arrow_select::take::take_record_batch(&decoded.batch, &rows)
        .or_fail(ErrorKind::Input, UNDECODABLE)
}

pub(super) fn text_at(column: &StringArray, row: usize) -> Option<&str> {
    column.is_valid(row).then(|| column.value(row))
}
