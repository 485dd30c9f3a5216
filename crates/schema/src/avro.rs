//! Avro schemas, mapped to Delta types as Spark maps them.
//!
//! Nested schemas stay raw until their turn, to stay clear of serde_json's depth limit.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::Result;
use crate::{DataType, Error, ErrorKind, Field, MAX_DEPTH};

/// Named types can refer to each other so that a small schema expands exponentially.
const MAX_EXPANDED_TYPES: usize = 200_000;

pub(crate) fn parse_columns(json: &str) -> Result<Vec<Field>> {
    let place = Place { namespace: "", depth: 0, is_root: true };
    match Reader::default().read(parse(json)?, place)?.data_type {
        DataType::Struct(fields) => Ok(fields),
        _ => Err(Error::new(ErrorKind::Invalid, "the Avro schema must be of type \"record\"")),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition<'a> {
    #[serde(rename = "type", borrow)]
    kind: &'a RawValue,
    name: Option<String>,
    namespace: Option<String>,
    doc: Option<String>,
    logical_type: Option<String>,
    precision: Option<u8>,
    scale: Option<u8>,
    fields: Option<Vec<Definition<'a>>>,
    items: Option<&'a RawValue>,
    values: Option<&'a RawValue>,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    namespace: &'a str,
    /// The arrays, maps and structs around this place. The root record is not one of them.
    depth: usize,
    is_root: bool,
}

struct Typed {
    data_type: DataType,
    nullable: bool,
}

enum Named {
    /// Its definition is being read, so a reference to it is recursion.
    Open,
    Defined {
        data_type: DataType,
        size: usize,
    },
}

#[derive(Default)]
struct Reader {
    named: HashMap<String, Named>,
    expanded: usize,
}

impl Reader {
    fn read(&mut self, raw: &RawValue, place: Place<'_>) -> Result<Typed> {
        if place.depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        self.count(1)?;
        let data_type = match raw.get().as_bytes().first() {
            Some(b'[') => return self.read_union(parse(raw.get())?, place),
            Some(b'"') => self.resolve(&parse::<String>(raw.get())?, place)?,
            _ => self.read_definition(&parse(raw.get())?, place)?,
        };
        Ok(Typed { data_type, nullable: false })
    }

    fn read_union(&mut self, members: Vec<&RawValue>, place: Place<'_>) -> Result<Typed> {
        use DataType::{BigInt, Double, Float, Int};
        let mut nullable = false;
        let mut types = Vec::new();
        for member in members {
            if member.get().starts_with('[') {
                return Err(syntax("an Avro union cannot directly hold another union"));
            } else if is_null(member) {
                nullable = true;
            } else {
                types.push(self.read(member, place)?.data_type);
            }
        }
        types.dedup();
        let data_type = match types[..] {
            [_] => types.remove(0),
            [Int, BigInt] | [BigInt, Int] => BigInt,
            [Float, Double] | [Double, Float] => Double,
            _ => {
                return Err(unsupported(
                    "a column has one type, so a union must be one type with or without \"null\"; \
                     for mixed values, write the schema as DDL and use VARIANT",
                ));
            }
        };
        Ok(Typed { data_type, nullable })
    }

    fn read_definition(&mut self, of: &Definition<'_>, place: Place<'_>) -> Result<DataType> {
        let kind: String = parse(of.kind.get())?;
        let inside = Place { depth: place.depth + 1, is_root: false, ..place };
        match kind.as_str() {
            "array" => {
                let items = self.read(required(of.items, "an array", "items")?, inside)?;
                Ok(DataType::Array {
                    element: Box::new(items.data_type),
                    contains_null: items.nullable,
                })
            }
            "map" => {
                let values = self.read(required(of.values, "a map", "values")?, inside)?;
                Ok(DataType::Map {
                    key: Box::new(DataType::String),
                    value: Box::new(values.data_type),
                    value_contains_null: values.nullable,
                })
            }
            "record" | "error" | "enum" | "fixed" => self.define(&kind, of, place),
            _ => with_logical_type(self.resolve(&kind, place)?, of),
        }
    }

    fn define(&mut self, kind: &str, of: &Definition<'_>, place: Place<'_>) -> Result<DataType> {
        let name = required(of.name.as_deref(), "a record, enum or fixed", "name")?;
        let name = full_name(name, of.namespace.as_deref().unwrap_or(place.namespace));
        self.named.insert(name.clone(), Named::Open);
        let before = self.expanded;
        let data_type = match kind {
            "enum" => DataType::String,
            "fixed" => with_logical_type(DataType::Binary, of)?,
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let depth = place.depth + usize::from(!place.is_root);
                let mut fields = Vec::new();
                for field in required(of.fields.as_ref(), "a record", "fields")? {
                    fields
                        .push(self.read_field(field, Place { namespace, depth, is_root: false })?);
                }
                DataType::Struct(fields)
            }
        };
        let size = self.expanded - before;
        self.named.insert(name, Named::Defined { data_type: data_type.clone(), size });
        Ok(data_type)
    }

    fn read_field(&mut self, field: &Definition<'_>, place: Place<'_>) -> Result<Field> {
        let name = required(field.name.as_deref(), "a field", "name")?;
        let in_field = |error: Error| error.in_field(name);
        let typed = self.read(field.kind, place).map_err(in_field)?;
        // A logical type belongs inside "type", but is often written beside it.
        let data_type = with_logical_type(typed.data_type, field).map_err(in_field)?;
        Ok(Field::new(name, data_type)
            .with_nullable(typed.nullable)
            .with_comment(field.doc.clone()))
    }

    fn resolve(&mut self, name: &str, place: Place<'_>) -> Result<DataType> {
        Ok(match name {
            "boolean" => DataType::Boolean,
            "int" => DataType::Int,
            "long" => DataType::BigInt,
            "float" => DataType::Float,
            "double" => DataType::Double,
            "bytes" => DataType::Binary,
            "string" => DataType::String,
            "null" => return Err(unsupported("\"null\" alone is no column type; use a union")),
            _ => return self.expand(name, place),
        })
    }

    fn expand(&mut self, name: &str, place: Place<'_>) -> Result<DataType> {
        match self.named.get(&full_name(name, place.namespace)).or(self.named.get(name)) {
            Some(Named::Defined { data_type, size }) => {
                // Each name may add its own depth to the last one's, so this cannot wait.
                crate::schema::check_type(data_type, place.depth)?;
                let (data_type, size) = (data_type.clone(), *size);
                self.count(size)?;
                Ok(data_type)
            }
            Some(Named::Open) => Err(unsupported(format!(
                "the type {name} holds itself, which no Delta type can; write the schema as DDL \
                 and use VARIANT"
            ))),
            None => Err(unsupported(format!(
                "{name:?} is not an Avro type, nor a name defined earlier in the schema"
            ))),
        }
    }

    fn count(&mut self, types: usize) -> Result<()> {
        self.expanded += types;
        if self.expanded > MAX_EXPANDED_TYPES {
            let message = format!("the schema expands to more than {MAX_EXPANDED_TYPES} types");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }
}

/// Avro tells readers to use the underlying type where they do not know the logical one.
fn with_logical_type(underlying: DataType, of: &Definition<'_>) -> Result<DataType> {
    Ok(match (&underlying, of.logical_type.as_deref().unwrap_or_default()) {
        (DataType::Binary, "decimal") => DataType::Decimal {
            precision: required(of.precision, "a decimal", "precision")?,
            scale: of.scale.unwrap_or(0),
        },
        (DataType::Int, "date") => DataType::Date,
        (DataType::BigInt, "timestamp-millis" | "timestamp-micros" | "timestamp-nanos") => {
            DataType::Timestamp
        }
        (
            DataType::BigInt,
            "local-timestamp-millis" | "local-timestamp-micros" | "local-timestamp-nanos",
        ) => DataType::TimestampNtz,
        _ => underlying,
    })
}

fn is_null(member: &RawValue) -> bool {
    #[derive(Deserialize)]
    struct Kind {
        r#type: String,
    }
    member.get() == "\"null\"" || parse(member.get()).is_ok_and(|kind: Kind| kind.r#type == "null")
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|source| Error::json("Avro schema", source))
}

fn required<T>(value: Option<T>, owner: &str, key: &str) -> Result<T> {
    value.ok_or_else(|| syntax(format!("in Avro, {owner} needs \"{key}\"")))
}

fn syntax(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Syntax, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::UnsupportedType, message)
}
