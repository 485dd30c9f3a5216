//! A table's columns as an Avro schema.

use bricksink_catalog::Table;
use bricksink_schema::{DataType, Field};
use bricksink_sink::{Error, ErrorKind, Result};
use serde_json::{Value, json};

/// The Avro record for a table's rows. Small integers become `int`, and a VARIANT or a map's key
/// becomes `string`, as Avro has nothing closer.
///
/// # Errors
///
/// If a column has a name that Avro does not allow.
pub fn avro_schema(table: &Table) -> Result<Value> {
    let name: String = table
        .name
        .name()
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    record(&if is_name(&name) { name } else { format!("_{name}") }, table.schema.fields())
}

/// A record inside another is named by its path, which keeps the names apart.
fn record(name: &str, fields: &[Field]) -> Result<Value> {
    let field = |field: &Field| {
        if !is_name(field.name()) {
            let message =
                format!("Avro does not allow the name {:?}; use --format ddl", field.name());
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let path = format!("{name}.{}_", field.name());
        let mut json = json!({"name": field.name(), "type": avro_type(&path, field.data_type(), field.is_nullable())?});
        if field.is_nullable() {
            json["default"] = Value::Null;
        }
        if let Some(comment) = field.comment() {
            json["doc"] = comment.into();
        }
        Ok(json)
    };
    Ok(
        json!({"type": "record", "name": name, "fields": fields.iter().map(field).collect::<Result<Vec<_>>>()?}),
    )
}

fn avro_type(path: &str, data_type: &DataType, is_nullable: bool) -> Result<Value> {
    let logical = |base: &str, logical: &str| json!({"type": base, "logicalType": logical});
    let json = match data_type {
        DataType::Boolean => "boolean".into(),
        DataType::TinyInt | DataType::SmallInt | DataType::Int => "int".into(),
        DataType::BigInt => "long".into(),
        DataType::Float => "float".into(),
        DataType::Double => "double".into(),
        DataType::Decimal { precision, scale } => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        DataType::String | DataType::Char(_) | DataType::Varchar(_) | DataType::Variant => {
            "string".into()
        }
        DataType::Binary => "bytes".into(),
        DataType::Date => logical("int", "date"),
        DataType::Timestamp => logical("long", "timestamp-micros"),
        DataType::TimestampNtz => logical("long", "local-timestamp-micros"),
        DataType::Array { element, contains_null } => {
            json!({"type": "array", "items": avro_type(path, element, *contains_null)?})
        }
        DataType::Map { value, value_contains_null, .. } => {
            json!({"type": "map", "values": avro_type(path, value, *value_contains_null)?})
        }
        DataType::Struct(fields) => record(path, fields)?,
    };
    Ok(if is_nullable { json!(["null", json]) } else { json })
}

fn is_name(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
