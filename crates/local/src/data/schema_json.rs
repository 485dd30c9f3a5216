//! Spark's JSON form of types, used by the Delta log and by `type_json`.

use serde_json::{Value as Json, json};

use super::{Field, Type};
use crate::failure::{Result, UNSUPPORTED, failure};
use crate::sql::parse::parse_type;

/// Delta stores CHAR and VARCHAR as strings, with the column's declared type under this key.
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

pub(crate) fn write_schema(columns: &[Field]) -> String {
    json!({"type": "struct", "fields": columns.iter().map(write_column).collect::<Vec<_>>()})
        .to_string()
}

pub(crate) fn write_column(column: &Field) -> Json {
    let mut json = write_field(column);
    if column.data_type.has_length_limit() {
        json["metadata"][DECLARED_TYPE] = column.data_type.to_string().into();
    }
    json
}

pub(crate) fn write_type(data_type: &Type) -> Json {
    match data_type {
        Type::Byte => "byte".into(),
        Type::Short => "short".into(),
        Type::Int => "integer".into(),
        Type::Long => "long".into(),
        Type::Char(_) | Type::Varchar(_) => "string".into(),
        Type::Array(element) => {
            json!({"type": "array", "elementType": write_type(element), "containsNull": true})
        }
        Type::Map(key, value) => json!({
            "type": "map",
            "keyType": write_type(key),
            "valueType": write_type(value),
            "valueContainsNull": true,
        }),
        Type::Struct(fields) => {
            json!({"type": "struct", "fields": fields.iter().map(write_field).collect::<Vec<_>>()})
        }
        other => other.to_string().into(),
    }
}

fn write_field(field: &Field) -> Json {
    json!({
        "name": field.name,
        "type": write_type(&field.data_type),
        "nullable": field.nullable,
        "metadata": field.metadata,
    })
}

pub(crate) fn read_schema(text: &str) -> Result<Vec<Field>> {
    read_fields(&serde_json::from_str(text)?)
}

fn read_fields(json: &Json) -> Result<Vec<Field>> {
    let unknown = || failure!(UNSUPPORTED, "The table's log holds the unknown type {json}.");
    let read = |json: &Json| {
        let mut field = Field {
            name: json["name"].as_str().ok_or_else(unknown)?.to_owned(),
            data_type: read_type(&json["type"])?,
            nullable: json["nullable"] != false,
            metadata: json["metadata"].as_object().cloned().unwrap_or_default(),
        };
        if let Some(Json::String(declared)) = field.metadata.remove(DECLARED_TYPE) {
            restore_lengths(&mut field.data_type, parse_type(&declared)?);
        }
        Ok(field)
    };
    json["fields"].as_array().ok_or_else(unknown)?.iter().map(read).collect()
}

fn read_type(json: &Json) -> Result<Type> {
    let child = |key: &str| read_type(&json[key]).map(Box::new);
    match (json.as_str(), json["type"].as_str()) {
        (Some(name), _) => parse_type(name),
        (_, Some("array")) => Ok(Type::Array(child("elementType")?)),
        (_, Some("map")) => Ok(Type::Map(child("keyType")?, child("valueType")?)),
        _ => read_fields(json).map(Type::Struct),
    }
}

fn restore_lengths(stored: &mut Type, declared: Type) {
    match (stored, declared) {
        (Type::Array(stored), Type::Array(declared)) => restore_lengths(stored, *declared),
        (Type::Map(key, value), Type::Map(declared_key, declared_value)) => {
            restore_lengths(key, *declared_key);
            restore_lengths(value, *declared_value);
        }
        (Type::Struct(stored), Type::Struct(declared)) => {
            for (stored, declared) in stored.iter_mut().zip(declared) {
                restore_lengths(&mut stored.data_type, declared.data_type);
            }
        }
        (stored, declared) => *stored = declared,
    }
}
