//! JSON text in the binary Variant encoding, with the numbers that Spark's `parse_json` would give.
//!
//! The `parquet-variant-json` crate reads every fraction as a double, which would change `1.10` and
//! lose the digits of long numbers.

use std::collections::BTreeMap;

use arrow_schema::ArrowError;
use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal4,
    VariantDecimal8, VariantDecimal16,
};
use serde_json::value::RawValue;

/// The metadata and the value.
pub(super) fn from_json(json: &str) -> Result<(Vec<u8>, Vec<u8>), ArrowError> {
    let mut builder = VariantBuilder::new();
    append(json.trim(), &mut builder)?;
    builder.try_finish()
}

fn append(json: &str, builder: &mut impl VariantBuilderExt) -> Result<(), ArrowError> {
    match json.bytes().next() {
        Some(b'{') => {
            let mut object = builder.try_new_object()?;
            for (key, value) in parse::<BTreeMap<String, &RawValue>>(json)? {
                append(value.get(), &mut ObjectFieldBuilder::new(&key, &mut object))?;
            }
            object.finish();
        }
        Some(b'[') => {
            let mut list = builder.try_new_list()?;
            for element in parse::<Vec<&RawValue>>(json)? {
                append(element.get(), &mut list)?;
            }
            list.finish();
        }
        Some(b'"') => builder.append_value(parse::<String>(json)?.as_str()),
        Some(b't' | b'f') => builder.append_value(parse::<bool>(json)?),
        Some(b'n') => builder.append_value(Variant::Null),
        _ => match exact_number(json) {
            Some(number) => builder.append_value(number),
            None => builder.append_value(parse::<f64>(json)?),
        },
    }
    Ok(())
}

/// The narrowest integer or decimal that holds the number as it is written.
fn exact_number(json: &str) -> Option<Variant<'static, 'static>> {
    fn narrowed<T: TryFrom<i128> + Into<Variant<'static, 'static>>>(
        n: i128,
    ) -> Option<Variant<'static, 'static>> {
        T::try_from(n).ok().map(Into::into)
    }
    let (whole, fraction) = json.split_once('.').unwrap_or((json, ""));
    let unscaled: i128 = [whole, fraction].concat().parse().ok()?;
    let scale = u8::try_from(fraction.len()).ok()?;
    let integers = [narrowed::<i8>, narrowed::<i16>, narrowed::<i32>, narrowed::<i64>];
    let integer = integers.iter().filter(|_| scale == 0).find_map(|narrow| narrow(unscaled));
    integer
        .or_else(|| Some(VariantDecimal4::try_new(unscaled.try_into().ok()?, scale).ok()?.into()))
        .or_else(|| Some(VariantDecimal8::try_new(unscaled.try_into().ok()?, scale).ok()?.into()))
        .or_else(|| Some(VariantDecimal16::try_new(unscaled, scale).ok()?.into()))
}

fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T, ArrowError> {
    serde_json::from_str(json).map_err(|error| ArrowError::JsonError(error.to_string()))
}
