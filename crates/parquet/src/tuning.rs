//! Chooses each column's encoding and codec from a sample of its values.
//!
//! Compression is most of the cost of writing, so it is spent only where no encoding does the job.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use parquet::basic::{Compression, Encoding, Type as PhysicalType, ZstdLevel};
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::schema::types::SchemaDescriptor;

/// Values looked at in each column.
pub(crate) const SAMPLE: usize = 512;

/// A dictionary pays when the sample holds each of its values this many times, on average.
const REPEATS_FOR_DICTIONARY: usize = 2;

pub(crate) fn tune(
    mut properties: WriterPropertiesBuilder,
    schema: &SchemaDescriptor,
    batch: &RecordBatch,
) -> WriterPropertiesBuilder {
    let mut leaves = Vec::new();
    for column in batch.columns() {
        collect_leaves(column, &mut leaves);
    }
    let zstd = Compression::ZSTD(ZstdLevel::default());
    for (column, values) in schema.columns().iter().zip(leaves) {
        let path = || column.path().clone();
        properties = match column.physical_type() {
            PhysicalType::BOOLEAN => properties.set_column_compression(path(), Compression::SNAPPY),
            _ if is_repetitive(values) => properties
                .set_column_dictionary_enabled(path(), true)
                .set_column_compression(path(), Compression::SNAPPY),
            PhysicalType::INT32 | PhysicalType::INT64 => {
                properties.set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED)
            }
            _ => properties.set_column_compression(path(), zstd),
        };
    }
    properties
}

/// Finds the arrays of plain values, in the order of the Parquet columns.
fn collect_leaves<'a>(array: &'a dyn Array, leaves: &mut Vec<&'a dyn Array>) {
    match array.data_type() {
        DataType::List(_) => collect_leaves(array.as_list::<i32>().values(), leaves),
        DataType::Map(..) => collect_leaves(array.as_map().entries(), leaves),
        DataType::Struct(_) => {
            for field in array.as_struct().columns() {
                collect_leaves(field, leaves);
            }
        }
        _ => leaves.push(array),
    }
}

fn is_repetitive(values: &dyn Array) -> bool {
    let data = values.to_data();
    let width = values.data_type().primitive_width().unwrap_or_default();
    let bytes_at = |index: usize| match values.data_type() {
        DataType::Utf8 => values.as_string::<i32>().value(index).as_bytes(),
        DataType::Binary => values.as_binary::<i32>().value(index),
        _ => &data.buffers()[0][(data.offset() + index) * width..][..width],
    };
    let present = values.len() - values.null_count();
    let sample = (0..values.len()).filter(|&index| values.is_valid(index)).take(SAMPLE);
    let distinct: HashSet<&[u8]> = sample.map(bytes_at).collect();
    // An empty column says nothing about the next batch, and a dictionary costs more to set up.
    present > 0 && distinct.len() * REPEATS_FOR_DICTIONARY <= present.min(SAMPLE)
}
