//! Manual mapping of one column.

use bricksink_schema::DataType;
use bricksink_sink::{Context, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::intent::settings_error;

/// Says where one column comes from, what type it has, or that a load leaves it alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnRule {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    type_text: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skip: bool,
}

impl ColumnRule {
    /// A rule for the column of this name, in any case, that changes nothing yet.
    pub fn new(column: impl Into<String>) -> Self {
        Self { name: column.into(), ..Self::default() }
    }

    /// Takes the column from another field, or from a nested path such as `geo.country`.
    #[must_use]
    pub fn with_source(self, path: impl Into<String>) -> Self {
        Self { from: Some(path.into()), ..self }
    }

    /// Gives the column's type. A table that lacks the column gets it; one that has it must agree.
    #[must_use]
    pub fn with_type(self, data_type: &DataType) -> Self {
        Self { type_text: Some(data_type.to_string()), ..self }
    }

    /// Leaves the column out of the load. It stays in the table, and no new table gets it.
    #[must_use]
    pub fn skipped(self) -> Self {
        Self { skip: true, ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn source(&self) -> Option<&str> {
        self.from.as_deref()
    }

    pub(crate) fn is_skipped(&self) -> bool {
        self.skip
    }

    pub(crate) fn data_type(&self) -> Result<Option<DataType>> {
        let parsed = self.type_text.as_deref().map(str::parse).transpose();
        parsed
            .or_fail(ErrorKind::Settings, format_args!("the type of column {} is wrong", self.name))
    }

    pub(crate) fn is_for(&self, column: &str) -> bool {
        self.name.to_lowercase() == column.to_lowercase()
    }

    /// Takes on what a later rule for the same column says.
    pub(crate) fn absorb(&mut self, later: Self) {
        self.from = later.from.or(self.from.take());
        self.type_text = later.type_text.or(self.type_text.take());
        self.skip |= later.skip;
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.skip && (self.from.is_some() || self.type_text.is_some()) {
            return Err(settings_error(format!(
                "column {} is both mapped and left out",
                self.name
            )));
        }
        self.data_type().map(drop)
    }
}
