//! SQL that reaches every VARIANT in a value.

use bricksink_schema::DataType;

use crate::quote_literal;

/// The expression `value` with `function` applied at each place where `data_type` has a VARIANT,
/// however deep it lies: `parse_json` on the way in, and `to_json` on the way out.
pub fn apply_to_variants(function: &str, value: String, data_type: &DataType) -> String {
    apply(function, value, data_type, 0)
}

fn apply(function: &str, value: String, data_type: &DataType, depth: usize) -> String {
    if !data_type.contains(&|inner| *inner == DataType::Variant) {
        return value;
    }
    let inside = |value, data_type| apply(function, value, data_type, depth + 1);
    let (key, item) = (format!("_key{depth}"), format!("_item{depth}"));
    match data_type {
        DataType::Array { element, .. } => {
            format!("transform({value}, {item} -> {})", inside(item.clone(), element))
        }
        DataType::Map { value: inner, .. } => {
            format!("transform_values({value}, ({key}, {item}) -> {})", inside(item.clone(), inner))
        }
        DataType::Struct(fields) => {
            let members = fields.iter().map(|field| {
                let member = format!("{value}[{}]", quote_literal(field.name()));
                format!("{}, {}", quote_literal(field.name()), inside(member, field.data_type()))
            });
            format!(
                "CASE WHEN {value} IS NULL THEN NULL ELSE named_struct({}) END",
                Vec::from_iter(members).join(", ")
            )
        }
        _ => format!("{function}({value})"),
    }
}
