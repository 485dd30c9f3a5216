use std::collections::HashMap;
use std::fmt;

use crate::field::folded;
use crate::{DataType, Field};

/// The ways in which a given schema does not fit a table. It displays as one indented line each.
///
/// Columns and struct fields are matched by name, in any order and case. These are no differences:
///
/// - comments and defaults;
/// - a column that the schema lacks and the server fills;
/// - NOT NULL in the schema alone, since such data fits a nullable column;
/// - STRING in the schema for a CHAR or VARCHAR column, since Avro has no lengths.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diff {
    differences: Vec<Difference>,
}

/// One line of a [`Diff`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    path: String,
    given: Option<String>,
    table: Option<String>,
}

impl Diff {
    /// Whether the schema fits the table.
    pub fn is_empty(&self) -> bool {
        self.differences.is_empty()
    }

    /// The differences: in the schema's order, then what only the table has.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    pub(crate) fn between(given: &[Field], table: &[Field]) -> Self {
        let mut diff = Self::default();
        diff.compare_fields("", given, table);
        diff
    }

    fn compare_fields(&mut self, prefix: &str, given: &[Field], table: &[Field]) {
        let path = |field: &Field| format!("{prefix}{}", field.name());
        let type_text = |field: &Field| Some(field.data_type().to_string());
        let mut unmatched: HashMap<_, _> =
            table.iter().map(|field| (folded(field.name()), field)).collect();
        for field in given {
            let Some(column) = unmatched.remove(&folded(field.name())) else {
                self.push(path(field), type_text(field), None);
                continue;
            };
            self.compare_types(path(field), field.data_type(), column.data_type());
            if field.is_nullable() && !column.is_nullable() && column.fill().is_none() {
                self.push(path(field), Some("nullable".into()), Some("NOT NULL".into()));
            }
        }
        for column in table {
            if unmatched.contains_key(&folded(column.name())) && column.fill().is_none() {
                self.push(path(column), None, type_text(column));
            }
        }
    }

    fn compare_types(&mut self, path: String, given: &DataType, table: &DataType) {
        use DataType::{Array, Map, Struct};
        match (given, table) {
            (Struct(given), Struct(table)) => {
                self.compare_fields(&format!("{path}."), given, table);
            }
            (Array { element: given, .. }, Array { element: table, .. }) => {
                self.compare_types(format!("{path}[]"), given, table);
            }
            (Map { key, value, .. }, Map { key: table_key, value: table_value, .. }) => {
                self.compare_types(format!("{path}.key"), key, table_key);
                self.compare_types(format!("{path}.value"), value, table_value);
            }
            (DataType::String, _) if table.is_text() => {}
            _ if given == table => {}
            _ => self.push(path, Some(given.to_string()), Some(table.to_string())),
        }
    }

    fn push(&mut self, path: String, given: Option<String>, table: Option<String>) {
        self.differences.push(Difference { path, given, table });
    }
}

impl Difference {
    /// The column, or the place inside it, such as `items[].price`.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.differences.iter().map(|line| format!("  {line}")).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = self.given.as_deref().unwrap_or("not");
        let table = self.table.as_deref().unwrap_or("not");
        write!(f, "{}: {given} in the schema, {table} in the table", self.path)
    }
}
