use std::collections::BTreeMap;

use bricksink_schema::{Field, Schema, TableName};
use serde::Deserialize;

const CONSTRAINT_PREFIX: &str = "delta.constraints.";

/// A table as Unity Catalog describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// Its three-part name.
    pub name: TableName,
    /// Changes when the table is dropped and created again.
    pub id: String,
    /// Whether it is managed, external, a view, and so on.
    pub table_type: TableType,
    /// The storage format, such as `DELTA`. A view has none.
    pub format: Option<String>,
    /// Where its files are in cloud storage.
    pub storage_location: Option<String>,
    /// The columns, in order.
    pub schema: Schema,
    /// The table properties.
    pub properties: BTreeMap<String, String>,
}

/// What kind of thing a [`Table`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum TableType {
    /// Unity Catalog owns its files.
    Managed,
    /// Its files are at a location of the user's.
    External,
    /// A stored query.
    View,
    /// A stored query with stored results.
    MaterializedView,
    /// A table that a Databricks pipeline fills.
    StreamingTable,
    /// A table of another database.
    Foreign,
    /// Any other kind.
    #[default]
    #[serde(other)]
    Other,
}

impl std::fmt::Display for TableType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Managed | Self::Other => "table",
            Self::External => "external table",
            Self::View => "view",
            Self::MaterializedView => "materialized view",
            Self::StreamingTable => "streaming table",
            Self::Foreign => "foreign table",
        })
    }
}

/// A CHECK constraint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    /// Its name.
    pub name: String,
    /// The SQL condition that every row must meet.
    pub expression: String,
}

/// A table in a list.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct TableSummary {
    /// Its three-part name.
    #[serde(rename = "full_name")]
    pub name: TableName,
    /// Whether it is managed, external, a view, and so on.
    #[serde(default)]
    pub table_type: TableType,
}

impl Table {
    /// Whether it is stored as Delta.
    pub fn is_delta(&self) -> bool {
        self.format.as_deref() == Some("DELTA")
    }

    /// The CHECK constraints, by name.
    pub fn constraints(&self) -> Vec<Constraint> {
        let constraint = |(key, expression): (&String, &String)| {
            let name = key.strip_prefix(CONSTRAINT_PREFIX)?.to_owned();
            Some(Constraint { name, expression: expression.clone() })
        };
        self.properties.iter().filter_map(constraint).collect()
    }
}

#[derive(Deserialize)]
pub(crate) struct RawTable {
    table_id: String,
    #[serde(default)]
    table_type: TableType,
    data_source_format: Option<String>,
    storage_location: Option<String>,
    #[serde(default)]
    columns: Vec<RawColumn>,
    #[serde(default)]
    properties: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct RawColumn {
    #[serde(default)]
    position: u32,
    nullable: Option<bool>,
    /// The only field that gives nested types in full.
    type_json: String,
}

impl RawTable {
    pub(crate) fn into_table(mut self, name: &TableName) -> Result<Table, bricksink_schema::Error> {
        self.columns.sort_by_key(|column| column.position);
        let fields = self.columns.iter().map(|column| {
            let field = Field::from_type_json(&column.type_json)?;
            let is_nullable = column.nullable.unwrap_or(field.is_nullable());
            Ok(field.with_nullable(is_nullable))
        });
        Ok(Table {
            name: name.clone(),
            id: self.table_id,
            table_type: self.table_type,
            format: self.data_source_format,
            storage_location: self.storage_location,
            schema: Schema::new(fields.collect::<Result<_, _>>()?)?,
            properties: self.properties,
        })
    }
}
