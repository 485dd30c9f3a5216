//! INSERT INTO and INSERT OVERWRITE.

use sqlparser::ast::{Expr, SetExpr};

use super::Writer;
use crate::data::Rows;
use crate::data::cast::Cast;
use crate::failure::{Result, fail};
use crate::sql::Session;
use crate::sql::parse::Insert;
use crate::sql::query::Scope;

pub(super) fn run(session: &Session, insert: Insert) -> Result<Rows> {
    let mut writer = Writer::open(session, &insert.table, "WRITE")?;
    let all = || writer.columns().iter().map(|column| column.name.clone()).collect();
    let names: Vec<String> = insert.columns.unwrap_or_else(all);
    let values = match &*insert.source.body {
        SetExpr::Values(values) if !insert.by_name && insert.source.limit_clause.is_none() => {
            let rows = values.rows.iter().map(|row| literal_row(&writer, &names, row));
            let rows = rows.collect::<Result<Vec<_>>>()?;
            Rows::concat(rows.first().map_or(&[], |row| &row.fields), &rows)?
        }
        _ => {
            let mut rows = session.query(insert.source, &[])?;
            if !insert.by_name {
                check_arity(&names, rows.fields.len())?;
                rows.fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
            }
            rows
        }
    };
    let cast = if insert.by_name { Cast::StoreByName } else { Cast::StoreByPosition };
    let supplied = writer.supply(&values, cast)?;
    writer.require_values(&supplied)?;
    let rows = writer.complete(supplied, values.count)?;
    writer.add(&rows)?;
    if insert.overwrite {
        writer.remove_all();
    }
    writer.commit()?;
    Rows::counts(&[("num_affected_rows", rows.count), ("num_inserted_rows", rows.count)])
}

/// One row of VALUES, in the types of its columns.
fn literal_row(writer: &Writer, names: &[String], values: &[Expr]) -> Result<Rows> {
    check_arity(names, values.len())?;
    let scope = Scope::empty(1)?;
    let mut row = Rows { count: 1, ..Rows::default() };
    for (name, value) in names.iter().zip(values) {
        let data_type = &writer.columns()[writer.place_of(name)?].data_type;
        row.push(
            name,
            Cast::StoreByPosition.column(&writer.evaluate(name, value, &scope)?, data_type)?,
        );
    }
    Ok(row)
}

fn check_arity(names: &[String], values: usize) -> Result<()> {
    if names.len() != values {
        fail!(
            "INSERT_COLUMN_ARITY_MISMATCH",
            "{values} values for the columns {}.",
            names.join(", ")
        );
    }
    Ok(())
}
