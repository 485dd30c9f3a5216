//! VARIANT values to and from JSON text.

use std::collections::HashSet;
use std::fmt;

use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal16,
};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Value, text};
use crate::failure::{Failure, INTERNAL, Result, fail, failure};

/// Spark's JSON parser stops at the same depth.
const MAX_DEPTH: usize = 1000;

/// The members of a JSON object in order, repeats included, with their text untouched.
pub(crate) struct Members<'a>(pub(crate) Vec<(String, &'a RawValue)>);

/// What `parse_json` does.
pub(crate) fn parse(json: &str) -> Result<Value> {
    let mut builder = VariantBuilder::new();
    let built = serde_json::from_str(json).map_err(Into::into).and_then(|json| {
        append(json, &mut builder, 0)?;
        Ok(builder.try_finish()?)
    });
    let (metadata, value) = built.map_err(|error: Failure| {
        let class = "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION";
        failure!(class, "Malformed records are detected in record parsing: {}.", error.message)
    })?;
    Ok(Value::List(vec![Value::Bytes(metadata), Value::Bytes(value)]))
}

pub(crate) fn to_json(variant: &Value) -> Result<String> {
    let Value::List(parts) = variant else { return Ok("null".to_owned()) };
    let [Value::Bytes(metadata), Value::Bytes(value)] = &parts[..] else {
        fail!("MALFORMED_VARIANT", "A variant lacks its metadata or its value.");
    };
    let variant = Variant::try_new(metadata, value);
    write(&variant.map_err(|error| failure!("MALFORMED_VARIANT", "{error}."))?)
}

fn append(json: &RawValue, builder: &mut impl VariantBuilderExt, depth: usize) -> Result<()> {
    let json = json.get();
    if depth > MAX_DEPTH {
        fail!(INTERNAL, "nesting is deeper than {MAX_DEPTH}");
    }
    match json.as_bytes().first() {
        Some(b'{') => {
            let mut object = builder.try_new_object()?;
            let mut seen = HashSet::new();
            for (key, member) in serde_json::from_str::<Members>(json)?.0 {
                if !seen.insert(key.clone()) {
                    fail!("VARIANT_DUPLICATE_KEY", "the key '{key}' is repeated");
                }
                append(member, &mut ObjectFieldBuilder::new(&key, &mut object), depth + 1)?;
            }
            object.finish();
        }
        Some(b'[') => {
            let mut list = builder.try_new_list()?;
            for item in serde_json::from_str::<Vec<&RawValue>>(json)? {
                append(item, &mut list, depth + 1)?;
            }
            list.finish();
        }
        Some(b'"') => builder.append_value(serde_json::from_str::<String>(json)?.as_str()),
        Some(b'n') => builder.append_value(Variant::Null),
        Some(b't' | b'f') => builder.append_value(json == "true"),
        _ => builder.append_value(number(json)),
    }
    Ok(())
}

/// Like Spark: an integer if it fits, else a decimal if written as one, else a double.
fn number(json: &str) -> Variant<'static, 'static> {
    let decimal = || {
        let scale = json.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        VariantDecimal16::try_new(json.replace('.', "").parse().ok()?, scale.try_into().ok()?).ok()
    };
    let integer = json.parse::<i64>().ok().map(Variant::from);
    let exact = integer.or_else(|| decimal().map(Variant::from));
    exact.unwrap_or_else(|| json.parse().unwrap_or(f64::NAN).into())
}

fn write(variant: &Variant) -> Result<String> {
    Ok(match variant {
        Variant::Object(object) => {
            let member = |(key, value)| Ok(format!("{}:{}", text::quote(key), write(&value)?));
            format!("{{{}}}", object.iter().map(member).collect::<Result<Vec<_>>>()?.join(","))
        }
        Variant::List(list) => {
            let items = list.iter().map(|item| write(&item));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(","))
        }
        Variant::Double(number) if number.is_finite() => text::floating(*number),
        Variant::Double(number) => text::quote(&text::floating(*number)),
        scalar => parquet_variant_json::VariantToJson::to_json_string(scalar)?,
    })
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
