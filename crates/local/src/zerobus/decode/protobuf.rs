//! Protobuf records, read by reflection from the descriptor that the client sent.

use std::collections::HashMap;

use prost::Message;
use prost_reflect::{
    Cardinality, DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor,
    Value as Reflected,
};
use prost_types::{DescriptorProto, FileDescriptorProto};
use tonic::Status;

use super::{Read, integer, place_of, textual};
use crate::data::{Field, Type, Value};
use crate::zerobus::status::{Result, invalid};

const MAX_COLUMNS: usize = 2000;

pub(super) struct Reader(MessageDescriptor);

impl Reader {
    pub(super) fn new(columns: &[Field], descriptor: &[u8]) -> Result<Self> {
        let Ok(mut descriptor) = DescriptorProto::decode(descriptor) else {
            invalid!("descriptor_proto is not a serialized DescriptorProto.");
        };
        if descriptor.field.len() > MAX_COLUMNS {
            invalid!("A protobuf schema takes at most {MAX_COLUMNS} columns.");
        }
        check_message(&resolve(descriptor.clone())?, columns, "")?;
        // Read as maps, the entries would lose their order.
        unmark_maps(&mut descriptor);
        resolve(descriptor).map(Self)
    }

    pub(super) fn read(&self, record: &[u8], columns: &[Field]) -> Read<Vec<Value>> {
        let message = DynamicMessage::decode(self.0.clone(), record);
        fields(message.map_err(|error| error.to_string())?, columns)
    }
}

/// Puts a lone message into a file, so that the names of its nested types can be looked up.
fn resolve(descriptor: DescriptorProto) -> Result<MessageDescriptor> {
    let package = package_of(&descriptor, descriptor.name()).map(str::to_owned);
    let name = Some("record.proto".to_owned());
    let file =
        FileDescriptorProto { name, package, message_type: vec![descriptor], ..Default::default() };
    let mut pool = DescriptorPool::new();
    if let Err(error) = pool.add_file_descriptor_proto(file) {
        invalid!("descriptor_proto is not valid on its own: {error}.");
    }
    let root = pool.all_messages().find(|message| message.parent_message().is_none());
    root.ok_or_else(|| Status::internal("The descriptor's message went missing."))
}

/// protoc writes `.package.Root.Nested`, and only such names tell what the package was.
fn package_of<'a>(message: &'a DescriptorProto, root: &str) -> Option<&'a str> {
    let mut names = message.field.iter().filter_map(|it| it.type_name().strip_prefix('.'));
    let own = names.find_map(|name| name.split_once(&format!(".{root}.")));
    let nested = || message.nested_type.iter().find_map(|nested| package_of(nested, root));
    own.map(|(package, _)| package).or_else(nested)
}

fn unmark_maps(message: &mut DescriptorProto) {
    message.options = None;
    message.nested_type.iter_mut().for_each(unmark_maps);
}

fn check_message(message: &MessageDescriptor, fields: &[Field], parent: &str) -> Result<()> {
    for given in message.fields() {
        let path = format!("{parent}{}", given.name());
        let Some(field) = place_of(fields, given.name()).map(|place| &fields[place]) else {
            invalid!("The field '{path}' is not in the table.");
        };
        let label = match field.data_type {
            Type::Array(_) | Type::Map(..) => Cardinality::Repeated,
            _ if field.nullable => Cardinality::Optional,
            _ => Cardinality::Required,
        };
        if given.cardinality() != label {
            invalid!("The field '{path}' must be {label:?}, not {:?}.", given.cardinality());
        }
        match (&field.data_type, given.kind()) {
            (Type::Array(element), kind) => check_kind(&kind, element, &path)?,
            (Type::Map(keys, values), Kind::Message(entry)) if entry.is_map_entry() => {
                let part = |name: &str, number| {
                    entry.get_field(number).filter(|part| part.name() == name).map(|it| it.kind())
                };
                let Some((key, value)) = part("key", 1).zip(part("value", 2)) else {
                    invalid!("The entries of '{path}' must have key = 1 and value = 2.");
                };
                check_kind(&key, keys, &path)?;
                check_kind(&value, values, &path)?;
            }
            (data_type, kind) => check_kind(&kind, data_type, &path)?,
        }
    }
    let is_missing = |it: &&Field| !it.nullable && message.get_field_by_name(&it.name).is_none();
    if let Some(field) = fields.iter().find(is_missing) {
        invalid!("The NOT NULL column '{parent}{}' is not in the descriptor.", field.name);
    }
    Ok(())
}

fn check_kind(kind: &Kind, data_type: &Type, path: &str) -> Result<()> {
    match (data_type, kind) {
        (Type::Struct(fields), Kind::Message(message)) if !message.is_map_entry() => {
            check_message(message, fields, &format!("{path}."))
        }
        (Type::Boolean, Kind::Bool)
        | (Type::Byte | Type::Short | Type::Int | Type::Date, Kind::Int32)
        | (Type::Long | Type::Timestamp | Type::TimestampNtz, Kind::Int64)
        | (Type::Float, Kind::Float)
        | (Type::Double, Kind::Double)
        | (Type::Binary, Kind::Bytes)
        | (Type::String | Type::Char(_) | Type::Varchar(_), Kind::String)
        | (Type::Decimal(..) | Type::Variant, Kind::String) => Ok(()),
        _ => invalid!("The field '{path}' has a protobuf type that cannot carry {data_type}."),
    }
}

fn fields(mut message: DynamicMessage, fields: &[Field]) -> Read<Vec<Value>> {
    if let Some(unknown) = message.unknown_fields().next() {
        return Err(format!("field number {} is not in the descriptor", unknown.number()));
    }
    let descriptor = prost_reflect::ReflectMessage::descriptor(&message);
    let read = |field: &Field| {
        let given = descriptor.get_field_by_name(&field.name);
        let is_repeated = given.as_ref().is_some_and(FieldDescriptor::is_list);
        match given.and_then(|given| message.take_field(&given)) {
            Some(found) => value(found, &field.data_type, &field.name),
            None if is_repeated => value(Reflected::List(Vec::new()), &field.data_type, ""),
            None if field.nullable => Ok(Value::Null),
            None => Err(format!("no value for the required field '{}'", field.name)),
        }
    };
    fields.iter().map(read).collect()
}

fn value(found: Reflected, data_type: &Type, name: &str) -> Read<Value> {
    let value = match (found, data_type) {
        (Reflected::Message(message), Type::Struct(inner)) => {
            Some(Value::List(fields(message, inner)?))
        }
        (Reflected::List(items), Type::Array(element)) => {
            let items = items.into_iter().map(|item| value(item, element, name));
            Some(Value::List(items.collect::<Read<_>>()?))
        }
        (Reflected::List(entries), Type::Map(keys, values)) => {
            Some(map(&entries, keys, values, name)?)
        }
        (Reflected::Bool(truth), _) => Some(Value::Boolean(truth)),
        (Reflected::I32(number), _) => integer(number.into(), data_type),
        (Reflected::I64(number), _) => integer(number, data_type),
        (Reflected::F32(number), _) => Some(Value::Float(number)),
        (Reflected::F64(number), _) => Some(Value::Double(number)),
        (Reflected::Bytes(bytes), _) => Some(Value::Bytes(bytes.into())),
        (Reflected::String(text), _) => textual(text, data_type),
        _ => None,
    };
    value.ok_or_else(|| format!("expected a value of type {data_type} in the field '{name}'"))
}

/// By protobuf's rules, a part that an entry lacks is the type's default, and a later key wins.
fn map(entries: &[Reflected], keys: &Type, values: &Type, name: &str) -> Read<Value> {
    let (mut pairs, mut places) = (Vec::new(), HashMap::new());
    for entry in entries.iter().filter_map(Reflected::as_message) {
        let part = |number| entry.get_field_by_number(number).map(|part| part.into_owned());
        let (key, found) = part(1).zip(part(2)).ok_or("a map entry lacks its key or value")?;
        let place = key.clone().into_map_key().map(|it| *places.entry(it).or_insert(pairs.len()));
        let pair = (value(key, keys, name)?, value(found, values, name)?);
        match place.and_then(|place| pairs.get_mut(place)) {
            Some(earlier) => *earlier = pair,
            None => pairs.push(pair),
        }
    }
    Ok(Value::Map(pairs))
}
