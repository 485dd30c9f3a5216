//! How records become a table's rows.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bricksink_schema::{DataType, Schema};
use bricksink_sink::{Context, ErrorKind, Result};
use bricksink_sink_table::{ColumnRule, CopyOptions, Intent, Mode, NewFields, NewTable, Staging};
use clap::Args;
use serde::Deserialize;

use super::parse;
use crate::workspace::Workspace;

/// The columns, where the user gives them.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Columns")]
pub struct SchemaOptions {
    /// The columns in DDL, such as 'id BIGINT, name STRING'. An existing table must agree
    #[arg(long, value_name = "DDL")]
    pub columns: Option<String>,
    /// The same from a file of DDL or an Avro schema
    #[arg(long, value_name = "FILE", conflicts_with = "columns")]
    pub schema: Option<PathBuf>,
}

/// How records change the table.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Changing rows")]
pub struct ChangeOptions {
    /// append, merge, update, delete or replace [default: append]
    #[arg(long)]
    pub mode: Option<Mode>,
    /// A column by which records match rows (repeatable)
    #[arg(long, value_name = "COL")]
    pub key: Vec<String>,
    /// Records with this value in this field are deletions
    #[arg(long, value_name = "FIELD=VALUE", value_parser = parse::pair)]
    pub delete_when: Option<(String, String)>,
    /// A record does not change a row that has a greater value in this column
    #[arg(long, value_name = "COL")]
    pub sequence: Option<String>,
    /// A null keeps a matched row's value, as an absent field does
    #[arg(long)]
    pub ignore_nulls: bool,
    /// Replace the rows even if some records are rejected
    #[arg(long)]
    pub allow_rejects: bool,
    /// Replace the rows even if there are no records
    #[arg(long)]
    pub allow_empty: bool,
}

/// Which field fills which column, and what the table may gain.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Mapping and new columns")]
pub struct MappingOptions {
    /// Fill a column from another field or a nested path, such as city=address.city (repeatable)
    #[arg(long, value_name = "COL=FIELD", value_parser = parse::pair)]
    pub map: Vec<(String, String)>,
    /// Leave a column out of the load (repeatable)
    #[arg(long, value_name = "COL")]
    pub skip: Vec<String>,
    /// Give a column's type, and add the column if it is missing (repeatable)
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = typed_column)]
    pub types: Vec<(String, DataType)>,
    /// A TOML file of such rules: a [[column]] with name and from, type or skip for each
    #[arg(long, value_name = "FILE")]
    pub mapping: Option<PathBuf>,
    /// Add a column of this name with each row's source, line, run id and load time
    #[arg(long, value_name = "NAME")]
    pub tracker: Option<String>,
    /// Fields that the table lacks: ignore, add or reject [default: ignore; add with --create]
    #[arg(long, value_name = "ACTION")]
    pub new_fields: Option<NewFields>,
    /// Make the table if it is missing, from --columns, --schema or all of the input
    #[arg(long)]
    pub create: bool,
    /// A clustering column of the new table (repeatable)
    #[arg(long, value_name = "COL", requires = "create")]
    pub cluster_by: Vec<String>,
    /// A property of the new table (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse::pair, requires = "create")]
    pub property: Vec<(String, String)>,
}

/// How the statements of a staged load run.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Statements")]
pub struct CopyRouteOptions {
    /// How long a statement may run before it is cancelled [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    pub statement_timeout: Option<Duration>,
    /// An entry for COPY INTO's COPY_OPTIONS (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse::pair)]
    pub copy_option: Vec<(String, String)>,
    /// An entry for COPY INTO's FORMAT_OPTIONS (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse::pair)]
    pub format_option: Vec<(String, String)>,
    /// In modes other than append, read through a managed temporary table instead of from the files
    #[arg(long)]
    pub temporary_table: bool,
    /// The same through an external temporary table, under this external location
    #[arg(long, value_name = "NAME")]
    pub temporary_location: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MappingFile {
    column: Vec<ColumnRule>,
}

impl SchemaOptions {
    pub(crate) fn read(&self) -> Result<Option<Schema>> {
        if let Some(file) = &self.schema {
            let schema = Schema::from_text(&read_text(file)?);
            return schema
                .map(Some)
                .or_fail(ErrorKind::Settings, format_args!("{} is no schema", file.display()));
        }
        self.columns
            .as_deref()
            .map(Schema::from_ddl)
            .transpose()
            .or_fail(ErrorKind::Settings, "--columns is wrong")
    }
}

impl ChangeOptions {
    pub(crate) fn intent(&self) -> Intent {
        let intent = Intent::new(self.mode.unwrap_or_default())
            .with_keys(&self.key)
            .with_ignore_nulls(self.ignore_nulls)
            .with_allow_rejects(self.allow_rejects)
            .with_allow_empty(self.allow_empty);
        let intent = self.sequence.iter().fold(intent, Intent::with_sequence);
        self.delete_when
            .iter()
            .fold(intent, |intent, (field, value)| intent.with_delete_when(field, value))
    }
}

impl MappingOptions {
    /// Adds the mapping to an intent. Flags win over the file.
    pub(crate) fn add_to(&self, intent: Intent) -> Result<Intent> {
        let mut rules = Vec::new();
        if let Some(file) = &self.mapping {
            let mapping = toml::from_str::<MappingFile>(&read_text(file)?);
            rules = mapping
                .or_fail(ErrorKind::Settings, format_args!("{} is no mapping", file.display()))?
                .column;
        }
        rules.extend(
            self.map.iter().map(|(column, field)| ColumnRule::new(column).with_source(field)),
        );
        rules.extend(
            self.types
                .iter()
                .map(|(column, data_type)| ColumnRule::new(column).with_type(data_type)),
        );
        rules.extend(self.skip.iter().map(|column| ColumnRule::new(column).skipped()));
        let default = if self.create { NewFields::Add } else { NewFields::Ignore };
        let intent = intent.with_new_fields(self.new_fields.unwrap_or(default));
        Ok(self
            .tracker
            .iter()
            .fold(rules.into_iter().fold(intent, Intent::with_column), Intent::with_tracker))
    }

    pub(crate) fn new_table(&self, table: NewTable) -> NewTable {
        let table = table.with_cluster_by(&self.cluster_by);
        self.property.iter().fold(table, |table, (name, value)| table.with_property(name, value))
    }
}

impl CopyRouteOptions {
    pub(crate) fn copy_options(&self) -> CopyOptions {
        let copy = self.copy_option.iter();
        let options = copy
            .fold(CopyOptions::default(), |all, (name, value)| all.with_copy_option(name, value));
        self.format_option
            .iter()
            .fold(options, |all, (name, value)| all.with_format_option(name, value))
    }

    pub(crate) fn staging(&self, workspace: &Workspace) -> Staging {
        match (&self.temporary_location, &workspace.connection.temporary_location) {
            (None, _) if self.temporary_table => Staging::ManagedTable,
            (Some(name), _) | (_, Some((name, _))) => Staging::ExternalTable(name.clone()),
            (None, None) => Staging::Files,
        }
    }
}

fn typed_column(text: &str) -> Result<(String, DataType), String> {
    let (column, data_type) = parse::pair(text)?;
    Ok((column, data_type.parse().map_err(|error| format!("{error}"))?))
}

/// Windows editors save with a byte order mark, and PowerShell in UTF-16.
pub(crate) fn read_text(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file)
        .or_fail(ErrorKind::Settings, format_args!("could not read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
