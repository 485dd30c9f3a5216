//! Spark's functions, where DataFusion lacks them or gives them another meaning.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray};
use arrow::compute::{is_null, nullif};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::routine::{Routine, mismatch};
use crate::data::cast::Cast;
use crate::data::text::{self, Leaves};
use crate::data::{Column, Field, Type, Value, position_of, variant};
use crate::failure::{Result, fail, failure};

/// Looks a function up by its Spark name.
pub(super) fn named(name: &str) -> Option<Routine> {
    use Type::{Array, Binary, Boolean, Date, Int, Long, Map, Timestamp, Variant};
    let from = |accepted: Type, result: Type| {
        move |given: &Type| (*given == accepted || *given == Type::Void).then(|| result.clone())
    };
    let keep = |value, _: &Type| Ok(value);
    Some(match name {
        "parse_json" => {
            unary(name, from(Type::String, Variant), |json, _| variant::parse(as_text(&json)))
        }
        "try_parse_json" => unary(name, from(Type::String, Variant), |json, _| {
            Ok(variant::parse(as_text(&json)).unwrap_or(Value::Null))
        }),
        "is_variant_null" => unary(name, from(Variant, Boolean), |value, _| {
            Ok(Value::Boolean(variant::to_json(&value)? == "null"))
        }),
        "to_json" => unary(
            name,
            |given| (given.is_nested() || *given == Variant).then_some(Type::String),
            |value, given| text::json(&value, given, Leaves::Numbers).map(Value::Text),
        ),
        "unix_micros" => unary(name, from(Timestamp, Long), keep),
        "unix_date" => unary(name, from(Date, Int), keep),
        "timestamp_micros" => unary(name, |given| given.integer_range().map(|_| Timestamp), keep),
        "date_from_unix_date" => unary(name, from(Int, Date), keep),
        "base64" => unary(name, bytes_to(Type::String), |value, _| {
            Ok(Value::Text(BASE64_STANDARD.encode(as_bytes(&value))))
        }),
        "unbase64" => unary(name, bytes_to(Binary), |value, _| {
            let bytes = BASE64_STANDARD.decode(as_bytes(&value));
            bytes.map(Value::Bytes).map_err(|error| failure!("CONVERSION_INVALID_INPUT", "{error}"))
        }),
        "hex" => unary(name, bytes_to(Type::String), |value, _| {
            Ok(Value::Text(hex::encode_upper(as_bytes(&value))))
        }),
        "unhex" => unary(name, bytes_to(Binary), |value, _| {
            Ok(hex::decode(as_bytes(&value)).map_or(Value::Null, Value::Bytes))
        }),
        "length" | "len" | "char_length" | "character_length" => {
            unary(name, bytes_to(Int), |value, _| {
                Ok(match value {
                    Value::Text(text) => count(text.chars().count()),
                    other => count(as_bytes(&other).len()),
                })
            })
        }
        "size" | "cardinality" | "array_size" => unary(
            name,
            |given| matches!(given, Array(_) | Map(..)).then_some(Int),
            |value, _| {
                Ok(match value {
                    Value::Map(entries) => count(entries.len()),
                    other => count(other.into_list().len()),
                })
            },
        ),
        "map_keys" | "map_values" => {
            let keys = name == "map_keys";
            let returns = move |given: &Type| match given {
                Map(key, value) => Some(Array(if keys { key } else { value }.clone())),
                _ => None,
            };
            unary(name, returns, move |map, _| {
                let entries = map.into_entries().into_iter();
                Ok(Value::List(
                    entries.map(|(key, value)| if keys { key } else { value }).collect(),
                ))
            })
        }
        "concat" => Routine::by_row(
            name,
            |given| given.iter().all(|part| !part.is_nested()).then_some(Type::String),
            |parts, types| {
                let parts = parts.iter().zip(types).map(|(part, of)| text::display(part, of));
                parts.collect::<Result<_>>().map(Value::Text)
            },
        ),
        "typeof" => Routine::new(name, |arguments, rows| {
            let [only] = arguments else { return Err(mismatch("typeof", arguments)) };
            Column::from_values(vec![Value::Text(only.data_type.to_string()); rows], &Type::String)
        }),
        "array" => Routine::new(name, |arguments, rows| {
            let (element, rows) = gather(arguments.iter(), rows)?;
            Column::from_values(rows.into_iter().map(Value::List).collect(), &Array(element.into()))
        }),
        "map" => Routine::new(name, make_map),
        "element_at" => element(1),
        _ => return None,
    })
}

pub(super) fn cast(mode: Cast, target: Type) -> Routine {
    Routine::new(format!("{mode:?} cast to {target}"), move |arguments, _| match arguments {
        [only] => mode.column(only, &target),
        _ => Err(mismatch("cast", arguments)),
    })
}

pub(super) fn make_struct(names: Vec<String>) -> Routine {
    Routine::new(format!("struct of {names:?}"), move |arguments, count| {
        let fields = names.iter().zip(arguments);
        let fields: Vec<_> =
            fields.map(|(name, it)| Field::new(name, it.data_type.clone())).collect();
        let arrow_fields = fields.iter().map(Field::arrow).collect();
        let arrays = arguments.iter().map(|column| column.array.clone()).collect();
        let array = StructArray::try_new_with_length(arrow_fields, arrays, None, count)?;
        Ok(Column { data_type: Type::Struct(fields), array: Arc::new(array) })
    })
}

/// `value.name`: a struct's field, whatever its letter case.
pub(super) fn field(name: String) -> Routine {
    Routine::new(format!("field {name}"), move |arguments, _| {
        let [Column { data_type: Type::Struct(fields), array }] = arguments else {
            return Err(mismatch(&format!("The field access .{name}"), arguments));
        };
        let Some(index) = position_of(fields, &name) else {
            fail!("FIELD_NOT_FOUND", "No such struct field `{name}`.");
        };
        let child = array.as_struct().column(index);
        let untyped = child.data_type().is_null();
        Column::from_arrow(&if untyped { child.clone() } else { nullif(child, &is_null(array)?)? })
    })
}

/// `value['name']`: a struct's field, or a map's value. The name is also its second argument.
pub(super) fn member(name: &str) -> Routine {
    let (of_struct, of_map) = (field(name.to_owned()), element(0));
    Routine::new(format!("member {name}"), move |arguments, rows| match arguments {
        [Column { data_type: Type::Struct(_), .. }, _] => of_struct.compute(&arguments[..1], rows),
        _ => of_map.compute(arguments, rows),
    })
}

/// A map's value for a key, or an array's element, counting from `first`.
pub(super) fn element(first: i64) -> Routine {
    let returns = |given: &[Type]| match given {
        [Type::Array(element), index] if index.integer_range().is_some() => {
            Some((**element).clone())
        }
        [Type::Map(_, value), _] => Some((**value).clone()),
        _ => None,
    };
    Routine::by_row(format!("element from {first}"), returns, move |row, _| match &row[..] {
        [Value::List(items), Value::Integer(index)] => {
            let from_end = first == 1 && *index < 0;
            let place =
                if from_end { items.len() as i64 + index } else { index.saturating_sub(first) };
            let item = usize::try_from(place).ok().and_then(|place| items.get(place));
            item.cloned()
                .ok_or_else(|| failure!("INVALID_ARRAY_INDEX", "No element has index {index}."))
        }
        [Value::Map(entries), wanted] => {
            Ok(entries.iter().find(|(key, _)| key == wanted).map_or(Value::Null, |it| it.1.clone()))
        }
        _ => Ok(Value::Null),
    })
}

/// One step of `variant:path`, by a member's name or an element's index.
pub(super) fn variant_step() -> Routine {
    let returns = |given: &[Type]| (given.first() == Some(&Type::Variant)).then_some(Type::Variant);
    Routine::by_row("variant path", returns, |row, _| {
        let json = variant::to_json(&row[0])?;
        let found = match &row[1] {
            Value::Integer(index) => {
                serde_json::from_str::<Vec<&serde_json::value::RawValue>>(&json)
                    .ok()
                    .and_then(|items| items.get(usize::try_from(*index).ok()?).copied())
            }
            name => serde_json::from_str::<variant::Members>(&json).ok().and_then(|members| {
                members.0.into_iter().find(|(key, _)| key == as_text(name)).map(|found| found.1)
            }),
        };
        found.map_or(Ok(Value::Null), |part| variant::parse(part.get()))
    })
}

fn unary(
    name: &str,
    returns: impl Fn(&Type) -> Option<Type> + Send + Sync + 'static,
    compute: impl Fn(Value, &Type) -> Result<Value> + Send + Sync + 'static,
) -> Routine {
    Routine::by_row(
        name,
        move |given| if let [only] = given { returns(only) } else { None },
        move |mut row, types| compute(row.swap_remove(0), &types[0]),
    )
}

fn bytes_to(result: Type) -> impl Fn(&Type) -> Option<Type> {
    move |given| matches!(given, Type::String | Type::Binary | Type::Void).then(|| result.clone())
}

fn as_text(value: &Value) -> &str {
    if let Value::Text(text) = value { text } else { "" }
}

fn as_bytes(value: &Value) -> &[u8] {
    if let Value::Bytes(bytes) = value { bytes } else { as_text(value).as_bytes() }
}

fn count(count: usize) -> Value {
    Value::Integer(count as i64)
}

fn make_map(arguments: &[Column], count: usize) -> Result<Column> {
    if !arguments.len().is_multiple_of(2) {
        return Err(mismatch("map", arguments));
    }
    let (key, keys) = gather(arguments.iter().step_by(2), count)?;
    let (value, values) = gather(arguments.iter().skip(1).step_by(2), count)?;
    let key = if key == Type::Void { Type::String } else { key };
    let maps = keys.into_iter().zip(values);
    let maps = maps.map(|(keys, values)| Value::Map(keys.into_iter().zip(values).collect()));
    Column::from_values(maps.collect(), &Type::Map(key.into(), value.into()))
}

/// The columns' common type, and each row's values in it.
fn gather<'a>(
    columns: impl Iterator<Item = &'a Column> + Clone,
    count: usize,
) -> Result<(Type, Vec<Vec<Value>>)> {
    let common =
        columns.clone().fold(Type::Void, |common, column| wider(&common, &column.data_type));
    let mut rows = vec![Vec::new(); count];
    for column in columns {
        let column = Cast::Explicit.column(column, &common)?;
        rows.iter_mut().zip(column.values()).for_each(|(row, value)| row.push(value));
    }
    Ok((common, rows))
}

/// The type that holds the values of both. Where there is none, the cast to the result fails.
pub(super) fn wider(left: &Type, right: &Type) -> Type {
    let digits = |number: &Type| match number {
        Type::Decimal(precision, scale) => Some((precision - scale, *scale)),
        _ => number.integer_range().map(|range| (range.end().ilog10() as u8 + 1, 0)),
    };
    let is_decimal = |number: &Type| matches!(number, Type::Decimal(..));
    match (left, right, digits(left).zip(digits(right))) {
        _ if left == right => left.clone(),
        (Type::Void, other, _) | (other, Type::Void, _) => other.clone(),
        (Type::Array(left), Type::Array(right), _) => Type::Array(wider(left, right).into()),
        (Type::Map(key, value), Type::Map(other_key, other_value), _) => {
            Type::Map(wider(key, other_key).into(), wider(value, other_value).into())
        }
        (Type::Struct(left), Type::Struct(right), _) => {
            let widen = |(left, right): (&Field, &Field)| {
                Field::new(&left.name, wider(&left.data_type, &right.data_type))
            };
            Type::Struct(left.iter().zip(right).map(widen).collect())
        }
        (.., Some((first, second))) if is_decimal(left) || is_decimal(right) => {
            let scale = first.1.max(second.1);
            Type::Decimal((first.0.max(second.0) + scale).min(38), scale)
        }
        (.., Some((first, second))) => if first > second { left } else { right }.clone(),
        (Type::String, other, _) | (other, Type::String, _) => match other {
            _ if other.integer_range().is_some() => Type::Long,
            _ if other.is_numeric() => Type::Double,
            _ => other.clone(),
        },
        _ if left.is_numeric() && right.is_numeric() => Type::Double,
        (Type::Date, other, _) | (other, Type::Date, _) if other.is_time() => other.clone(),
        _ if left.is_time() && right.is_time() => Type::Timestamp,
        _ => left.clone(),
    }
}
