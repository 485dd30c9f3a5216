//! The `MERGE` that applies a round of changes, in any keyed mode.

use bricksink_schema::{Field, TableName};
use bricksink_sql::{quote_identifier, quote_table};

use super::{Values, all, list};
use crate::Mode;

/// `None` if the records could not change anything: an update that has only keys.
pub(super) fn merge(table: &TableName, values: Values<'_>, source: &str) -> Option<String> {
    let (columns, mode) = (values.columns, values.intent.mode);
    let assign = |value: &dyn Fn(&Field) -> String| {
        let others = columns.data.iter().enumerate().filter(|(n, _)| !columns.keys.contains(n));
        let sets =
            list(others.map(|(_, field)| {
                format!("{} = {}", quote_identifier(field.name()), value(field))
            }));
        (!sets.is_empty()).then(|| format!("UPDATE SET {sets}"))
    };
    // The first clause whose condition holds is the one that applies.
    let mut clauses = Vec::new();
    if let Some(deletes) = values.deletes() {
        let reinserts = mode == Mode::Merge && values.shape.is_some_and(|shape| shape.reinserts);
        let stays_deleted =
            values.upserts().filter(|_| reinserts).map(|upserts| format!("NOT {upserts}"));
        clauses.push(clause("MATCHED", all([Some(deletes.clone()), stays_deleted]), "DELETE"));
        let reset = assign(&|field| values.inserted(field)).filter(|_| reinserts);
        clauses.extend(reset.map(|reset| clause("MATCHED", Some(deletes), &reset)));
    }
    if mode != Mode::Delete {
        let update = assign(&|field| values.updated(field));
        clauses.extend(update.map(|update| clause("MATCHED", values.updates(), &update)));
    }
    if mode == Mode::Merge {
        let names = list(columns.data.iter().map(|field| quote_identifier(field.name())));
        let row = list(columns.data.iter().map(|field| values.inserted(field)));
        clauses.push(clause(
            "NOT MATCHED",
            values.upserts(),
            &format!("INSERT ({names}) VALUES ({row})"),
        ));
    }
    let (table, matches) = (quote_table(table), values.matches());
    (!clauses.is_empty()).then(|| {
        format!("MERGE INTO {table} AS t USING ({source}) AS s ON {matches} {}", clauses.join(" "))
    })
}

fn clause(kind: &str, condition: Option<String>, action: &str) -> String {
    let condition = condition.map(|condition| format!(" AND {condition}")).unwrap_or_default();
    format!("WHEN {kind}{condition} THEN {action}")
}
