//! JSON records. Each type has one spelling, and nothing is coerced.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::value::RawValue;

use super::{Read, integer, place_of, textual};
use crate::data::variant::Members;
use crate::data::{Field, Type, Value};

/// What is wrong, and the part of the record's text where it is.
type Found<'a, T> = Result<T, (String, &'a str)>;

pub(super) fn read(record: &str, columns: &[Field]) -> Read<Vec<Value>> {
    let members: Members = serde_json::from_str(record).map_err(|error| {
        format!("not a JSON object at line {} column {}", error.line(), error.column())
    })?;
    fields(members, columns, record).map_err(|(problem, part)| {
        let before = &record[..part.as_ptr().addr() - record.as_ptr().addr()];
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().unwrap_or_default().len() + 1;
        format!("{problem} at line {line} column {column}")
    })
}

fn fields<'a>(members: Members<'a>, fields: &[Field], object: &'a str) -> Found<'a, Vec<Value>> {
    let mut values = vec![None; fields.len()];
    for (name, json) in members.0 {
        let Some(place) = place_of(fields, &name) else {
            return Err((format!("unrecognized field name '{name}'"), json.get()));
        };
        if values[place].replace(value(json, &fields[place].data_type)?).is_some() {
            return Err((format!("duplicate field '{name}'"), json.get()));
        }
    }
    let settle = |(value, field): (Option<Value>, &Field)| match value.unwrap_or(Value::Null) {
        Value::Null if !field.nullable => {
            Err((format!("no value for the required field '{}'", field.name), object))
        }
        value => Ok(value),
    };
    values.into_iter().zip(fields).map(settle).collect()
}

fn value<'a>(json: &'a RawValue, data_type: &Type) -> Found<'a, Value> {
    let text = json.get();
    let unfit = || (format!("expected a value of type {data_type}"), text);
    let members = || serde_json::from_str::<Members>(text).map_err(|_| unfit());
    Ok(match data_type {
        _ if text == "null" => Value::Null,
        Type::Struct(inner) => Value::List(fields(members()?, inner, text)?),
        Type::Array(element) => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|_| unfit())?;
            Value::List(items.into_iter().map(|it| value(it, element)).collect::<Found<_>>()?)
        }
        Type::Map(keys, values) => {
            let mut seen = HashSet::new();
            let entries = members()?.0.into_iter().map(|(name, json)| {
                let key = seen.insert(name.clone()).then(|| key(name, keys)).flatten();
                Ok((key.ok_or_else(unfit)?, value(json, values)?))
            });
            Value::Map(entries.collect::<Found<_>>()?)
        }
        _ if text.starts_with('"') => {
            let text = serde_json::from_str(text).ok();
            text.and_then(|text| quoted(text, data_type)).ok_or_else(unfit)?
        }
        _ => bare(text, data_type).ok_or_else(unfit)?,
    })
}

/// Every key is a string in JSON, also those of a type that is otherwise bare.
fn key(name: String, data_type: &Type) -> Option<Value> {
    bare(&name, data_type).or_else(|| quoted(name, data_type))
}

fn quoted(text: String, data_type: &Type) -> Option<Value> {
    match data_type {
        Type::Binary => BASE64_STANDARD.decode(text).ok().map(Value::Bytes),
        _ => textual(text, data_type),
    }
}

fn bare(text: &str, data_type: &Type) -> Option<Value> {
    match data_type {
        Type::Boolean => text.parse().ok().map(Value::Boolean),
        Type::Float => text.parse().ok().filter(|it: &f32| it.is_finite()).map(Value::Float),
        Type::Double => text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Double),
        _ => integer(text.parse().ok()?, data_type),
    }
}
