//! What folding needs to know about every staged row, in a few dozen bytes a row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::SortOptions;
use bricksink_schema::DataType;
use bricksink_sink::{Context, ErrorKind, Result};
use xxhash_rust::xxh3::xxh3_128;

use super::ColumnSet;
use super::key_range::KeyRange;
use crate::staging::StagedRows;
use crate::table::Columns;

const UNINDEXABLE: &str = "could not compare the staged keys";

/// What one record does, apart from its values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pattern {
    pub(crate) deletes: bool,
    /// The columns that it sets in a matched row.
    pub(crate) sets: ColumnSet,
    /// The columns with a default that it leaves alone in a matched row, but inserts as NULL.
    pub(crate) nulled_defaults: ColumnSet,
}

pub(crate) struct ChangeIndex {
    /// Each row's number under 96 bits of its key's digest, sorted: a key's rows are together and in
    /// input order. Two keys of a batch share those bits far less often than memory flips one.
    by_key: Vec<u128>,
    sequences: Option<Rows>,
    deletes: BooleanBuffer,
    /// The columns that every record sets.
    always_set: ColumnSet,
    /// The other columns, in order.
    gaps: Vec<Gaps>,
    pub(crate) key_ranges: Vec<KeyRange>,
}

struct Gaps {
    column: usize,
    is_set: BooleanBuffer,
    /// Kept only where an ignored null and an absent field insert different values.
    is_absent: Option<BooleanBuffer>,
}

impl ChangeIndex {
    /// Reads the keys, sequences and flags of the staged files. This blocks.
    pub(crate) fn read(staged: &StagedRows, columns: &Columns, ignore_nulls: bool) -> Result<Self> {
        let field = |column: usize| {
            // A deletion without a sequence counts as the newest.
            let order = SortOptions::default().nulls_last();
            SortField::new_with_options(columns.arrow.field(column).data_type().clone(), order)
        };
        let converter =
            |fields: Vec<_>| RowConverter::new(fields).or_fail(ErrorKind::Settings, UNINDEXABLE);
        let keys = converter(columns.keys.iter().copied().map(field).collect())?;
        let ordering = converter(columns.sequence.into_iter().map(field).collect())?;

        let is_needed = |position: &usize| {
            ignore_nulls || *position >= columns.data.len() || !columns.flagged.contains(position)
        };
        let needed: Vec<_> = (0..columns.arrow.fields().len()).filter(is_needed).collect();
        let count = staged.len();
        let bits = || BooleanBufferBuilder::new(count);
        let mut by_key = Vec::with_capacity(count);
        let mut sequences = columns.sequence.map(|_| ordering.empty_rows(count, 0));
        let mut key_ranges: Vec<_> = columns.keys.iter().map(|key| KeyRange::new(*key)).collect();
        let mut deletes = bits();
        let mut flags: Vec<_> = columns.flagged.iter().map(|_| (bits(), bits())).collect();

        let column = |rows: &RecordBatch, position: usize| -> ArrayRef {
            Arc::clone(rows.column(needed.partition_point(|needed| *needed < position)))
        };
        let digest = |first: usize, rows: RecordBatch| {
            let compared =
                |key: &usize| as_compared(column(&rows, *key), columns.data[*key].data_type());
            let values: Vec<_> = columns.keys.iter().map(compared).collect();
            let values = keys.convert_columns(&values).or_fail(ErrorKind::Storage, UNINDEXABLE)?;
            let digests = values.iter().map(|key| xxh3_128(key.as_ref()));
            let numbered = digests.enumerate().map(|(n, it)| it << u32::BITS | (first + n) as u128);
            Ok((Vec::from_iter(numbered), rows))
        };
        staged.scan(
            Some(&needed),
            |_| true,
            digest,
            |(digests, rows)| {
                by_key.extend(digests);
                for range in &mut key_ranges {
                    range.widen(
                        &column(&rows, range.column),
                        columns.data[range.column].data_type(),
                    );
                }
                if let Some((sequences, position)) = sequences.as_mut().zip(columns.sequence) {
                    let appended = ordering.append(sequences, &[column(&rows, position)]);
                    appended.or_fail(ErrorKind::Storage, UNINDEXABLE)?;
                }
                deletes.append_buffer(rows.column(rows.num_columns() - 1).as_boolean().values());
                for (nth, (is_set, is_absent)) in flags.iter_mut().enumerate() {
                    let absent =
                        column(&rows, columns.data.len() + nth).as_boolean().values().clone();
                    let nulls =
                        ignore_nulls.then(|| column(&rows, columns.flagged[nth]).nulls().cloned());
                    is_set.append_buffer(
                        &nulls.flatten().map_or_else(|| !&absent, |n| n.into_inner()),
                    );
                    is_absent.append_buffer(&absent);
                }
                Ok(())
            },
        )?;
        by_key.sort_unstable();

        let gaps =
            columns.flagged.iter().zip(flags).map(|(column, (mut is_set, mut is_absent))| {
                let differs = ignore_nulls && columns.data[*column].default().is_some();
                Gaps {
                    column: *column,
                    is_set: is_set.finish(),
                    is_absent: differs.then(|| is_absent.finish()),
                }
            });
        let deletes = deletes.finish();
        let upsert_lacks = |gaps: &Gaps| (&gaps.is_set | &deletes).count_set_bits() < count;
        let gaps: Vec<_> = gaps.filter(upsert_lacks).collect();
        let has_gaps: ColumnSet = gaps.iter().map(|gaps| gaps.column).collect();
        let always_set =
            (0..columns.data.len()).filter(|column| !has_gaps.contains(*column)).collect();
        Ok(Self { by_key, sequences, deletes, always_set, gaps, key_ranges })
    }

    /// The rows of each key, in input order.
    pub(crate) fn keys(&self) -> impl Iterator<Item = impl Iterator<Item = u32>> {
        let keys = self.by_key.chunk_by(|a, b| a >> u32::BITS == b >> u32::BITS);
        keys.map(|key| key.iter().map(|row| *row as u32))
    }

    /// Whether `row` has a smaller sequence than `other`. Without a sequence, no row has.
    pub(crate) fn is_older(&self, row: u32, other: u32) -> bool {
        self.sequences.as_ref().is_some_and(|s| s.row(row as usize) < s.row(other as usize))
    }

    pub(crate) fn sets(&self, row: u32, column: usize) -> bool {
        let gaps = self.gaps.binary_search_by_key(&column, |gaps| gaps.column);
        gaps.map_or(true, |nth| self.gaps[nth].is_set.value(row as usize))
    }

    /// The columns that some upsert does not set.
    pub(crate) fn columns_with_gaps(&self) -> impl Iterator<Item = usize> {
        self.gaps.iter().map(|gaps| gaps.column)
    }

    pub(crate) fn has_deletions(&self) -> bool {
        self.deletes.count_set_bits() > 0
    }

    pub(crate) fn pattern(&self, row: u32) -> Pattern {
        let row = row as usize;
        if self.deletes.value(row) {
            return Pattern { deletes: true, ..Pattern::default() };
        }
        let mut pattern = Pattern { sets: self.always_set.clone(), ..Pattern::default() };
        for gaps in &self.gaps {
            if gaps.is_set.value(row) {
                pattern.sets.insert(gaps.column);
            } else if gaps.is_absent.as_ref().is_some_and(|absent| !absent.value(row)) {
                pattern.nulled_defaults.insert(gaps.column);
            }
        }
        pattern
    }
}

/// CHAR values are padded, so trailing spaces do not tell two keys apart.
fn as_compared(values: ArrayRef, data_type: &DataType) -> ArrayRef {
    if !matches!(data_type, DataType::Char(_)) {
        return values;
    }
    let trimmed = values.as_string::<i32>().iter().map(|text| Some(text?.trim_end_matches(' ')));
    Arc::new(trimmed.collect::<StringArray>())
}
