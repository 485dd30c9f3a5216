//! Any JSON record to protobuf, through `serde_json::Value` and prost-reflect.

use anyhow::{Context, Result, bail};
use prost::Message;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, Value};
use serde_json::{Map, Value as Json};

pub fn encode(descriptor: &MessageDescriptor, line: &str) -> Result<Vec<u8>> {
    Ok(message(descriptor, serde_json::from_str(line)?)?.encode_to_vec())
}

fn message(descriptor: &MessageDescriptor, object: Map<String, Json>) -> Result<DynamicMessage> {
    let mut message = DynamicMessage::new(descriptor.clone());
    for (name, json) in object {
        if let Some(field) = descriptor.get_field_by_name(&name).filter(|_| !json.is_null()) {
            message.try_set_field(&field, value(&field.kind(), json)?)?;
        }
    }
    Ok(message)
}

fn value(kind: &Kind, json: Json) -> Result<Value> {
    Ok(match (kind, json) {
        (_, Json::Array(items)) => {
            Value::List(items.into_iter().map(|item| value(kind, item)).collect::<Result<_>>()?)
        }
        (Kind::Message(inner), Json::Object(object)) => Value::Message(message(inner, object)?),
        (Kind::Bool, Json::Bool(flag)) => Value::Bool(flag),
        (Kind::String, Json::String(text)) => Value::String(text),
        (Kind::Int64, Json::String(text)) => Value::I64(crate::epoch_micros(&text)?),
        (Kind::Int64, Json::Number(n)) => Value::I64(n.as_i64().context("not whole")?),
        (Kind::Int32, Json::Number(n)) => Value::I32(n.as_i64().context("not whole")?.try_into()?),
        (Kind::Double, Json::Number(n)) => Value::F64(n.as_f64().context("out of range")?),
        (kind, json) => bail!("cannot store {json} as {kind:?}"),
    })
}
