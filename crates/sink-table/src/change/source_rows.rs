//! Writes the files that a MERGE reads: one row for each key of a round.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::take::take;
use bricksink_sink::{Context, ErrorKind, Result};

use super::fold::Blend;
use super::index::ChangeIndex;
use super::round::{Round, Shape};
use crate::staging::{self, FILE_BYTES, Rewriter, StagedFile, StagedRows};
use crate::table::{Columns, DELETES, ROW, absent_flag};

/// True in the source rows that update or insert.
pub(crate) const UPSERTS: &str = "_bricksink_upserts";
/// The sequence of a source row's deletion.
pub(crate) const DELETION_SEQUENCE: &str = "_bricksink_deletion_sequence";

/// The sequence of the record that supplies a column.
pub(crate) fn sequence_of(column: usize) -> String {
    format!("_bricksink_sequence_{column}")
}

/// Blends need rows from anywhere in the batch at once, so they are made a share of it at a time.
const BLEND_PASSES: usize = 8;

/// Which rows of a record batch make each source row.
struct Picks {
    /// The leads' numbers among the staged rows.
    names: Int64Array,
    leads: UInt32Array,
    /// Null where there is no deletion.
    deletions: UInt32Array,
    upserts: BooleanArray,
    /// For the columns that do not all come from the lead.
    suppliers: HashMap<usize, UInt32Array>,
}

/// Writes a round's source rows under `prefix`. This blocks.
pub(crate) fn write(
    (round, index): (&Round, &ChangeIndex),
    (staged, columns): (&StagedRows, &Columns),
    prefix: &str,
) -> Result<Vec<StagedFile>> {
    let assemble = |rows: &RecordBatch, picks| assemble(rows, &picks, columns, &round.shape);
    let nothing = RecordBatch::new_empty(Arc::clone(&staged.schema));
    let schema = assemble(&nothing, plain_picks(round, 0, &nothing))?.schema();
    let mut files = Rewriter::new(&staged.folder, prefix, schema, FILE_BYTES)?;
    let encoder = files.encoder.clone();

    staged.scan(
        None,
        |rows| round.plain.slice(rows.start, rows.len()).count_set_bits() > 0,
        |first, rows| {
            staging::encode(&encoder, &assemble(&rows, plain_picks(round, first, &rows))?)
        },
        |group| files.append(group),
    )?;

    let rows_in_a_pass = (staged.len() / BLEND_PASSES).max(1024);
    let mut rest = &round.blends[..];
    while !rest.is_empty() {
        let mut rows = Vec::new();
        let has_room = |blend: &&Blend| {
            let fits = rows.len() < rows_in_a_pass;
            rows.extend(blend.rows().filter(|_| fits));
            fits
        };
        let blends;
        (blends, rest) = rest.split_at(rest.iter().take_while(has_room).count());
        rows.sort_unstable();
        let blended = assemble(&staged.gather(&rows)?, blend_picks(blends, &rows, index))?;
        files.append(staging::encode(&encoder, &blended)?)?;
    }
    files.finish()
}

fn plain_picks(round: &Round, first: usize, rows: &RecordBatch) -> Picks {
    let plain = round.plain.slice(first, rows.num_rows());
    let leads = UInt32Array::from_iter_values(plain.set_indices_u32());
    let deletes = rows.column(rows.num_columns() - 1).as_boolean();
    let deletes = arrow_buffer::BooleanBuffer::collect_bool(leads.len(), |nth| {
        deletes.value(leads.value(nth) as usize)
    });
    Picks {
        names: leads.unary(|row| first as i64 + i64::from(row)),
        upserts: BooleanArray::new(!&deletes, None),
        deletions: UInt32Array::new(leads.values().clone(), Some(deletes.into())),
        leads,
        suppliers: HashMap::new(),
    }
}

/// `gathered` holds the numbers of the rows that the picks point into.
fn blend_picks(blends: &[Blend], gathered: &[u32], index: &ChangeIndex) -> Picks {
    let place = |row: u32| gathered.partition_point(|other| *other < row) as u32;
    let suppliers =
        |column| blends.iter().map(|blend| place(blend.supplier(column, index))).collect();
    Picks {
        names: blends.iter().map(|blend| i64::from(blend.lead())).collect(),
        leads: blends.iter().map(|blend| place(blend.lead())).collect(),
        deletions: blends.iter().map(|blend| blend.deletion.map(place)).collect(),
        upserts: vec![true; blends.len()].into(),
        suppliers: index.columns_with_gaps().map(|column| (column, suppliers(column))).collect(),
    }
}

fn assemble(
    rows: &RecordBatch,
    picks: &Picks,
    columns: &Columns,
    shape: &Shape,
) -> Result<RecordBatch> {
    let build = || {
        let supplier = |column: usize| picks.suppliers.get(&column).unwrap_or(&picks.leads);
        let mut fields = columns.arrow.fields()[..columns.data.len()].to_vec();
        let data =
            (0..fields.len()).map(|column| take(rows.column(column), supplier(column), None));
        let mut arrays = data.collect::<Result<Vec<_>, _>>()?;
        let mut add = |name: &str, values: ArrayRef| {
            fields.push(Arc::new(Field::new(name, DataType::clone(values.data_type()), true)));
            arrays.push(values);
        };
        add(ROW, Arc::new(picks.names.clone()));
        for column in shape.gaps.iter().copied() {
            if let Some(flag) = columns.flag_position(column) {
                add(&absent_flag(column), take(rows.column(flag), supplier(column), None)?);
            }
        }
        if shape.deletes {
            let deletes =
                BooleanArray::from_iter(picks.deletions.iter().map(|row| Some(row.is_some())));
            add(DELETES, Arc::new(deletes));
            add(UPSERTS, Arc::new(picks.upserts.clone()));
        }
        if let Some(sequence) = columns.sequence.map(|column| rows.column(column)) {
            if shape.deletes {
                add(DELETION_SEQUENCE, take(sequence, &picks.deletions, None)?);
            }
            for column in shape.older.iter().copied() {
                add(&sequence_of(column), take(sequence, supplier(column), None)?);
            }
        }
        RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)
    };
    build().or_fail(ErrorKind::Storage, staging::UNWRITABLE)
}
