//! Casts by Spark's ANSI rules, in the time zone UTC.

use std::sync::LazyLock;

use arrow::array::timezone::Tz;
use chrono::{NaiveDate, NaiveDateTime, TimeZone};
use regex::Regex;

use super::text::{self, Leaves, MICROS_PER_DAY};
use super::{Column, Field, Type, Value, position_of, variant};
use crate::failure::{Failure, Result, fail, failure};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cast {
    Explicit,
    /// Like `Explicit`, with NULL for a value that does not convert.
    Try,
    /// Into a table's column, with struct fields taken in order.
    StoreByPosition,
    /// Into a table's column, with struct fields matched by name.
    StoreByName,
    /// Like `StoreByName`, with NULL for the struct fields that the source lacks.
    StoreFilling,
}

impl Cast {
    pub(crate) fn column(self, column: &Column, target: &Type) -> Result<Column> {
        let source = &column.data_type;
        if column.array.data_type() == &target.arrow() {
            return Ok(Column { data_type: target.clone(), array: column.array.clone() });
        }
        self.check(source, target)?;
        let values = column.values().map(|value| match self.value(value, source, target) {
            Err(_) if self == Self::Try => Ok(Value::Null),
            other => other,
        });
        Column::from_values(values.collect::<Result<_>>()?, target)
    }

    /// Refuses the pairs of types that Spark refuses before it looks at any value.
    pub(crate) fn check(self, source: &Type, target: &Type) -> Result<()> {
        let explicit = !self.stores();
        let number_like = |t: &Type| t.is_numeric() || *t == Type::Boolean;
        let allowed = match (source, target) {
            (Type::Void, _) => true,
            (Type::Array(source), Type::Array(target)) => return self.check(source, target),
            (Type::Map(key, value), Type::Map(to_key, to_value)) => {
                return self.check(key, to_key).and(self.check(value, to_value));
            }
            (Type::Struct(from), Type::Struct(to))
                if from.len() == to.len() || self == Self::StoreFilling =>
            {
                return to.iter().enumerate().try_for_each(|(index, field)| {
                    let source = self.source_of(from, index, field)?;
                    source.map_or(Ok(()), |at| self.check(&from[at].data_type, &field.data_type))
                });
            }
            _ if source == target => true,
            (Type::Variant, other) | (other, Type::Variant) => explicit && !other.is_nested(),
            _ if target.is_text() => explicit || !source.is_nested(),
            _ if source.is_text() => !target.is_nested(),
            (Type::Timestamp, number) | (number, Type::Timestamp) if number.is_numeric() => {
                explicit
            }
            _ if source.is_numeric() && target.is_numeric() => true,
            _ if number_like(source) && number_like(target) => explicit,
            _ => source.is_time() && target.is_time(),
        };
        if !allowed {
            fail!("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "Cannot cast {source} to {target}.");
        }
        Ok(())
    }

    /// Converts a value between types that [`Cast::check`] allows.
    pub(crate) fn value(self, value: Value, source: &Type, target: &Type) -> Result<Value> {
        Ok(match (value, source, target) {
            (Value::Null, ..) => Value::Null,
            (value, ..) if source == target => value,
            (Value::List(items), Type::Array(source), Type::Array(target)) => {
                let items = items.into_iter().map(|item| self.value(item, source, target));
                Value::List(items.collect::<Result<_>>()?)
            }
            (Value::Map(entries), Type::Map(keys, values), Type::Map(to_keys, to_values)) => {
                let entries = entries.into_iter().map(|(key, value)| {
                    Ok((self.value(key, keys, to_keys)?, self.value(value, values, to_values)?))
                });
                Value::Map(entries.collect::<Result<_>>()?)
            }
            (Value::List(items), Type::Struct(from), Type::Struct(to)) => {
                let items = to.iter().enumerate().map(|(index, field)| {
                    let Some(index) = self.source_of(from, index, field)? else {
                        return Ok(Value::Null);
                    };
                    self.value(items[index].clone(), &from[index].data_type, &field.data_type)
                });
                Value::List(items.collect::<Result<_>>()?)
            }
            (value, Type::Variant, _) => match variant::to_json(&value)? {
                json if json == "null" => Value::Null,
                json => {
                    let text = serde_json::from_str(&json).unwrap_or(json);
                    self.value(Value::Text(text), &Type::String, target)?
                }
            },
            (value, _, Type::Variant) => {
                variant::parse(&text::json(&value, source, Leaves::Numbers)?)?
            }
            (value, ..) if target.is_text() => Value::Text(text::display(&value, source)?),
            (Value::Text(text), ..) => parse(&text, target).ok_or_else(|| {
                failure!(
                    "CAST_INVALID_INPUT",
                    "The value '{text}' of the type string cannot be cast to {target}."
                )
            })?,
            (Value::Integer(time), ..) if source.is_time() && target.is_time() => {
                Value::Integer(match (source, target) {
                    (Type::Date, _) => time.saturating_mul(MICROS_PER_DAY),
                    (_, Type::Date) => time.div_euclid(MICROS_PER_DAY),
                    _ => time,
                })
            }
            (Value::Integer(micros), Type::Timestamp, _) => {
                self.value(Value::Decimal(micros.into()), &Type::Decimal(19, 6), target)?
            }
            (Value::Boolean(truth), ..) => {
                self.value(Value::Integer(truth.into()), &Type::Int, target)?
            }
            (number, ..) => convert_number(&number, source, target)
                .ok_or_else(|| self.overflow(&number, source, target))?,
        })
    }

    fn stores(self) -> bool {
        !matches!(self, Self::Explicit | Self::Try)
    }

    fn source_of(self, from: &[Field], index: usize, field: &Field) -> Result<Option<usize>> {
        match (self, position_of(from, &field.name)) {
            (Self::StoreByName, None) => {
                fail!(
                    "DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION",
                    "No value for field {}.",
                    field.name
                )
            }
            (Self::StoreByName | Self::StoreFilling, place) => Ok(place),
            _ => Ok(Some(index)),
        }
    }

    fn overflow(self, number: &Value, source: &Type, target: &Type) -> Failure {
        let class = match target {
            _ if self.stores() => "DELTA_CAST_OVERFLOW_IN_TABLE_WRITE",
            Type::Decimal(..) => "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
            _ => "CAST_OVERFLOW",
        };
        let number = text::display(number, source).unwrap_or_default();
        failure!(class, "The value {number} of the type {source} does not fit the type {target}.")
    }
}

fn convert_number(number: &Value, source: &Type, target: &Type) -> Option<Value> {
    let digits = text::display(number, source).ok()?;
    let double = match number {
        Value::Float(number) => f64::from(*number),
        _ => digits.parse().ok()?,
    };
    Some(match target {
        Type::Boolean => Value::Boolean(double != 0.0),
        Type::Double => Value::Double(double),
        Type::Float => Value::Float(double as f32),
        Type::Decimal(precision, scale) => {
            Value::Decimal(parse_decimal(&digits, *precision, *scale)?)
        }
        Type::Timestamp => Value::Integer(parse_decimal(&digits, 19, 6)?.try_into().ok()?),
        _ => {
            let whole = match (number, source) {
                (Value::Integer(whole), _) => i128::from(*whole),
                (Value::Decimal(digits), Type::Decimal(_, scale)) => {
                    digits / 10_i128.pow((*scale).into())
                }
                _ => double.is_finite().then_some(double as i128)?,
            };
            Value::Integer(target.integer_range()?.contains(&whole).then_some(whole as i64)?)
        }
    })
}

/// What `try_cast` makes of text.
pub(crate) fn parse(text: &str, target: &Type) -> Option<Value> {
    let trimmed = text.trim_matches(|c: char| c <= ' ');
    let floating = || match trimmed.strip_suffix(['d', 'D', 'f', 'F']) {
        Some(digits) if digits.ends_with(|c: char| c.is_ascii_digit()) => digits,
        _ => trimmed,
    };
    Some(match target {
        Type::Binary => Value::Bytes(text.into()),
        Type::Boolean => Value::Boolean(match trimmed.to_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "1" => true,
            "f" | "false" | "n" | "no" | "0" => false,
            _ => return None,
        }),
        Type::Float => Value::Float(floating().parse().ok()?),
        Type::Double => Value::Double(floating().parse().ok()?),
        Type::Decimal(precision, scale) => {
            Value::Decimal(parse_decimal(trimmed, *precision, *scale)?)
        }
        Type::Date => {
            let (date, _) = split_date(trimmed)?;
            Value::Integer(NaiveDateTime::from(date).and_utc().timestamp() / 86_400)
        }
        Type::Timestamp | Type::TimestampNtz => {
            Value::Integer(parse_timestamp(trimmed, *target == Type::Timestamp)?)
        }
        _ => {
            let whole: i64 = trimmed.parse().ok()?;
            Value::Integer(target.integer_range()?.contains(&whole.into()).then_some(whole)?)
        }
    })
}

/// The digits of `text` at `scale`, rounded half up.
fn parse_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = format!("{whole}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale);
    let digit = |index: i64| {
        let byte = usize::try_from(index).ok().and_then(|index| digits.as_bytes().get(index));
        byte.map_or(0, |byte| i128::from(byte - b'0'))
    };
    let size = (0..kept).try_fold(0_i128, |sum, at| sum.checked_mul(10)?.checked_add(digit(at)))?;
    let size = size.checked_add((digit(kept) >= 5).into())?;
    let signed = if mantissa.starts_with('-') { -size } else { size };
    (size < 10_i128.pow(precision.into())).then_some(signed)
}

/// A date, and what follows the space or `T` after it.
fn split_date(text: &str) -> Option<(NaiveDate, &str)> {
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let mut parts = date.strip_prefix('+').unwrap_or(date).split('-');
    let year = parts.next().filter(|year| (4..=7).contains(&year.len()))?.parse().ok()?;
    let mut next = || parts.next().map_or(Some(1), |part| part.parse().ok());
    let date = NaiveDate::from_ymd_opt(year, next()?, next()?)?;
    parts.next().is_none().then_some((date, rest))
}

fn parse_timestamp(text: &str, apply_zone: bool) -> Option<i64> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:([0-9]{1,2})(?::([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]*))? *(.+)?)?)?)?$")
            .expect("the pattern is valid")
    });
    let (date, rest) = split_date(text)?;
    let parts = TIME.captures(rest)?;
    let part = |index| parts.get(index).map_or("0", |part| part.as_str());
    let number = |index| part(index).parse().ok();
    let micros = format!("{:0<6.6}", part(4)).parse().ok()?;
    let local = date.and_hms_micro_opt(number(1)?, number(2)?, number(3)?, micros)?;
    match parts.get(5).map(|zone| zone.as_str()) {
        Some(zone) if zone != "Z" => {
            let zoned = zone.parse::<Tz>().ok()?.from_local_datetime(&local).earliest()?;
            Some(if apply_zone { zoned.naive_utc() } else { local }.and_utc().timestamp_micros())
        }
        _ => Some(local.and_utc().timestamp_micros()),
    }
}
