//! Spark's JSON form of a field, which Unity Catalog returns as a column's `type_json`.
//!
//! Nested types stay raw until their turn. One level of a type takes up to three levels of JSON,
//! so parsing it whole would meet serde_json's depth limit long before [`MAX_DEPTH`].

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::{DataType, Error, ErrorKind, Field, Fill, MAX_DEPTH};

const COMMENT: &str = "comment";
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";
const DEFAULT: &str = "CURRENT_DEFAULT";
const GENERATED: &str = "delta.generationExpression";
const IDENTITY_START: &str = "delta.identity.start";
const IDENTITY_STEP: &str = "delta.identity.step";
const IDENTITY_ACCEPTS_VALUES: &str = "delta.identity.allowExplicitInsert";

impl Field {
    /// Reads the `type_json` of a Unity Catalog column, with its default, generation expression or
    /// identity, and the CHAR and VARCHAR lengths that Spark keeps in the metadata.
    ///
    /// # Errors
    ///
    /// If the JSON is not a field, is nested too deeply, or has a type that [`DataType`] lacks.
    pub fn from_type_json(json: &str) -> Result<Self> {
        read_field(parse(json)?, 0)
    }

    /// The JSON that [`Field::from_type_json`] reads.
    pub fn to_type_json(&self) -> String {
        write_field(self).to_string()
    }
}

#[derive(Deserialize)]
struct RawField<'a> {
    name: String,
    #[serde(rename = "type", borrow)]
    data_type: &'a RawValue,
    nullable: Option<bool>,
    metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawContainer<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    fields: Option<Vec<RawField<'a>>>,
    element_type: Option<&'a RawValue>,
    contains_null: Option<bool>,
    key_type: Option<&'a RawValue>,
    value_type: Option<&'a RawValue>,
    value_contains_null: Option<bool>,
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|source| Error::json("type_json", source))
}

fn read_field(raw: RawField<'_>, depth: usize) -> Result<Field> {
    let metadata = raw.metadata.unwrap_or_default();
    let text = |key| metadata.get(key).and_then(Value::as_str).map(str::to_owned);
    let mut data_type =
        read_type(raw.data_type, depth).map_err(|error| error.in_field(&raw.name))?;
    // Spark does not quote field names in this text, so it may not parse. The server then still
    // enforces the lengths.
    if let Some(declared) = text(DECLARED_TYPE).and_then(|text| text.parse().ok()) {
        restore_lengths(&mut data_type, &declared);
    }
    let fill = read_identity(&metadata)
        .or_else(|| text(GENERATED).map(Fill::Generated))
        .or_else(|| text(DEFAULT).map(Fill::Default));
    Ok(Field::new(raw.name, data_type)
        .with_nullable(raw.nullable.unwrap_or(true))
        .with_fill(fill.filter(|_| depth == 0))
        .with_comment(text(COMMENT)))
}

fn read_identity(metadata: &Map<String, Value>) -> Option<Fill> {
    let number = |key| metadata.get(key).and_then(Value::as_i64).unwrap_or(1);
    metadata.keys().any(|key| key.starts_with("delta.identity.")).then(|| Fill::Identity {
        start: number(IDENTITY_START),
        step: number(IDENTITY_STEP),
        accepts_values: metadata.get(IDENTITY_ACCEPTS_VALUES) == Some(&Value::Bool(true)),
    })
}

fn read_type(raw: &RawValue, depth: usize) -> Result<DataType> {
    if depth > MAX_DEPTH {
        return Err(Error::too_deep());
    }
    let unsupported = |name: &str| {
        Error::new(ErrorKind::UnsupportedType, format!("the type {name} is not supported"))
    };
    if raw.get().starts_with('"') {
        let name: String = parse(raw.get())?;
        return name.parse().map_err(|_| unsupported(&name));
    }
    let container: RawContainer<'_> = parse(raw.get())?;
    let inner = |raw: Option<&RawValue>, key: &str| match raw {
        Some(raw) => read_type(raw, depth + 1).map(Box::new),
        None => Err(Error::new(ErrorKind::Syntax, format!("type_json lacks {key}"))),
    };
    match container.kind.as_str() {
        "array" => Ok(DataType::Array {
            element: inner(container.element_type, "elementType")?,
            contains_null: container.contains_null.unwrap_or(true),
        }),
        "map" => Ok(DataType::Map {
            key: inner(container.key_type, "keyType")?,
            value: inner(container.value_type, "valueType")?,
            value_contains_null: container.value_contains_null.unwrap_or(true),
        }),
        "struct" => {
            let mut fields = Vec::new();
            for field in container.fields.unwrap_or_default() {
                fields.push(read_field(field, depth + 1)?);
            }
            Ok(DataType::Struct(fields))
        }
        other => Err(unsupported(other)),
    }
}

/// Copies the CHAR and VARCHAR types of `declared` over the STRING types in the same places.
fn restore_lengths(stored: &mut DataType, declared: &DataType) {
    use DataType::{Array, Map, Struct};
    match (stored, declared) {
        (stored @ DataType::String, _) if declared.is_text() => *stored = declared.clone(),
        (Array { element, .. }, Array { element: declared, .. }) => {
            restore_lengths(element, declared);
        }
        (Map { key, value, .. }, Map { key: declared_key, value: declared_value, .. }) => {
            restore_lengths(key, declared_key);
            restore_lengths(value, declared_value);
        }
        (Struct(fields), Struct(declared)) => {
            for (field, declared) in fields.iter_mut().zip(declared) {
                restore_lengths(field.data_type_mut(), declared.data_type());
            }
        }
        _ => {}
    }
}

fn write_field(field: &Field) -> Value {
    let mut metadata = match field.fill() {
        None => json!({}),
        Some(Fill::Default(expression)) => json!({ DEFAULT: expression }),
        Some(Fill::Generated(expression)) => json!({ GENERATED: expression }),
        Some(Fill::Identity { start, step, accepts_values }) => json!({
            IDENTITY_START: start, IDENTITY_STEP: step, IDENTITY_ACCEPTS_VALUES: accepts_values,
        }),
    };
    if let Some(comment) = field.comment() {
        metadata[COMMENT] = comment.into();
    }
    object([
        ("name", field.name().into()),
        ("type", write_type(field.data_type())),
        ("nullable", field.is_nullable().into()),
        ("metadata", metadata),
    ])
}

fn write_type(data_type: &DataType) -> Value {
    match data_type {
        DataType::TinyInt => "byte".into(),
        DataType::SmallInt => "short".into(),
        DataType::Int => "integer".into(),
        DataType::BigInt => "long".into(),
        DataType::Array { element, contains_null } => object([
            ("type", "array".into()),
            ("elementType", write_type(element)),
            ("containsNull", (*contains_null).into()),
        ]),
        DataType::Map { key, value, value_contains_null } => object([
            ("type", "map".into()),
            ("keyType", write_type(key)),
            ("valueType", write_type(value)),
            ("valueContainsNull", (*value_contains_null).into()),
        ]),
        DataType::Struct(fields) => object([
            ("type", "struct".into()),
            ("fields", fields.iter().map(write_field).collect()),
        ]),
        other => other.to_string().to_lowercase().into(),
    }
}

/// Unlike `json!`, this moves the values in instead of copying them at every level.
fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().collect()
}
