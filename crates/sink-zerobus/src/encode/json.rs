//! Rows as the JSON that the server takes: dates and times as numbers, decimals and variants as
//! strings, and bytes in base64.

use std::io::Write;

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use bricksink_record::RejectCode;
use serde::Serialize;

use super::Unfit;
use super::column::{Column, Values, write_decimal};

/// Appends a row or a struct. A null is an absent field.
pub(super) fn write_object(columns: &[Column], row: usize, out: &mut Vec<u8>) -> Result<(), Unfit> {
    let present = columns.iter().filter(|column| !column.is_null(row));
    write_sequence(*b"{}", present, out, |_, column, out| {
        out.extend_from_slice(column.json_key.as_bytes());
        write_value(column, row, out).map_err(|unfit| unfit.within(column.name))
    })
}

fn write_value(column: &Column, row: usize, out: &mut Vec<u8>) -> Result<(), Unfit> {
    match &column.values {
        _ if column.is_null(row) => write_scalar((), out),
        Values::Boolean(values) => write_scalar(values.value(row), out),
        Values::Int8(values) => write_scalar(values[row], out),
        Values::Int16(values) => write_scalar(values[row], out),
        Values::Int32(values) => write_scalar(values[row], out),
        Values::Int64(values) => write_scalar(values[row], out),
        // As a double, since a reader that goes through one could round a float's own digits twice.
        Values::Float(values) => write_finite(values[row].into(), out),
        Values::Double(values) => write_finite(values[row], out),
        Values::Decimal(values, scale) => write_quoted(out, |out| {
            write_decimal(values[row], *scale, out);
            Ok(())
        }),
        Values::Text(texts) => write_scalar(texts.value(row), out),
        Values::Binary(blobs) => write_quoted(out, |out| {
            let mut base64 = EncoderWriter::new(out, &BASE64_STANDARD);
            base64.write_all(blobs.value(row)).map_err(unwritable)?;
            base64.finish().map(drop).map_err(unwritable)
        }),
        Values::Struct(fields) => write_object(fields, row, out),
        Values::List(offsets, elements) => {
            write_sequence(*b"[]", offsets.of(row), out, |nth, at, out| {
                write_value(elements, at, out)
                    .map_err(|unfit| unfit.within(format_args!("[{nth}]")))
            })
        }
        Values::Map(offsets, entry) => {
            write_sequence(*b"{}", offsets.of(row), out, |nth, at, out| {
                let [keys, values] = &**entry;
                match keys.values {
                    Values::Text(_) | Values::Decimal(..) => write_value(keys, at, out)?,
                    _ => write_quoted(out, |out| write_value(keys, at, out))?,
                }
                out.push(b':');
                write_value(values, at, out).map_err(|unfit| unfit.within(format_args!("[{nth}]")))
            })
        }
    }
}

fn write_sequence<T>(
    [open, close]: [u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, T, &mut Vec<u8>) -> Result<(), Unfit>,
) -> Result<(), Unfit> {
    out.push(open);
    for (nth, item) in items.enumerate() {
        if nth > 0 {
            out.push(b',');
        }
        write(nth, item, out)?;
    }
    out.push(close);
    Ok(())
}

/// For content that needs no escapes.
fn write_quoted(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Unfit>,
) -> Result<(), Unfit> {
    out.push(b'"');
    write(out)?;
    out.push(b'"');
    Ok(())
}

fn write_finite(value: f64, out: &mut Vec<u8>) -> Result<(), Unfit> {
    if !value.is_finite() {
        let reason = format!("JSON cannot carry {value}; --encoding protobuf or arrow can");
        return Err(Unfit::new(RejectCode::InvalidValue, reason));
    }
    write_scalar(value, out)
}

fn write_scalar(value: impl Serialize, out: &mut Vec<u8>) -> Result<(), Unfit> {
    serde_json::to_writer(out, &value).map_err(unwritable)
}

#[cold]
fn unwritable(error: impl std::fmt::Display) -> Unfit {
    Unfit::new(RejectCode::InvalidValue, error.to_string())
}
