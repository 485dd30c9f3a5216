//! TOML as the text that flags would be given, with the line of each key.

use toml::de::{DeTable, DeValue};

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) line: usize,
    pub(super) value: Value,
    /// Whether the value is a number or a boolean, and not a string that spells one.
    pub(super) is_unquoted: bool,
}

#[derive(Clone)]
pub(super) enum Value {
    Text(String),
    List(Vec<Value>),
    Table(Vec<Entry>),
}

/// An error is a line and a problem. It never quotes the line, which may hold a secret.
pub(super) fn parse(text: &str) -> Result<Vec<Entry>, (usize, String)> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset| breaks.partition_point(|at| *at < offset) + 1;
    match DeTable::parse(text) {
        Ok(table) => Ok(entries(table.get_ref(), &line_of)),
        Err(error) => {
            Err((line_of(error.span().map_or(0, |span| span.start)), error.message().to_owned()))
        }
    }
}

fn entries(table: &DeTable<'_>, line_of: &impl Fn(usize) -> usize) -> Vec<Entry> {
    let mut pairs: Vec<_> = table.iter().collect();
    pairs.sort_by_key(|(key, _)| key.span().start);
    let entries = pairs.into_iter().map(|(key, value)| Entry {
        key: key.get_ref().to_string(),
        line: line_of(key.span().start),
        value: Value::of(value.get_ref(), line_of),
        is_unquoted: matches!(
            value.get_ref(),
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_)
        ),
    });
    entries.collect()
}

impl Value {
    fn of(toml: &DeValue<'_>, line_of: &impl Fn(usize) -> usize) -> Self {
        match toml {
            DeValue::String(text) => Self::Text(text.to_string()),
            DeValue::Integer(number) => Self::Text(
                i128::from_str_radix(number.as_str(), number.radix())
                    .map_or_else(|_| number.to_string(), |number| number.to_string()),
            ),
            DeValue::Float(number) => Self::Text(number.to_string()),
            DeValue::Boolean(truth) => Self::Text(truth.to_string()),
            DeValue::Datetime(time) => Self::Text(time.to_string()),
            DeValue::Array(items) => {
                Self::List(items.iter().map(|item| Self::of(item.get_ref(), line_of)).collect())
            }
            DeValue::Table(table) => Self::Table(entries(table, line_of)),
        }
    }

    /// One text for each time that the flag would be given: a list's items, or a table's
    /// `NAME=VALUE` pairs. `None` if the value is nested further.
    pub(super) fn texts(&self) -> Option<Vec<String>> {
        match self {
            Self::Text(text) => Some(vec![text.clone()]),
            Self::List(items) => items.iter().map(|item| item.text().map(str::to_owned)).collect(),
            Self::Table(entries) => {
                entries.iter().map(Entry::pairs).collect::<Option<Vec<_>>>().map(|it| it.concat())
            }
        }
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl Entry {
    /// TOML reads an unquoted `delta.appendOnly = true` as a table in a table.
    fn pairs(&self) -> Option<Vec<String>> {
        let joint = match self.value {
            Value::Text(_) => '=',
            Value::Table(_) => '.',
            Value::List(_) => return None,
        };
        Some(self.value.texts()?.iter().map(|rest| format!("{}{joint}{rest}", self.key)).collect())
    }

    /// Keys may be spelled with `_`, or with `-` as flags are.
    pub(super) fn is(&self, name: &str) -> bool {
        self.key.replace('-', "_") == name.replace('-', "_")
    }
}
