//! Rows as the protobuf messages that [`descriptor`](super::descriptor) describes.

use bricksink_record::RejectCode;
use bricksink_zerobus::write_length_delimited;
use prost::encoding::WireType::{self, LengthDelimited, SixtyFourBit, ThirtyTwoBit, Varint};

use super::Unfit;
use super::column::{Column, Values, write_decimal};

/// Appends the fields of a row or a struct. A null is an absent field.
pub(super) fn write_fields(columns: &[Column], row: usize, out: &mut Vec<u8>) -> Result<(), Unfit> {
    for column in columns {
        if !column.is_null(row) {
            write_field(column, row, out).map_err(|unfit| unfit.within(column.name))?;
        }
    }
    Ok(())
}

#[inline(always)]
fn write_field(column: &Column, row: usize, out: &mut Vec<u8>) -> Result<(), Unfit> {
    let number = column.number;
    match &column.values {
        Values::Boolean(values) => write_integer(number, values.value(row).into(), out),
        Values::Int8(values) => write_integer(number, values[row].into(), out),
        Values::Int16(values) => write_integer(number, values[row].into(), out),
        Values::Int32(values) => write_integer(number, values[row].into(), out),
        Values::Int64(values) => write_integer(number, values[row], out),
        Values::Float(values) => {
            write_key(number, ThirtyTwoBit, out);
            out.extend_from_slice(&values[row].to_le_bytes());
        }
        Values::Double(values) => {
            write_key(number, SixtyFourBit, out);
            out.extend_from_slice(&values[row].to_le_bytes());
        }
        Values::Text(offsets, bytes) | Values::Binary(offsets, bytes) => {
            let value = &bytes[offsets.of(row)];
            write_key(number, LengthDelimited, out);
            write_varint(value.len() as u64, out);
            out.extend_from_slice(value);
        }
        Values::Decimal(values, scale) => write_delimited(number, out, |out| {
            write_decimal(values[row], *scale, out);
            Ok(())
        })?,
        Values::Struct(fields) => {
            write_delimited(number, out, |out| write_fields(fields, row, out))?
        }
        Values::List(offsets, elements) => write_list(elements, offsets.of(row), out)?,
        Values::Map(offsets, entry) => {
            for (nth, at) in offsets.of(row).enumerate() {
                if entry[1].is_null(at) {
                    return Err(null_inside("map").within(format_args!("[{nth}]")));
                }
                write_delimited(number, out, |out| write_fields(&**entry, at, out))
                    .map_err(|unfit| unfit.within(format_args!("[{nth}]")))?;
            }
        }
    }
    Ok(())
}

fn write_list(
    elements: &Column,
    range: std::ops::Range<usize>,
    out: &mut Vec<u8>,
) -> Result<(), Unfit> {
    for (nth, at) in range.enumerate() {
        let written = if elements.is_null(at) {
            Err(null_inside("list"))
        } else {
            write_field(elements, at, out)
        };
        written.map_err(|unfit| unfit.within(format_args!("[{nth}]")))?;
    }
    Ok(())
}

#[cold]
fn null_inside(collection: &str) -> Unfit {
    let reason =
        format!("protobuf cannot carry a null inside a {collection}; --encoding arrow can");
    Unfit::new(RejectCode::InvalidValue, reason)
}

#[inline(always)]
fn write_delimited(
    number: u32,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Unfit>,
) -> Result<(), Unfit> {
    write_key(number, LengthDelimited, out);
    write_length_delimited(out, 0, write).map(drop)
}

/// A negative `int32` is sign-extended, just like an `int64`.
#[inline(always)]
fn write_integer(number: u32, value: i64, out: &mut Vec<u8>) {
    write_key(number, Varint, out);
    write_varint(value.cast_unsigned(), out);
}

#[inline(always)]
fn write_key(number: u32, wire_type: WireType, out: &mut Vec<u8>) {
    write_varint(u64::from(number) << 3 | wire_type as u64, out);
}

/// prost's own goes through `BufMut`, which costs a call for each byte.
#[inline(always)]
fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
