//! Records that are the rows of an Arrow batch.
//!
//! A column that needs no conversion is adopted whole. Any other goes value by value through
//! the JSON that a dead letter would hold, so loading a row and replaying it cannot differ.

use arrow_array::{Array, RecordBatch};

use super::rows::Rows;
use crate::arrow::{adopt, write_value};
use crate::json::Cursor;

pub(super) fn read_batch(rows: &mut Rows, batch: &RecordBatch) {
    let names: Vec<_> = batch.schema_ref().fields().iter().map(|it| it.name().clone()).collect();
    let targets = rows.fields.targets(&names, &mut rows.context);
    let has_wanted_field = names.is_empty() || targets.iter().any(|&it| rows.fields.is_useful(it));
    let mut givers = vec![0; rows.columns.len()];
    targets.iter().filter_map(|target| target.column()).for_each(|column| givers[column] += 1);

    let mut converted = Vec::new();
    for (array, &target) in batch.columns().iter().zip(&targets) {
        if let Some(name) = target.ignored().filter(|_| !rows.context.rejects_unknown) {
            rows.context.ignored.add(name, batch.num_rows() as u64);
            continue;
        }
        let adopted = target.column().filter(|&column| givers[column] == 1).and_then(|column| {
            let arrow = rows.schema.fields().get(column)?.data_type();
            let clock = &rows.context.converter.clock;
            let array = adopt(array, rows.columns[column].data_type(), arrow, clock)?;
            let has_need = rows.needs.iter().any(|&(needy, _)| needy == column);
            (array.null_count() == 0 || !has_need).then_some((column, array))
        });
        match adopted {
            Some((column, array)) => rows.adopted[column] = Some(array),
            None => converted.push((array, target)),
        }
    }

    let mut json = String::new();
    for index in 0..batch.num_rows() {
        rows.read(|rows| {
            let Rows { fields, columns, context, len, .. } = rows;
            for &(array, target) in &converted {
                json.clear();
                write_value(array, index, &mut json);
                // Spaces spare the scanners their slow steps at the end of the text.
                json.push_str("                ");
                fields.read_field(target, &mut Cursor::new(&json, 0), columns, *len, context)?;
            }
            rows.accept(has_wanted_field, || names.clone())
        });
    }
}
