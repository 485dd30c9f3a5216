//! Messages spelled out by field number, so that they check the `.proto` files too.

use prost::encoding::encode_varint;

pub(crate) fn number(field: u64, value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    encode_varint(field << 3, &mut out);
    encode_varint(value, &mut out);
    out
}

pub(crate) fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    encode_varint(field << 3 | 2, &mut out);
    encode_varint(value.as_ref().len() as u64, &mut out);
    out.extend(value.as_ref());
    out
}

pub(crate) fn create_json() -> Vec<u8> {
    [bytes(1, "c.s.t"), number(4, 2)].concat()
}

pub(crate) fn created() -> Vec<u8> {
    bytes(1, bytes(1, "s1"))
}

pub(crate) fn json_records(offset: u64, records: &[&str]) -> Vec<u8> {
    let records: Vec<u8> = records.iter().flat_map(|record| bytes(1, record)).collect();
    [number(1, offset), bytes(3, records)].concat()
}

/// A batch on an ephemeral stream.
pub(crate) fn batch(offset: u64, records: &[&str]) -> Vec<u8> {
    bytes(3, json_records(offset, records))
}

/// An acknowledgement on an ephemeral stream.
pub(crate) fn ack(offset: u64) -> Vec<u8> {
    bytes(2, number(1, offset))
}

pub(crate) fn close_signal(seconds: u64) -> Vec<u8> {
    bytes(3, bytes(1, number(1, seconds)))
}
