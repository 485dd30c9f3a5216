//! The one way into a table: defaults, identity and generated columns, constraints, the commit.

use arrow::array::Array;
use sqlparser::ast::Expr;

use crate::data::cast::Cast;
use crate::data::{Column, Field, Rows, Type, Value, arrays, position_of, same_name, text};
use crate::delta::{Change, Definition, Snapshot, keys};
use crate::failure::{Failure, Result, fail, failure};
use crate::sql::Session;
use crate::sql::query::Scope;

/// For each column of the table, its new values if the statement gives any.
pub(crate) type Supplied = Vec<Option<Column>>;

pub(crate) struct Writer<'a> {
    session: &'a Session<'a>,
    pub(crate) snapshot: Snapshot,
    /// The definition that the commit will leave.
    pub(crate) definition: Definition,
    pub(crate) change: Change,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        session: &'a Session<'a>,
        snapshot: Snapshot,
        operation: &'static str,
    ) -> Self {
        let definition = Definition::clone(&snapshot.definition);
        Self { session, snapshot, definition, change: Change::new(operation) }
    }

    pub(super) fn open(
        session: &'a Session<'a>,
        table: &[String],
        operation: &'static str,
    ) -> Result<Self> {
        Ok(Self::new(session, session.snapshot(table, &["SELECT", "MODIFY"])?, operation))
    }

    pub(crate) fn columns(&self) -> &[Field] {
        &self.definition.columns
    }

    /// Places named values by column, and casts them to the columns' types.
    pub(crate) fn supply(&self, values: &Rows, cast: Cast) -> Result<Supplied> {
        let mut supplied = vec![None; self.columns().len()];
        for (index, Field { name, .. }) in values.fields.iter().enumerate() {
            let place = self.place_of(name)?;
            let column = cast.column(&values.column(index), &self.columns()[place].data_type)?;
            if supplied[place].replace(column).is_some() {
                fail!("COLUMN_ALREADY_EXISTS", "The column `{name}` is given twice.");
            }
        }
        Ok(supplied)
    }

    pub(super) fn place_of(&self, name: &str) -> Result<usize> {
        position_of(self.columns(), name).ok_or_else(|| {
            failure!("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "The table has no column `{name}`.")
        })
    }

    /// Computes a value for the column `name`, where the word DEFAULT stands for its default.
    pub(super) fn evaluate(&self, name: &str, value: &Expr, scope: &Scope) -> Result<Column> {
        match value {
            Expr::Identifier(word) if word.to_string().eq_ignore_ascii_case("DEFAULT") => {
                let default = self.columns()[self.place_of(name)?].metadata_text(keys::DEFAULT);
                self.session.evaluate_text(default.unwrap_or("NULL"), scope)
            }
            _ => self.session.evaluate(value, scope),
        }
    }

    /// Refuses a statement that can never fill a NOT NULL column.
    pub(super) fn require_values(&self, supplied: &Supplied) -> Result<()> {
        for (column, values) in self.columns().iter().zip(supplied) {
            let sources = [keys::DEFAULT, keys::GENERATED, keys::IDENTITY_START];
            let fills_itself = sources.iter().any(|key| column.metadata.contains_key(*key));
            if values.is_none() && !column.nullable && !fills_itself {
                fail!(
                    "DELTA_MISSING_NOT_NULL_COLUMN_VALUE",
                    "Column {}, which has a NOT NULL constraint, is missing from the data.",
                    column.name
                );
            }
        }
        Ok(())
    }

    /// Makes `count` new rows whole, and checks them.
    pub(crate) fn complete(&mut self, supplied: Supplied, count: usize) -> Result<Rows> {
        let mut arrays = Vec::new();
        for (column, values) in self.definition.columns.iter_mut().zip(&supplied) {
            let takes_values = column.metadata.get(keys::IDENTITY_EXPLICIT).map(|it| it == true);
            arrays.push(match (values, takes_values, column.metadata_text(keys::DEFAULT)) {
                (Some(_), Some(false), _) => fail!(
                    "DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED",
                    "Providing values for GENERATED ALWAYS AS IDENTITY column {} is not supported.",
                    column.name
                ),
                (Some(values), ..) => values.array.clone(),
                (None, Some(_), _) => next_identities(column, count)?.array,
                (None, _, Some(default)) => {
                    compute(self.session, default, column, &Scope::empty(count)?)?.array
                }
                (None, ..) => arrays::nulls(&column.data_type, count),
            });
        }
        self.finish(Rows { fields: self.columns().to_vec(), arrays, count }, &supplied)
    }

    /// Gives stored rows new values, and checks them.
    pub(super) fn revise(&self, mut rows: Rows, supplied: &Supplied) -> Result<Rows> {
        for ((column, array), values) in self.columns().iter().zip(&mut rows.arrays).zip(supplied) {
            let Some(values) = values else { continue };
            if column.metadata.contains_key(keys::IDENTITY_START) {
                let class = "DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED";
                fail!(class, "UPDATE on IDENTITY column {} is not supported.", column.name);
            }
            *array = values.array.clone();
        }
        self.finish(rows, supplied)
    }

    /// Writes rows from [`Writer::complete`] or [`Writer::revise`] to a file of the commit.
    pub(crate) fn add(&mut self, rows: &Rows) -> Result<()> {
        self.change.added.extend(self.snapshot.write_file(rows)?);
        Ok(())
    }

    pub(super) fn remove_all(&mut self) {
        self.change.removed = self.snapshot.files.to_vec();
        self.change.read_rows = true;
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        (self.session.before_commit)()?;
        if self.definition != *self.snapshot.definition {
            self.change.definition = Some(self.definition);
        }
        let Change { definition, added, removed, marks, .. } = &self.change;
        if definition.is_none() && added.is_empty() && removed.is_empty() && marks.is_empty() {
            return Ok(());
        }
        self.snapshot.commit(self.change, self.session.user)
    }

    fn finish(&self, mut rows: Rows, supplied: &Supplied) -> Result<Rows> {
        for (index, column) in self.columns().iter().enumerate() {
            let Some(expression) = column.metadata_text(keys::GENERATED) else { continue };
            let generated = compute(self.session, expression, column, &Scope::new(&rows)?)?;
            if supplied[index].as_ref().is_some_and(|given| !given.values().eq(generated.values()))
            {
                fail!(
                    "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
                    "CHECK constraint Generated Column ({} <=> {expression}) violated.",
                    column.name
                );
            }
            rows.arrays[index] = generated.array;
        }
        for (index, column) in self.columns().iter().enumerate() {
            if !column.nullable && rows.arrays[index].null_count() > 0 {
                return Err(null_violation(&column.name));
            }
            let has_required =
                |it: &Type| matches!(it, Type::Struct(inner) if inner.iter().any(|f| !f.nullable));
            if column.data_type.has_length_limit() || column.data_type.contains(&has_required) {
                rows.arrays[index] =
                    rows.column(index).rewrite(|value, of| fit(value, of, column))?.array;
            }
        }
        for (name, expression) in self.definition.constraints() {
            if let Some(&row) = violations(self.session, expression, &rows)?.first() {
                let words = || {
                    expression
                        .split(|c: char| !c.is_alphanumeric() && c != '_')
                        .chain(expression.split('`'))
                };
                let named = |field: &Field| words().any(|word| same_name(word, &field.name));
                let values =
                    rows.row(row).filter(|(_, field)| named(field)).map(|(value, field)| {
                        Ok(format!(
                            "\n - {} : {}",
                            field.name,
                            text::display(&value, &field.data_type)?
                        ))
                    });
                fail!(
                    "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
                    "CHECK constraint {name} ({expression}) violated by row with values:{}",
                    values.collect::<Result<String>>()?
                );
            }
        }
        Ok(rows)
    }
}

/// The rows that a CHECK refuses. Unlike standard SQL, Delta also refuses those where it is NULL.
pub(super) fn violations(session: &Session, check: &str, rows: &Rows) -> Result<Vec<usize>> {
    let holds = session.evaluate_text(check, &Scope::new(rows)?)?.holds()?;
    Ok((0..rows.count).filter(|row| !holds.value(*row)).collect())
}

/// Computes a default or a generation expression in the type of its column.
pub(super) fn compute(
    session: &Session,
    expression: &str,
    column: &Field,
    scope: &Scope,
) -> Result<Column> {
    Cast::StoreByPosition.column(&session.evaluate_text(expression, scope)?, &column.data_type)
}

fn null_violation(column: &str) -> Failure {
    failure!(
        "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
        "NOT NULL constraint violated for column: {column}."
    )
}

/// Enforces what a type itself demands, and pads a CHAR.
fn fit(value: Value, data_type: &Type, column: &Field) -> Result<Value> {
    match (&value, data_type) {
        (Value::Text(text), Type::Char(limit) | Type::Varchar(limit)) => {
            if text.chars().count() > *limit {
                fail!(
                    "DELTA_EXCEED_CHAR_VARCHAR_LIMIT",
                    "Value \"{text}\" of {} exceeds char/varchar type length limitation {limit}.",
                    column.name
                );
            }
            if matches!(data_type, Type::Char(_)) {
                return Ok(Value::Text(text.clone() + &" ".repeat(limit - text.chars().count())));
            }
        }
        (Value::List(items), Type::Struct(fields)) => {
            if let Some((_, field)) =
                items.iter().zip(fields).find(|(it, f)| it.is_null() && !f.nullable)
            {
                return Err(null_violation(&format!("{}.{}", column.name, field.name)));
            }
        }
        _ => {}
    }
    Ok(value)
}

/// Takes `count` values of an identity column, and moves its high-water mark past them.
fn next_identities(column: &mut Field, count: usize) -> Result<Column> {
    let setting = |key| column.metadata.get(key).and_then(serde_json::Value::as_i64);
    let step = setting(keys::IDENTITY_STEP).unwrap_or(1);
    let first = setting(keys::IDENTITY_LAST)
        .map_or(setting(keys::IDENTITY_START), |it| it.checked_add(step));
    let values: Vec<i64> =
        std::iter::successors(first, |last| last.checked_add(step)).take(count).collect();
    if values.len() < count {
        fail!("ARITHMETIC_OVERFLOW", "The identity column {} has run out of values.", column.name);
    }
    column
        .metadata
        .extend(values.last().map(|last| (keys::IDENTITY_LAST.to_owned(), (*last).into())));
    Column::from_values(values.into_iter().map(Value::Integer).collect(), &Type::Long)
}
