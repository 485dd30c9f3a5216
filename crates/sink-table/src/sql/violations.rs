//! One query that finds every staged row which the table's constraints would refuse.

use bricksink_catalog::Constraint;
use bricksink_schema::{Field, Fill, TableName};
use bricksink_sql::{quote_identifier, quote_table};

use super::values::stored;
use super::{Values, all, list};
use crate::Mode;
use crate::table::{ROW, mentions};

/// Something that a row of the table must satisfy.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Rule<'a> {
    NotNull(&'a Field),
    Check(&'a Constraint),
}

/// The query gives each refused row's number, and the position in `rules` of the first it breaks.
pub(crate) struct Violations<'a> {
    pub(crate) rules: Vec<Rule<'a>>,
    values: Values<'a>,
}

impl<'a> Violations<'a> {
    /// `None` if there is no rule that a query could test.
    pub(crate) fn new(values: Values<'a>, constraints: &'a [Constraint]) -> Option<Self> {
        let columns = values.columns;
        // Conversion has checked the others, but only the table knows whether a change inserts.
        let required = columns.flagged.iter().map(|column| &columns.data[*column]);
        let required = required.filter(|field| !field.is_nullable()).map(Rule::NotNull);
        let is_unknown = |check: &Constraint| {
            columns.unstaged().any(|f| f.is_identity() && mentions(&check.expression, f))
        };
        let checks = constraints.iter().filter(|check| !is_unknown(check)).map(Rule::Check);
        let rules: Vec<_> = required.chain(checks).collect();
        (!rules.is_empty()).then_some(Self { rules, values })
    }

    /// Asks for up to `limit` refused rows, from the row numbered `first` on.
    pub(crate) fn query(
        &self,
        table: &TableName,
        source: &str,
        first: u32,
        limit: usize,
    ) -> String {
        let broken = self.rules.iter().enumerate().map(|(n, rule)| match rule {
            Rule::NotNull(field) => {
                format!("WHEN {} IS NULL THEN {n}", quote_identifier(field.name()))
            }
            // Delta refuses a row for which the expression is NULL, as it does one for which it is false.
            Rule::Check(check) => {
                format!("WHEN NOT coalesce(({}), false) THEN {n}", check.expression)
            }
        });
        let broken = broken.collect::<Vec<_>>().join(" ");
        let (row, rows) = (quote_identifier(ROW), self.rows_as_written(table, source));
        format!(
            "SELECT {row}, broken FROM (SELECT {row}, CASE {broken} END AS broken FROM ({rows}) AS written) \
             AS judged WHERE broken IS NOT NULL AND {row} >= {first} ORDER BY {row} LIMIT {limit}"
        )
    }

    /// The rows that the statement would write, with the columns that the rules look at.
    fn rows_as_written(&self, table: &TableName, source: &str) -> String {
        let values = self.values;
        let fields = values.columns.table.fields();
        let is_ruled = |field: &Field| {
            self.rules.iter().any(|rule| match rule {
                Rule::NotNull(required) => *required == field,
                Rule::Check(check) => mentions(&check.expression, field),
            })
        };
        let generated =
            fields.iter().filter(|field| is_ruled(field)).filter_map(|field| match field.fill() {
                Some(Fill::Generated(expression)) => Some((field, expression.as_str())),
                _ => None,
            });
        let generated: Vec<_> = generated.collect();
        let feeds_generated = |f: &Field| generated.iter().any(|(_, sql)| mentions(sql, f));
        let given =
            fields.iter().filter(|f| !f.is_generated() && (is_ruled(f) || feeds_generated(f)));

        let (from, inserts) = self.source_rows(table, source);
        let given = given.map(|field| {
            let value = match (&inserts, values.intent.mode) {
                (Some(inserts), _) => {
                    format!(
                        "CASE WHEN {inserts} THEN {} ELSE {} END",
                        values.inserted(field),
                        values.updated(field)
                    )
                }
                (None, Mode::Update) => values.updated(field),
                (None, _) => values.inserted(field),
            };
            format!("{value} AS {}", quote_identifier(field.name()))
        });
        let rows =
            format!("SELECT {} FROM {from}", list([values.source(ROW)].into_iter().chain(given)));
        if generated.is_empty() {
            return rows;
        }
        let generated =
            generated.iter().map(|(f, sql)| format!("({sql}) AS {}", quote_identifier(f.name())));
        format!("SELECT *, {} FROM ({rows}) AS given", list(generated))
    }

    /// The source rows that write something and, for a merge, when they write a new row.
    fn source_rows(&self, table: &TableName, source: &str) -> (String, Option<String>) {
        let values = self.values;
        let Some(key) = values.columns.keys.first().map(|key| &values.columns.data[*key]) else {
            return (format!("({source}) AS s"), None);
        };
        let joined = format!(
            "({source}) AS s LEFT JOIN {} AS t ON {}",
            quote_table(table),
            values.matches()
        );
        let is_gone = match values.deletes() {
            Some(deletes) => format!("({} IS NULL OR {deletes})", stored(key)),
            None => format!("({} IS NULL)", stored(key)),
        };
        let updates = values.updates().unwrap_or_else(|| "true".to_owned());
        if values.intent.mode != Mode::Merge {
            return (format!("{joined} WHERE NOT {is_gone} AND {updates}"), None);
        }
        let writes =
            all([values.upserts(), Some(format!("({is_gone} OR {updates})"))]).unwrap_or_default();
        (format!("{joined} WHERE {writes}"), Some(is_gone))
    }
}
