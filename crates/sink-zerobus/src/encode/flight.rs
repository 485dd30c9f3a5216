//! Rows as Arrow IPC messages, in the Arrow types that the server wants.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{LargeBinaryBuilder, LargeStringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, Decimal128Type, LargeBinaryType};
use arrow_array::{
    Array, ArrayRef, GenericByteArray, ListArray, MapArray, RecordBatch, StructArray,
};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::{ArrowError, Field as ArrowField, Fields, Schema as ArrowSchema, SchemaRef};
use bricksink_record::RejectCode;
use bricksink_schema::{DataType, Field, Schema};
use bricksink_zerobus::Batch as Message;

use super::column::write_decimal;
use super::{Unfit, Written, variant};

pub(super) fn schema_message(wire: &ArrowSchema) -> Vec<u8> {
    let (mut tracker, options) = (DictionaryTracker::new(false), IpcWriteOptions::default());
    let generator = IpcDataGenerator::default();
    generator.schema_to_bytes_with_dictionary_tracker(wire, &mut tracker, &options).ipc_message
}

/// Rows that do not make one message, being too many or holding an unfit one, are halved.
pub(super) fn write(columns: &Schema, rows: &RecordBatch) -> Written {
    let (mut messages, mut rejects) = Written::default();
    let mut ranges = vec![(0, rows.num_rows())];
    while let Some((first, count)) = ranges.pop().filter(|(_, count)| *count > 0) {
        // Only the stream's schema tells text from bytes, and as bytes it is not validated again.
        let converted =
            convert::<LargeBinaryType>(columns, &rows.slice(first, count)).map_err(unfit);
        match converted.and_then(|wire_rows| message_of(&wire_rows)) {
            Ok(message) => messages.push(message),
            Err(unfit) if count == 1 => rejects.push(unfit.into_reject(first)),
            Err(_) => ranges.extend([(first + count / 2, count - count / 2), (first, count / 2)]),
        }
    }
    (messages, rejects)
}

/// Reads the message back, so that no second copy of the rows has to be kept for this rare case.
pub(super) fn split(wire: &SchemaRef, message: &Message, count: usize) -> Option<[Message; 2]> {
    let (header, body) = message.as_arrow()?;
    let header = arrow_ipc::root_as_message(header).ok()?;
    let (body, layout) = (Buffer::from(body.clone()), header.header_as_record_batch()?);
    let (schema, version) = (Arc::clone(wire), header.version());
    let rows = arrow_ipc::reader::read_record_batch(
        &body,
        layout,
        schema,
        &HashMap::new(),
        None,
        &version,
    );
    let rows = rows.ok()?;
    let (first, rest) = (rows.slice(0, count), rows.slice(count, rows.num_rows() - count));
    Some([message_of(&first).ok()?, message_of(&rest).ok()?])
}

fn message_of(wire_rows: &RecordBatch) -> Result<Message, Unfit> {
    let (mut tracker, options) = (DictionaryTracker::new(false), IpcWriteOptions::default());
    let encoded = IpcDataGenerator::default().encode(
        wire_rows,
        &mut tracker,
        &options,
        &mut Default::default(),
    );
    let (_, mut encoded) = encoded.map_err(unfit)?;
    encoded.arrow_data.shrink_to_fit();
    Ok(Message::from_arrow(
        encoded.ipc_message.into(),
        encoded.arrow_data.into(),
        wire_rows.num_rows(),
    )?)
}

fn unfit(error: ArrowError) -> Unfit {
    let reason = format!("Arrow cannot carry the record ({error}); --encoding json can");
    Unfit::new(RejectCode::InvalidValue, reason)
}

/// Decoded rows in the server's types, with strings as `Text`. Most buffers are shared, not copied.
pub(super) fn convert<Text: ByteArrayType<Offset = i64>>(
    columns: &Schema,
    rows: &RecordBatch,
) -> Result<RecordBatch, ArrowError> {
    convert_struct::<Text>(columns.fields(), rows.columns(), None).map(RecordBatch::from)
}

fn convert_struct<Text: ByteArrayType<Offset = i64>>(
    fields: &[Field],
    arrays: &[ArrayRef],
    nulls: Option<&NullBuffer>,
) -> Result<StructArray, ArrowError> {
    let children = fields.iter().zip(arrays).map(|(field, array)| {
        Ok((field.name(), convert_array::<Text>(field.data_type(), array)?, field.is_nullable()))
    });
    struct_of(children.collect::<Result<Vec<_>, ArrowError>>()?, nulls)
}

fn convert_array<Text: ByteArrayType<Offset = i64>>(
    data_type: &DataType,
    array: &ArrayRef,
) -> Result<ArrayRef, ArrowError> {
    let nulls = array.nulls();
    Ok(match data_type {
        DataType::String | DataType::Char(_) | DataType::Varchar(_) => {
            Arc::new(widen::<_, Text>(array.as_string::<i32>())?)
        }
        DataType::Binary => Arc::new(widen::<_, LargeBinaryType>(array.as_binary::<i32>())?),
        DataType::Decimal { scale, .. } => decimals_as_text(array, *scale)?,
        DataType::Variant => Arc::new(variants(array)?),
        DataType::Struct(fields) => {
            Arc::new(convert_struct::<Text>(fields, array.as_struct().columns(), nulls)?)
        }
        DataType::Array { element, .. } => {
            let lists = array.as_list::<i32>();
            let (offsets, first, count) = rebase(lists.offsets());
            let items = convert_array::<Text>(element, &lists.values().slice(first, count))?;
            let field = ArrowField::new("item", items.data_type().clone(), true);
            Arc::new(ListArray::try_new(field.into(), offsets, items, nulls.cloned())?)
        }
        DataType::Map { key, value, .. } => {
            let maps = array.as_map();
            let (offsets, first, count) = rebase(maps.offsets());
            let keys = convert_array::<Text>(key, &maps.keys().slice(first, count))?;
            let values = convert_array::<Text>(value, &maps.values().slice(first, count))?;
            let entries = struct_of(vec![("keys", keys, false), ("values", values, true)], None)?;
            let field = ArrowField::new("entries", entries.data_type().clone(), false);
            Arc::new(MapArray::try_new(field.into(), offsets, entries, nulls.cloned(), false)?)
        }
        _ => Arc::clone(array),
    })
}

/// Each child has its name, its values and whether it is nullable.
fn struct_of(
    children: Vec<(&str, ArrayRef, bool)>,
    nulls: Option<&NullBuffer>,
) -> Result<StructArray, ArrowError> {
    let fields: Fields = children
        .iter()
        .map(|(name, array, nullable)| ArrowField::new(*name, array.data_type().clone(), *nullable))
        .collect();
    let arrays = children.into_iter().map(|(_, array, _)| array).collect();
    StructArray::try_new(fields, arrays, nulls.cloned())
}

/// The offsets of a slice as if it began the array, with the start and length of what they cover.
fn rebase(offsets: &OffsetBuffer<i32>) -> (OffsetBuffer<i32>, usize, usize) {
    let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), first, end - first)
}

fn widen<Narrow: ByteArrayType<Offset = i32>, Wide: ByteArrayType<Offset = i64>>(
    array: &GenericByteArray<Narrow>,
) -> Result<GenericByteArray<Wide>, ArrowError> {
    let offsets = array.value_offsets();
    let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let values = array.values().slice_with_length(first, end - first);
    let offsets = OffsetBuffer::from_lengths(array.offsets().lengths());
    GenericByteArray::try_new(offsets, values, array.nulls().cloned())
}

fn decimals_as_text(array: &ArrayRef, scale: u8) -> Result<ArrayRef, ArrowError> {
    let (mut texts, mut text) = (LargeStringBuilder::new(), Vec::new());
    for unscaled in array.as_primitive::<Decimal128Type>() {
        text.clear();
        unscaled.inspect(|unscaled| write_decimal(*unscaled, scale, &mut text));
        texts.append_option(unscaled.and(Some(str::from_utf8(&text)?)));
    }
    Ok(Arc::new(texts.finish()))
}

fn variants(array: &ArrayRef) -> Result<StructArray, ArrowError> {
    let (mut metadata, mut values) = (LargeBinaryBuilder::new(), LargeBinaryBuilder::new());
    for json in array.as_string::<i32>() {
        let (names, value) = json.map(variant::from_json).transpose()?.unwrap_or_default();
        metadata.append_value(names);
        values.append_value(value);
    }
    let (metadata, values) = (Arc::new(metadata.finish()), Arc::new(values.finish()));
    struct_of(vec![("metadata", metadata, false), ("value", values, false)], array.nulls())
}
