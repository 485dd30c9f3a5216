//! Records as they come over the wire, checked against a table's columns and turned into rows.

mod arrow;
mod json;
mod protobuf;

use arrow_flight::FlightData;
use tonic::Status;

use super::status::{Result, bad_record, invalid};
use crate::data::{Field, Rows, Type, Value, cast};

/// The most bytes of records in one message.
pub(super) const MAX_PAYLOAD_BYTES: usize = 10 << 20;

/// The records of one message.
pub(super) enum Payload {
    Json(Vec<String>),
    Protobuf(Vec<Vec<u8>>),
    Arrow(Box<FlightData>),
}

/// Reads one stream's records. Its columns are the table's at the moment the stream opened.
pub(super) struct Decoder {
    columns: Vec<Field>,
    encoding: Encoding,
}

enum Encoding {
    Json,
    Protobuf(protobuf::Reader),
    Arrow(arrow::Reader),
}

impl Decoder {
    pub(super) fn json(columns: &[Field]) -> Self {
        Self { columns: columns.to_vec(), encoding: Encoding::Json }
    }

    pub(super) fn protobuf(columns: &[Field], descriptor: &[u8]) -> Result<Self> {
        let encoding = Encoding::Protobuf(protobuf::Reader::new(columns, descriptor)?);
        Ok(Self { columns: columns.to_vec(), encoding })
    }

    pub(super) fn arrow(columns: &[Field], schema: &FlightData) -> Result<Self> {
        let encoding = Encoding::Arrow(arrow::Reader::new(columns, schema)?);
        Ok(Self { columns: columns.to_vec(), encoding })
    }

    /// All the records of a message or none, with NULL in each column that they leave out.
    pub(super) fn decode(&self, payload: &Payload) -> Result<Rows> {
        if payload.bytes() > MAX_PAYLOAD_BYTES {
            let message = format!("A message takes at most {MAX_PAYLOAD_BYTES} bytes of records.");
            return Err(Status::out_of_range(message));
        }
        let columns = &self.columns;
        let rows = match (&self.encoding, payload) {
            (Encoding::Json, Payload::Json(records)) => {
                self.each(records, |record| json::read(record, columns))?
            }
            (Encoding::Protobuf(reader), Payload::Protobuf(records)) => {
                self.each(records, |record| reader.read(record, columns))?
            }
            (Encoding::Arrow(reader), Payload::Arrow(data)) => reader.read(data, columns)?,
            _ => invalid!("The records are not of the type that the stream was created with."),
        };
        if rows.count == 0 {
            invalid!("A batch must hold at least one record.");
        }
        Ok(rows)
    }

    fn each<T>(&self, records: &[T], read: impl Fn(&T) -> Read<Vec<Value>>) -> Result<Rows> {
        let rows = records.iter().map(read).collect::<Read<_>>().map_err(bad_record)?;
        Ok(Rows::from_values(self.columns.clone(), rows)?)
    }
}

impl Payload {
    fn bytes(&self) -> usize {
        match self {
            Self::Json(records) => records.iter().map(String::len).sum(),
            Self::Protobuf(records) => records.iter().map(Vec::len).sum(),
            Self::Arrow(data) => data.data_body.len(),
        }
    }
}

/// A value, or what is wrong with its record.
type Read<T> = std::result::Result<T, String>;

/// An integer, or a date or time as a count since 1970, if the type can hold it.
fn integer(number: i64, data_type: &Type) -> Option<Value> {
    let range = match data_type {
        Type::Date => Type::Int.integer_range(),
        Type::Timestamp | Type::TimestampNtz => Type::Long.integer_range(),
        _ => data_type.integer_range(),
    };
    range?.contains(&number.into()).then_some(Value::Integer(number))
}

/// How the service rounds is not known, so only digits that need no rounding are taken.
fn decimal(text: &str, data_type: &Type) -> Option<Value> {
    let Type::Decimal(_, scale) = data_type else { return None };
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    let is_exact = fraction.trim_end_matches('0').len() <= usize::from(*scale);
    (is_digits(whole) && is_digits(fraction) && is_exact).then(|| cast::parse(text, data_type))?
}

/// A value that protobuf and JSON both send as a string.
fn textual(text: String, data_type: &Type) -> Option<Value> {
    match data_type {
        Type::Variant => crate::data::variant::parse(&text).ok(),
        _ if data_type.is_text() => Some(Value::Text(text)),
        _ => decimal(&text, data_type),
    }
}

/// Unlike SQL, this minds case: the service's rule is not known.
fn place_of(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name == name)
}
