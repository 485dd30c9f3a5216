//! The statements that add staged rows as they are: `COPY INTO` and `INSERT OVERWRITE`.

use bricksink_schema::{Field, TableName};
use bricksink_sink::Result;
use bricksink_sql::{quote_identifier, quote_literal, quote_table};

use super::{Values, list};
use crate::intent::settings_error;
use crate::staging::StagedFile;

/// By default a missing file is skipped in silence, and dates before 1582 are shifted.
const FIXED_FORMAT_OPTIONS: [(&str, &str); 3] = [
    ("ignoreMissingFiles", "false"),
    ("ignoreCorruptFiles", "false"),
    ("datetimeRebaseMode", "CORRECTED"),
];
/// Options that make COPY load a file twice, or pass one over.
const UNSAFE_OPTIONS: [&str; 5] =
    ["force", "modifiedAfter", "modifiedBefore", "pathGlobFilter", "fileNamePattern"];

/// Extra entries for the `COPY_OPTIONS` and `FORMAT_OPTIONS` of `COPY INTO`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CopyOptions {
    copy: Vec<(String, String)>,
    format: Vec<(String, String)>,
}

impl CopyOptions {
    /// Adds a copy option.
    #[must_use]
    pub fn with_copy_option(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.copy.push((name.into(), value.into()));
        self
    }

    /// Adds a format option.
    #[must_use]
    pub fn with_format_option(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.format.push((name.into(), value.into()));
        self
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let reserved = UNSAFE_OPTIONS.into_iter().chain(FIXED_FORMAT_OPTIONS.map(|(name, _)| name));
        let is_given = |name: &&str| {
            self.copy
                .iter()
                .chain(&self.format)
                .any(|(given, _)| given.trim().eq_ignore_ascii_case(name))
        };
        reserved.into_iter().find(is_given).map_or(Ok(()), |name| {
            let why = "it could lose, double or change records";
            Err(settings_error(format!("the option {name} cannot be set: {why}")))
        })
    }
}

pub(crate) fn copy_into(
    table: &TableName,
    values: Values<'_>,
    source: (&str, &[StagedFile]),
    options: &CopyOptions,
) -> String {
    copy(table, values, source, options, "")
}

/// Fails on the rows that [`copy_into`] would fail on, and writes nothing.
pub(crate) fn validate_copy(
    table: &TableName,
    values: Values<'_>,
    source: (&str, &[StagedFile]),
    options: &CopyOptions,
) -> String {
    copy(table, values, source, options, " VALIDATE ALL")
}

fn copy(
    table: &TableName,
    values: Values<'_>,
    (folder, files): (&str, &[StagedFile]),
    options: &CopyOptions,
    validation: &str,
) -> String {
    fn entries<'a>(options: impl Iterator<Item = (&'a str, &'a str)>) -> String {
        list(
            options
                .map(|(name, value)| format!("{} = {}", quote_literal(name), quote_literal(value))),
        )
    }
    fn borrowed(options: &[(String, String)]) -> impl Iterator<Item = (&str, &str)> {
        options.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
    let mut sql = format!(
        "COPY INTO {} FROM (SELECT {} FROM {}) FILEFORMAT = PARQUET{validation} FILES = ({}) FORMAT_OPTIONS ({})",
        quote_table(table),
        select_list(values),
        quote_literal(folder),
        list(files.iter().map(|file| quote_literal(file.remote_name()))),
        entries(FIXED_FORMAT_OPTIONS.into_iter().chain(borrowed(&options.format))),
    );
    if !options.copy.is_empty() {
        sql += &format!(" COPY_OPTIONS ({})", entries(borrowed(&options.copy)));
    }
    sql
}

pub(super) fn insert_overwrite(table: &TableName, values: Values<'_>, source: &str) -> String {
    let names = list(values.columns.data.iter().map(|field| quote_identifier(field.name())));
    let (table, select) = (quote_table(table), select_list(values));
    format!("INSERT OVERWRITE {table} ({names}) SELECT {select} FROM ({source}) AS s")
}

fn select_list(values: Values<'_>) -> String {
    let item = |field: &Field| match (values.inserted(field), quote_identifier(field.name())) {
        (value, name) if value == name => name,
        (value, name) => format!("{value} AS {name}"),
    };
    list(values.columns.data.iter().map(item))
}
