//! DESCRIBE and SHOW.

use crate::catalog::Kind;
use crate::data::{Field, Rows, Type, Value};
use crate::failure::Result;
use crate::sql::Session;

pub(super) fn history(session: &Session, table: &[String], limit: Option<usize>) -> Result<Rows> {
    let snapshot = session.snapshot(table, &["SELECT"])?;
    let fields = vec![
        Field::new("version", Type::Long),
        Field::new("timestamp", Type::Timestamp),
        Field::new("userName", Type::String),
        Field::new("operation", Type::String),
        Field::new("operationMetrics", Type::Map(Type::String.into(), Type::String.into())),
    ];
    let rows = snapshot.history().take(limit.unwrap_or(usize::MAX)).map(|commit| {
        let (version, info) = commit?;
        let metrics = info["operationMetrics"].as_object().into_iter().flatten();
        Ok(vec![
            Value::Integer(version as i64),
            info["timestamp"].as_i64().map_or(Value::Null, |millis| Value::Integer(millis * 1000)),
            text(info["userName"].as_str()),
            text(info["operation"].as_str()),
            Value::Map(
                metrics.map(|(key, value)| (text(Some(key)), text(value.as_str()))).collect(),
            ),
        ])
    });
    Rows::from_values(fields, rows.collect::<Result<_>>()?)
}

pub(super) fn describe(session: &Session, table: &[String]) -> Result<Rows> {
    let snapshot = session.snapshot(table, &["SELECT"])?;
    let rows = snapshot.columns().iter().map(|column| {
        let data_type = column.data_type.to_string();
        [Some(&*column.name), Some(&data_type), column.metadata_text("comment")].map(text).into()
    });
    text_rows(&["col_name", "data_type", "comment"], rows.collect())
}

pub(super) fn properties(session: &Session, table: &[String]) -> Result<Rows> {
    let properties = session.snapshot(table, &["SELECT"])?.definition.shown_properties();
    let rows =
        properties.into_iter().map(|(key, value)| vec![Value::Text(key), Value::Text(value)]);
    text_rows(&["key", "value"], rows.collect())
}

pub(super) fn show(session: &Session, kind: Kind, within: &[String]) -> Result<Rows> {
    let (parent, header): (_, &[&str]) = match kind {
        Kind::Table => (Some(Kind::Schema), &["database", "tableName"]),
        Kind::Volume => (Some(Kind::Schema), &["database", "volume_name"]),
        Kind::Schema => (Some(Kind::Catalog), &["databaseName"]),
        _ => (None, &["catalog"]),
    };
    let parent = parent.map(|parent| session.resolve(parent, within)).transpose()?;
    let catalog = session.state.catalog();
    let rows = catalog.list(session.user, kind, parent.as_ref())?.into_iter().map(|(name, _)| {
        let parts: Vec<_> = name.name.split('.').map(|part| text(Some(part))).collect();
        parts[parts.len() - header.len()..].to_vec()
    });
    text_rows(header, rows.collect())
}

fn text(text: Option<&str>) -> Value {
    text.map_or(Value::Null, |text| Value::Text(text.to_owned()))
}

fn text_rows(header: &[&str], rows: Vec<Vec<Value>>) -> Result<Rows> {
    Rows::from_values(header.iter().map(|name| Field::new(*name, Type::String)).collect(), rows)
}
