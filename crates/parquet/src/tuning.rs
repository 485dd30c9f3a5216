//! Chooses each column's encoding and codec from a sample of its values.
//!
//! Compression is most of the cost of writing, so it is spent only where no encoding does the job.

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_primitive_array};
use arrow_buffer::ToByteSlice;
use arrow_schema::DataType;
use foldhash::HashSet;
use parquet::basic::{Compression, Encoding, Type as PhysicalType, ZstdLevel};
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::schema::types::SchemaDescriptor;

use crate::Settings;

/// Values looked at in each column.
pub(crate) const SAMPLE_VALUES: usize = 1024;

/// Bytes of the sample that are compressed on trial.
const TRIAL_BYTES: usize = 16 << 10;

/// A dictionary pays when the sample holds each of its values this many times, on average.
const REPEATS_FOR_DICTIONARY: usize = 3;

/// Snappy is twice as fast as zstd on text, but only finds repeats. Where it leaves more than this
/// share, as of hexadecimal ids, zstd's entropy coding is both smaller and faster.
const SNAPPY_SUITS_TEXT_UNDER: f64 = 0.75;

/// Where Snappy leaves more than this share of fixed-width numbers, zstd gains little either, and
/// Snappy gives up much sooner.
const NUMBERS_ARE_NOISE_OVER: f64 = 0.9;

pub(crate) fn tune(
    settings: &Settings,
    schema: &SchemaDescriptor,
    column: &dyn Array,
) -> WriterPropertiesBuilder {
    let (mut properties, mut leaves) = (settings.properties.clone(), Vec::new());
    collect_leaves(column, &mut leaves);
    for (column, values) in schema.columns().iter().zip(leaves) {
        let (encoding, codec) = choose(column.physical_type(), &sample(values));
        let path = || column.path().clone();
        if settings.is_compressed {
            properties = properties.set_column_compression(path(), codec);
        }
        properties = match encoding {
            Encoding::RLE_DICTIONARY => properties.set_column_dictionary_enabled(path(), true),
            _ => properties.set_column_encoding(path(), encoding),
        };
    }
    properties
}

fn choose(stored_as: PhysicalType, sample: &[&[u8]]) -> (Encoding, Compression) {
    let zstd_if =
        |pays| if pays { Compression::ZSTD(ZstdLevel::default()) } else { Compression::SNAPPY };
    match stored_as {
        _ if sample.is_empty() => (Encoding::PLAIN, Compression::SNAPPY),
        _ if is_repetitive(sample) => (Encoding::RLE_DICTIONARY, Compression::SNAPPY),
        PhysicalType::INT32 | PhysicalType::INT64 => {
            (Encoding::DELTA_BINARY_PACKED, Compression::UNCOMPRESSED)
        }
        PhysicalType::BYTE_ARRAY => {
            let codec = zstd_if(left_by_snappy(sample) > SNAPPY_SUITS_TEXT_UNDER);
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, codec)
        }
        _ => (Encoding::PLAIN, zstd_if(left_by_snappy(sample) < NUMBERS_ARE_NOISE_OVER)),
    }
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

/// The bytes of the first values that are not NULL. Booleans, which leave no choice, have none.
fn sample(values: &dyn Array) -> Vec<&[u8]> {
    let present: Vec<usize> = match values.nulls() {
        Some(nulls) => nulls.valid_indices().take(SAMPLE_VALUES).collect(),
        None => (0..values.len().min(SAMPLE_VALUES)).collect(),
    };
    let present = present.into_iter();
    downcast_primitive_array! {
        values => present.map(|index| values.values()[index].to_byte_slice()).collect(),
        DataType::Utf8 => {
            present.map(|index| values.as_string::<i32>().value(index).as_bytes()).collect()
        }
        DataType::Binary => present.map(|index| values.as_binary::<i32>().value(index)).collect(),
        _ => Vec::new(),
    }
}

fn is_repetitive(sample: &[&[u8]]) -> bool {
    let mut distinct = HashSet::default();
    sample.iter().all(|value| {
        distinct.insert(value);
        distinct.len() * REPEATS_FOR_DICTIONARY <= sample.len()
    })
}

/// The share of the sample's bytes that is left after Snappy.
fn left_by_snappy(sample: &[&[u8]]) -> f64 {
    let bytes: Vec<u8> = sample.iter().copied().flatten().copied().take(TRIAL_BYTES).collect();
    let compressed = snap::raw::Encoder::new().compress_vec(&bytes);
    compressed.map_or(1.0, |compressed| compressed.len() as f64 / bytes.len().max(1) as f64)
}
