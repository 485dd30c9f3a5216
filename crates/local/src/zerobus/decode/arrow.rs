//! Arrow batches, whose schema must have exactly the types that the official SDK derives.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field as ArrowField, Fields, Schema, SchemaRef};
use arrow_flight::FlightData;
use arrow_flight::utils::flight_data_to_arrow_batch;

use super::{decimal, place_of};
use crate::data::{Column, Field, Rows, Type, Value, arrays, variant};
use crate::failure::{self, failure};
use crate::zerobus::status::{Result, bad_record, bad_schema, invalid};

const EXTENSION_KEY: &str = "ARROW:extension:name";

pub(super) struct Reader(SchemaRef);

impl Reader {
    pub(super) fn new(columns: &[Field], first_message: &FlightData) -> Result<Self> {
        let Ok(schema) = Schema::try_from(first_message) else {
            invalid!("The first message must be an Arrow schema.");
        };
        let (mut causes, details): (Vec<_>, Vec<_>) =
            mismatches(schema.fields(), columns).into_iter().unzip();
        if !causes.is_empty() {
            causes.sort_unstable();
            causes.dedup();
            let message = format!("The Arrow schema does not fit: {}.", details.join("; "));
            return Err(bad_schema(&causes, message));
        }
        Ok(Self(Arc::new(schema)))
    }

    pub(super) fn read(&self, data: &FlightData, columns: &[Field]) -> Result<Rows> {
        let batch = flight_data_to_arrow_batch(data, self.0.clone(), &HashMap::new());
        let batch = batch.map_err(bad_record)?;
        let count = batch.num_rows();
        let arrays = columns.iter().map(|column| match batch.column_by_name(&column.name) {
            Some(array) => convert(array, &column.data_type).map_err(|_| {
                let Field { name, data_type, .. } = column;
                bad_record(format!("expected a value of type {data_type} in the field '{name}'"))
            }),
            None => Ok(arrays::nulls(&column.data_type, count)),
        });
        Ok(Rows { fields: columns.to_vec(), arrays: arrays.collect::<Result<_>>()?, count })
    }
}

/// Each way in which a schema does not fit, as the service's name for it and an explanation.
fn mismatches(given: &Fields, columns: &[Field]) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    if given.len() > columns.len() {
        found.push(("FIELD_COUNT_MISMATCH", "it has more fields than the table".to_owned()));
    }
    let mut last_place = None;
    for field in given {
        let name = field.name();
        let Some(place) = place_of(columns, name) else {
            found.push(("FIELD_NOT_IN_TABLE", format!("'{name}' is not in the table")));
            continue;
        };
        if last_place.replace(place) >= Some(place) {
            found.push(("FIELD_OUT_OF_ORDER", format!("'{name}' is out of the table's order")));
        }
        let Field { data_type, nullable, .. } = &columns[place];
        if !fits(field, data_type, *nullable) {
            let not_null = if *nullable { "" } else { " NOT NULL" };
            found
                .push(("TYPE_INCOMPATIBLE", format!("{field} cannot carry {data_type}{not_null}")));
        }
    }
    for column in columns.iter().filter(|it| !it.nullable && given.find(&it.name).is_none()) {
        found.push(("MISSING_REQUIRED_COLUMN", format!("'{}' is missing", column.name)));
    }
    found
}

fn fits(given: &ArrowField, data_type: &Type, nullable: bool) -> bool {
    let is_named = |fields: &Fields, names: [&str; 2]| fields.iter().map(|it| it.name()).eq(names);
    let has_type = match (data_type, given.data_type()) {
        (Type::Array(element), DataType::List(item)) => {
            item.name() == "item" && fits(item, element, true)
        }
        (Type::Map(keys, values), DataType::Map(entry, false)) => {
            let DataType::Struct(pair) = entry.data_type() else { return false };
            let has_names = match entry.name().as_str() {
                "entries" => is_named(pair, ["keys", "values"]),
                name => name == "key_value" && is_named(pair, ["key", "value"]),
            };
            has_names && fits(&pair[0], keys, false) && fits(&pair[1], values, true)
        }
        (Type::Struct(fields), DataType::Struct(parts)) => {
            let matches = |(part, field): (&Arc<ArrowField>, &Field)| {
                *part.name() == field.name && fits(part, &field.data_type, field.nullable)
            };
            parts.len() == fields.len() && parts.iter().zip(fields).all(matches)
        }
        (Type::Variant, DataType::Struct(parts)) => {
            is_named(parts, ["metadata", "value"])
                && parts.iter().all(|part| fits(part, &Type::Binary, false))
        }
        (Type::String | Type::Char(_) | Type::Varchar(_) | Type::Decimal(..), given) => {
            *given == DataType::LargeUtf8
        }
        (Type::Binary, given) => *given == DataType::LargeBinary,
        (_, given) => !given.is_nested() && *given == data_type.arrow(),
    };
    has_type && (nullable || !given.is_nullable()) && !given.metadata().contains_key(EXTENSION_KEY)
}

fn convert(array: &ArrayRef, data_type: &Type) -> failure::Result<ArrayRef> {
    let array = arrays::convert(array, &as_sent(data_type).arrow())?;
    if !data_type.contains(&|inner| matches!(inner, Type::Decimal(..) | Type::Variant)) {
        return Ok(array);
    }
    let check = |value: Value, of: &Type| match (&value, of) {
        (Value::Text(text), Type::Decimal(..)) => {
            decimal(text, of).ok_or_else(|| failure!("CAST_INVALID_INPUT", "Not a {of}."))
        }
        (_, Type::Variant) => variant::to_json(&value).map(|_| value),
        _ => Ok(value),
    };
    Ok(Column { data_type: data_type.clone(), array }.rewrite(check)?.array)
}

/// The type with STRING for each DECIMAL.
fn as_sent(data_type: &Type) -> Type {
    match data_type {
        Type::Decimal(..) => Type::String,
        Type::Array(element) => Type::Array(as_sent(element).into()),
        Type::Map(keys, values) => Type::Map(as_sent(keys).into(), as_sent(values).into()),
        Type::Struct(fields) => Type::Struct(
            fields.iter().map(|it| Field::new(&it.name, as_sent(&it.data_type))).collect(),
        ),
        other => other.clone(),
    }
}
