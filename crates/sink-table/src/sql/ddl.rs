//! Statements that make and change tables.

use std::collections::BTreeMap;

use bricksink_record::Addition;
use bricksink_schema::{DataType, Field, TableName};
use bricksink_sql::{quote_identifier, quote_literal, quote_table};

use super::list;

pub(crate) type Properties = BTreeMap<String, String>;

/// The properties that a table must have before it can have these columns.
pub(crate) fn properties_for(columns: &[Field]) -> Properties {
    let has_type =
        |wanted: DataType| columns.iter().any(|f| f.data_type().contains(&|t| *t == wanted));
    let needs = [
        ("delta.columnMapping.mode", "name", columns.iter().any(needs_column_mapping)),
        ("delta.feature.timestampNtz", "supported", has_type(DataType::TimestampNtz)),
        (
            "delta.feature.allowColumnDefaults",
            "supported",
            columns.iter().any(|f| f.default().is_some()),
        ),
    ];
    let needed = needs.into_iter().filter(|(.., is_needed)| *is_needed);
    needed.map(|(name, value, _)| (name.to_owned(), value.to_owned())).collect()
}

fn needs_column_mapping(field: &Field) -> bool {
    let is_awkward =
        |field: &Field| field.name().contains([' ', '\t', '\n', ',', ';', '{', '}', '(', ')', '=']);
    let has_awkward_member =
        |t: &DataType| matches!(t, DataType::Struct(members) if members.iter().any(is_awkward));
    is_awkward(field) || field.data_type().contains(&has_awkward_member)
}

pub(crate) fn create_table(
    table: &TableName,
    columns: &[Field],
    cluster_by: &[String],
    properties: &Properties,
) -> String {
    let definitions = list(columns.iter().map(Field::to_string));
    let mut sql =
        format!("CREATE TABLE IF NOT EXISTS {} ({definitions}) USING DELTA", quote_table(table));
    if !cluster_by.is_empty() {
        sql += &format!(
            " CLUSTER BY ({})",
            list(cluster_by.iter().map(|name| quote_identifier(name)))
        );
    }
    let mut all_properties = properties_for(columns);
    all_properties.extend(properties.clone());
    sql + &table_properties(&all_properties)
}

pub(crate) fn add_columns(table: &TableName, columns: &[Addition]) -> String {
    let definition = |Addition { parent: parents, field }: &Addition| {
        let parents: String = parents.iter().map(|parent| quote_identifier(parent) + ".").collect();
        format!("{parents}{field}")
    };
    format!(
        "ALTER TABLE {} ADD COLUMNS ({})",
        quote_table(table),
        list(columns.iter().map(definition))
    )
}

pub(crate) fn set_properties(table: &TableName, properties: &Properties) -> String {
    format!("ALTER TABLE {} SET{}", quote_table(table), table_properties(properties))
}

pub(crate) fn create_table_as(
    table: &TableName,
    location: Option<&str>,
    properties: &Properties,
    query: &str,
) -> String {
    let location =
        location.map(|url| format!(" LOCATION {}", quote_literal(url))).unwrap_or_default();
    let (table, properties) = (quote_table(table), table_properties(properties));
    format!("CREATE TABLE {table} USING DELTA{location}{properties} AS {query}")
}

fn table_properties(properties: &Properties) -> String {
    if properties.is_empty() {
        return String::new();
    }
    let entry = |(name, value): (&String, &String)| {
        format!("{} = {}", quote_literal(name), quote_literal(value))
    };
    format!(" TBLPROPERTIES ({})", list(properties.iter().map(entry)))
}
