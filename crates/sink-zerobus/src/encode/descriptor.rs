//! A table's columns as a protobuf message type.

use std::collections::HashSet;

use bricksink_schema::{DataType, Field, Schema};
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, MessageOptions};

/// The serialized `DescriptorProto`. The columns must have passed `Encoding::check`.
pub(super) fn of_row(columns: &Schema, numbers: &[u32]) -> Vec<u8> {
    let numbers = numbers.iter().map(|number| number.cast_signed());
    message("Row".to_owned(), columns.fields(), numbers).encode_to_vec()
}

fn message(name: String, fields: &[Field], numbers: impl Iterator<Item = i32>) -> DescriptorProto {
    let mut descriptor = DescriptorProto { name: Some(name), ..DescriptorProto::default() };
    // Fields and nested types share one namespace.
    let mut names: HashSet<String> = fields.iter().map(|field| field.name().to_owned()).collect();
    let mut type_name = |field: &Field, suffix: &str| {
        let mut name = upper_camel_case(field.name()) + suffix;
        while !names.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    for (field, number) in fields.iter().zip(numbers) {
        let (label, value_type) = match field.data_type() {
            DataType::Array { element, .. } => (Label::Repeated, &**element),
            map @ DataType::Map { .. } => (Label::Repeated, map),
            other if field.is_nullable() => (Label::Optional, other),
            other => (Label::Required, other),
        };
        let nested = match value_type {
            DataType::Struct(fields) => Some(message(type_name(field, "Struct"), fields, 1..)),
            DataType::Map { key, value, .. } => {
                Some(map_entry(type_name(field, "Entry"), key, value))
            }
            _ => None,
        };
        descriptor.field.push(FieldDescriptorProto {
            name: Some(field.name().to_owned()),
            // Derived JSON names would clash for columns such as `a_b` and `aB`.
            json_name: Some(field.name().to_owned()),
            number: Some(number),
            label: Some(label.into()),
            r#type: Some(protobuf_type(value_type).into()),
            type_name: nested.as_ref().and_then(|nested| nested.name.clone()),
            ..FieldDescriptorProto::default()
        });
        descriptor.nested_type.extend(nested);
    }
    descriptor
}

fn map_entry(name: String, key: &DataType, value: &DataType) -> DescriptorProto {
    let fields = [Field::new("key", key.clone()), Field::new("value", value.clone())];
    let options = MessageOptions { map_entry: Some(true), ..MessageOptions::default() };
    DescriptorProto { options: Some(options), ..message(name, &fields, 1..) }
}

fn protobuf_type(data_type: &DataType) -> Type {
    use DataType::*;
    match data_type {
        Boolean => Type::Bool,
        TinyInt | SmallInt | Int | Date => Type::Int32,
        BigInt | Timestamp | TimestampNtz => Type::Int64,
        Float => Type::Float,
        Double => Type::Double,
        Decimal { .. } | String | Char(_) | Varchar(_) | Variant => Type::String,
        Binary => Type::Bytes,
        Array { .. } | Map { .. } | Struct(_) => Type::Message,
    }
}

/// As `protoc` names a map's entry type, which strict readers insist on.
fn upper_camel_case(name: &str) -> String {
    let words = name.split('_').filter(|word| !word.is_empty());
    let joined: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    if joined.starts_with(char::is_numeric) { format!("_{joined}") } else { joined }
}
