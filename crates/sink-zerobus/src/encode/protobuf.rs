//! Rows as the protobuf messages that [`descriptor`](super::descriptor) describes.

use bricksink_record::RejectCode;
use bricksink_zerobus::write_length_delimited;
use prost::encoding::WireType::{LengthDelimited, SixtyFourBit, ThirtyTwoBit, Varint};

use super::Unfit;
use super::column::{Column, Values, write_decimal};

/// Up to 16 bytes, lowest first, and how many they are.
type Short = (u128, usize);

/// A field's number and wire type, encoded.
#[derive(Clone, Copy)]
pub(super) struct Key {
    bytes: u64,
    length: u8,
}

impl Key {
    pub(super) fn new(number: u32, values: &Values) -> Self {
        use Values::{Boolean, Double, Float, Int8, Int16, Int32, Int64};
        let wire_type = match values {
            Boolean(_) | Int8(_) | Int16(_) | Int32(_) | Int64(_) => Varint,
            Float(_) => ThirtyTwoBit,
            Double(_) => SixtyFourBit,
            _ => LengthDelimited,
        };
        let (bytes, length) = varint(u64::from(number) << 3 | wire_type as u64);
        Self { bytes: bytes as u64, length: length as u8 }
    }
}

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
    let key = column.protobuf_key;
    match &column.values {
        Values::Boolean(values) => write_integer(key, values.value(row).into(), out),
        Values::Int8(values) => write_integer(key, values[row].into(), out),
        Values::Int16(values) => write_integer(key, values[row].into(), out),
        Values::Int32(values) => write_integer(key, values[row].into(), out),
        Values::Int64(values) => write_integer(key, values[row], out),
        Values::Float(values) => write_keyed(key, (values[row].to_bits().into(), 4), out),
        Values::Double(values) => write_keyed(key, (values[row].to_bits().into(), 8), out),
        Values::Text(texts) => write_bytes(key, texts.value(row).as_bytes(), out),
        Values::Binary(blobs) => write_bytes(key, blobs.value(row), out),
        Values::Decimal(values, scale) => write_delimited(key, out, |out| {
            write_decimal(values[row], *scale, out);
            Ok(())
        })?,
        Values::Struct(fields) => write_delimited(key, out, |out| write_fields(fields, row, out))?,
        Values::List(offsets, elements) => write_list(elements, offsets.of(row), out)?,
        Values::Map(offsets, entry) => {
            for (nth, at) in offsets.of(row).enumerate() {
                if entry[1].is_null(at) {
                    return Err(null_inside("map").within(format_args!("[{nth}]")));
                }
                write_delimited(key, out, |out| write_fields(&**entry, at, out))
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
    key: Key,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Unfit>,
) -> Result<(), Unfit> {
    write_keyed(key, (0, 0), out);
    write_length_delimited(out, 0, write).map(drop)
}

#[inline(always)]
fn write_bytes(key: Key, value: &[u8], out: &mut Vec<u8>) {
    write_keyed(key, varint(value.len() as u64), out);
    out.extend_from_slice(value);
}

/// A negative `int32` is sign-extended, just like an `int64`.
#[inline(always)]
fn write_integer(key: Key, value: i64, out: &mut Vec<u8>) {
    write_keyed(key, varint(value.cast_unsigned()), out);
}

/// Writes whole words and cuts off the excess, which takes no branch on either length.
#[inline(always)]
fn write_keyed(key: Key, (value, length): Short, out: &mut Vec<u8>) {
    let (start, key_length) = (out.len(), usize::from(key.length % 8));
    out.extend_from_slice(&[0; 24]);
    let room = &mut out[start..start + 24];
    room[..8].copy_from_slice(&key.bytes.to_le_bytes());
    room[key_length..key_length + 16].copy_from_slice(&value.to_le_bytes());
    out.truncate(start + key_length + length);
}

/// prost's own loops over the bytes, and so mispredicts a branch for most numbers of a column.
#[inline(always)]
fn varint(value: u64) -> Short {
    /// For each length, the top bit of every byte but the last.
    const MORE_FOLLOWS: [u128; 11] = {
        let (mut bits, mut length) = ([0; 11], 2);
        while length < bits.len() {
            bits[length] = bits[length - 1] << 8 | 0x80;
            length += 1;
        }
        bits
    };
    // The low 56 bits are spread into groups of 28, then of 14, then of 7.
    let low = value & 0x0000_0000_0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let low = low & 0x0000_3fff_0000_3fff | (low & 0x0fff_c000_0fff_c000) << 2;
    let low = low & 0x007f_007f_007f_007f | (low & 0x3f80_3f80_3f80_3f80) << 1;
    let high = value >> 56 & 0x7f | value >> 63 << 8;
    let length = prost::encoding::encoded_len_varint(value);
    (u128::from(high) << 64 | u128::from(low) | MORE_FOLLOWS[length], length)
}
