//! Values as text: for casts, for result cells and for JSON.

use std::fmt::LowerExp;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::DateTime;

use super::{Type, Value, variant};
use crate::failure::{Result, failure};

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;

/// How numbers and booleans inside JSON are written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leaves {
    /// As JSON numbers, except for decimals, which many readers would round.
    Exact,
    /// As JSON numbers, like `to_json`.
    Numbers,
    /// As strings, like the cells of the Statement Execution API.
    Strings,
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Java's `toString`, which Spark uses.
pub(crate) fn floating<F: LowerExp + std::fmt::Debug + Into<f64> + Copy>(number: F) -> String {
    let wide: f64 = number.into();
    if !wide.is_finite() {
        return wide.to_string().replace("inf", "Infinity");
    }
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return format!("{number:?}");
    }
    let scientific = format!("{number:e}");
    scientific.replace('e', if scientific.contains('.') { "E" } else { ".0E" })
}

pub(crate) fn decimal(digits: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let mut text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if digits < 0 { format!("-{text}") } else { text }
}

fn time(micros: i64, format: &str) -> Result<String> {
    let time = DateTime::from_timestamp_micros(micros)
        .ok_or_else(|| failure!("DATETIME_OVERFLOW", "The date or time is out of range."))?;
    Ok(time.format(format).to_string())
}

/// What `CAST(value AS STRING)` gives.
pub(crate) fn display(value: &Value, data_type: &Type) -> Result<String> {
    let join = |parts: Result<Vec<String>>| parts.map(|parts| parts.join(", "));
    Ok(match (value, data_type) {
        (Value::Null, _) => "null".to_owned(),
        (Value::Boolean(truth), _) => truth.to_string(),
        (Value::Integer(days), Type::Date) => {
            time(days.saturating_mul(MICROS_PER_DAY), "%Y-%m-%d")?
        }
        (Value::Integer(micros), Type::Timestamp | Type::TimestampNtz) => {
            let text = time(*micros, "%Y-%m-%d %H:%M:%S%.6f")?;
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        (Value::Integer(number), _) => number.to_string(),
        (Value::Float(number), _) => floating(*number),
        (Value::Double(number), _) => floating(*number),
        (Value::Decimal(digits), Type::Decimal(_, scale)) => decimal(*digits, *scale),
        (Value::Text(text), _) => text.clone(),
        (Value::Bytes(bytes), _) => String::from_utf8_lossy(bytes).into_owned(),
        (Value::List(items), Type::Array(element)) => {
            format!("[{}]", join(items.iter().map(|item| display(item, element)).collect())?)
        }
        (Value::List(items), Type::Struct(fields)) => {
            let items =
                items.iter().zip(fields).map(|(item, field)| display(item, &field.data_type));
            format!("{{{}}}", join(items.collect())?)
        }
        (Value::Map(entries), Type::Map(keys, values)) => {
            let entry = |(key, value): &(Value, Value)| {
                Ok(format!("{} -> {}", display(key, keys)?, display(value, values)?))
            };
            format!("{{{}}}", join(entries.iter().map(entry).collect())?)
        }
        _ => variant::to_json(value)?,
    })
}

/// A cell of a `JSON_ARRAY` result; `None` for NULL.
pub(crate) fn cell(value: &Value, data_type: &Type) -> Result<Option<String>> {
    Ok(Some(match (value, data_type) {
        (Value::Null, _) => return Ok(None),
        (Value::Integer(micros), Type::Timestamp | Type::TimestampNtz) => {
            let digits = if micros % 1000 == 0 { 3 } else { 6 };
            let zone = if *data_type == Type::Timestamp { "Z" } else { "" };
            time(*micros, &format!("%Y-%m-%dT%H:%M:%S%.{digits}f{zone}"))?
        }
        (Value::Bytes(bytes), _) => BASE64_STANDARD.encode(bytes),
        _ if data_type.is_nested() => json(value, data_type, Leaves::Strings)?,
        _ => display(value, data_type)?,
    }))
}

pub(crate) fn json(value: &Value, data_type: &Type, leaves: Leaves) -> Result<String> {
    let member = |key: &str, value: &Value, data_type: &Type| {
        Ok(format!("{}:{}", quote(key), json(value, data_type, leaves)?))
    };
    let object = |members: Result<Vec<String>>| Ok(format!("{{{}}}", members?.join(",")));
    match (value, data_type) {
        (Value::Null, _) => Ok("null".to_owned()),
        (_, Type::Variant) => variant::to_json(value),
        (Value::List(items), Type::Array(element)) => {
            let items = items.iter().map(|item| json(item, element, leaves));
            Ok(format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(",")))
        }
        (Value::List(items), Type::Struct(fields)) => {
            let members = items.iter().zip(fields);
            // `to_json` leaves out the fields that are NULL.
            let members = members.filter(|(item, _)| leaves != Leaves::Numbers || !item.is_null());
            object(
                members.map(|(item, field)| member(&field.name, item, &field.data_type)).collect(),
            )
        }
        (Value::Map(entries), Type::Map(keys, values)) => {
            let entry = |(key, value): &(Value, Value)| {
                member(&cell(key, keys)?.unwrap_or_default(), value, values)
            };
            object(entries.iter().map(entry).collect())
        }
        _ => {
            let bare = match value {
                Value::Boolean(_) => true,
                Value::Integer(_) => !data_type.is_time(),
                Value::Float(number) => number.is_finite(),
                Value::Double(number) => number.is_finite(),
                Value::Decimal(_) => leaves == Leaves::Numbers,
                _ => false,
            };
            let text = cell(value, data_type)?.unwrap_or_default();
            Ok(if bare && leaves != Leaves::Strings { text } else { quote(&text) })
        }
    }
}
