use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bricksink_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use crate::arrow::arrow_field;
use crate::mapping::same_name;
use crate::{Error, FieldPath, Mapping, Result};

/// What a [`Decoder`](crate::Decoder) does beyond filling each column from the field of its name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DecodeOptions {
    /// Columns that take other fields, and columns to leave out.
    pub mapping: Mapping,
    /// Fills [`Decoded::absent`](crate::Decoded). As the caller can then apply a column's
    /// DEFAULT, a NOT NULL column that has one may be absent.
    pub track_absent: bool,
    /// Rejects a record that has a field, at any depth, which the table lacks.
    pub reject_unknown_fields: bool,
    /// Takes a record that has no field for any column as a row of nulls, for callers that want
    /// only a few fields of their records.
    pub allow_unmatched: bool,
    /// Gives STRING columns as binary arrays of their UTF-8, for callers that only copy the bytes.
    /// Arrow would check the text a second time. Not for Arrow input.
    pub text_as_bytes: bool,
    /// Reads the records as changes to existing rows. This implies `track_absent`.
    pub changes: Option<Changes>,
}

/// How records change a table's rows. Keys need a value. Any other column may be absent, and
/// must not be null if it is NOT NULL. A deletion needs only its keys: any other value that does
/// not convert is left out, except the sequence.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// The columns that identify a row.
    pub keys: Vec<String>,
    /// The column that orders a key's changes. It needs a value, unless the record is a deletion.
    pub sequence: Option<String>,
    /// What marks a record as a deletion.
    pub delete_when: Option<Marker>,
    /// Whether every record is a deletion.
    pub delete_all: bool,
    /// Whether a null counts as absent when NOT NULL is checked, as it will not be written.
    pub ignore_nulls: bool,
}

/// `FIELD=VALUE`. The field need not be a column, and may be a path. Its text, trimmed, must
/// equal the value; only `true` and `false` match in any case.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Marker {
    /// The field to look at.
    pub field: FieldPath,
    /// The text that marks a record.
    pub value: String,
}

impl DecodeOptions {
    /// The Arrow schema of the batches for `schema`: without the columns that are left out, and
    /// nullable wherever a column may be absent.
    ///
    /// # Errors
    ///
    /// The mapping or a key names a column that `schema` lacks, or a column that needs a value
    /// is left out.
    pub fn arrow_schema(&self, schema: &Schema) -> Result<SchemaRef> {
        self.validate(schema)?;
        let fields = self.columns(schema).map(|column| {
            let data_type = match column.data_type() {
                DataType::String if self.text_as_bytes => &DataType::Binary,
                other => other,
            };
            arrow_field(column.name(), data_type, self.need(column) != Need::Value)
        });
        Ok(Arc::new(arrow_schema::Schema::new(fields.collect::<Vec<_>>())))
    }

    pub(crate) fn columns<'a>(&self, schema: &'a Schema) -> impl Iterator<Item = &'a Field> {
        schema.fields().iter().filter(|column| !self.mapping.skips(column.name()))
    }

    pub(crate) fn tracks_absent(&self) -> bool {
        self.track_absent || self.changes.is_some()
    }

    pub(crate) fn need(&self, column: &Field) -> Need {
        match &self.changes {
            Some(_) if self.is_key(column) => Need::Value,
            Some(changes) if self.is_sequence(column) && !changes.delete_all => {
                Need::ValueUnlessDeleted
            }
            _ if column.is_nullable() => Need::Nothing,
            Some(changes) if changes.delete_all || changes.ignore_nulls => Need::Nothing,
            Some(_) => Need::NoNull,
            None if self.track_absent && column.default().is_some() => Need::NoNull,
            None => Need::Value,
        }
    }

    /// Whether a deletion depends on the column's value.
    pub(crate) fn decides_deletion(&self, column: &Field) -> bool {
        self.is_key(column) || self.is_sequence(column)
    }

    fn sequence(&self) -> Option<&String> {
        self.changes.as_ref()?.sequence.as_ref()
    }

    fn is_sequence(&self, column: &Field) -> bool {
        self.sequence().is_some_and(|name| same_name(name, column.name()))
    }

    fn keys(&self) -> impl Iterator<Item = &String> {
        self.changes.iter().flat_map(|changes| &changes.keys)
    }

    fn is_key(&self, column: &Field) -> bool {
        self.keys().any(|key| same_name(key, column.name()))
    }

    fn validate(&self, schema: &Schema) -> Result<()> {
        let Mapping { columns, skip } = &self.mapping;
        for name in columns.keys().chain(self.keys()).chain(self.sequence()) {
            if !schema.fields().iter().any(|column| same_name(column.name(), name)) {
                return Err(Error::option(format_args!("the table has no column {name:?}")));
            }
            if self.mapping.skips(name) {
                let message = format_args!("the column {name:?} is both used and left out");
                return Err(Error::option(message));
            }
        }
        let is_left_out = |column: &&Field| skip.iter().any(|name| same_name(name, column.name()));
        let needs_value = |column: &&Field| {
            let fills_itself =
                column.default().is_some() || column.is_generated() || column.is_identity();
            self.changes.is_none() && !column.is_nullable() && !fills_itself
        };
        match schema.fields().iter().filter(is_left_out).find(needs_value) {
            Some(column) => Err(Error::option(format_args!(
                "the column {:?} is NOT NULL and has no default, so it cannot be left out",
                column.name()
            ))),
            None => Ok(()),
        }
    }
}

/// What a record must give a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    /// The field may be absent, and null only in a deletion.
    NoNull,
    ValueUnlessDeleted,
    Value,
}

impl Marker {
    pub(crate) fn matches(&self, text: &str) -> bool {
        let text = text.trim();
        let is_boolean = || ["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(text));
        text == self.value || (text.eq_ignore_ascii_case(&self.value) && is_boolean())
    }
}

impl FromStr for Marker {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_unquoted = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
        let equals = text.match_indices('=').map(|(at, _)| at).find(is_unquoted);
        match equals.map(|at| (&text[..at], text[at + 1..].trim())) {
            Some((field, value)) if !value.is_empty() => {
                Ok(Self { field: field.parse()?, value: value.to_owned() })
            }
            _ => Err(Error::option(format_args!("{text:?} is not FIELD=VALUE, such as op=d"))),
        }
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.field, self.value)
    }
}

impl TryFrom<String> for Marker {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Marker> for String {
    fn from(marker: Marker) -> Self {
        marker.to_string()
    }
}
