use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::basic::Encoding;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{open, read, write};

fn every_type() -> Arc<Schema> {
    let field = |name, data_type| Field::new(name, data_type, true);
    let point = vec![field("x", DataType::Int64), field("label", DataType::Utf8)];
    let key = Field::new("key", DataType::Utf8, false);
    Arc::new(Schema::new(vec![
        field("boolean", DataType::Boolean),
        field("tiny", DataType::Int8),
        field("small", DataType::Int16),
        field("int", DataType::Int32),
        field("big", DataType::Int64),
        field("float", DataType::Float32),
        field("double", DataType::Float64),
        field("short_decimal", DataType::Decimal128(9, 0)),
        field("long_decimal", DataType::Decimal128(38, 2)),
        field("text", DataType::Utf8),
        field("binary", DataType::Binary),
        field("date", DataType::Date32),
        field("wall_clock", DataType::Timestamp(TimeUnit::Microsecond, None)),
        Field::new_list("points", field("element", DataType::Struct(point.into())), true),
        Field::new_map("map", "key_value", key, field("value", DataType::Int32), false, true),
    ]))
}

/// A row whose values all follow from `seed`, so that few seeds make repetitive columns.
fn row(seed: Option<i64>) -> Value {
    let Some(n) = seed else { return json!({}) };
    let point = json!({"x": n, "label": (n % 2 == 0).then(|| format!("é{n}"))});
    let points = [point, Value::Null, json!({})];
    json!({
        "boolean": n % 3 == 0, "tiny": n as i8, "small": n as i16, "int": n as i32, "big": n,
        "float": n as f32, "double": n as f64 / 7.0, "short_decimal": n % 1_000_000_000,
        "long_decimal": format!("{n}00000000000000001.25"), "text": n.to_string(),
        "binary": format!("{n:016x}"), "date": n as i32, "wall_clock": n,
        "points": points[..(n & 3) as usize], "map": {n.to_string(): n as i32, "none": null},
    })
}

fn batch(seeds: impl IntoIterator<Item = Option<i64>>) -> RecordBatch {
    let rows = Vec::from_iter(seeds.into_iter().map(row));
    let mut decoder = arrow_json::ReaderBuilder::new(every_type()).build_decoder().unwrap();
    decoder.serialize(&rows).unwrap();
    decoder.flush().unwrap().unwrap()
}

fn seeds() -> impl Strategy<Value = Vec<Option<i64>>> {
    let extremes = [i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), 0];
    let any_value = prop_oneof![any::<i64>(), prop::sample::select(extremes.to_vec())];
    prop_oneof![
        prop::collection::vec(prop::option::of(any_value), 1..300),
        prop::collection::vec(prop::option::of(-3..4_i64), 1..300),
        prop::collection::vec(prop::option::weighted(0.03, any::<i64>()), 1..300),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn values_read_back_whatever_the_first_batch_looked_like(first in seeds(), second in seeds()) {
        let folder = tempfile::tempdir().unwrap();
        let whole = batch(first.iter().chain(&second).copied());
        let parts = [batch(first.clone()), whole.slice(first.len(), second.len())];
        prop_assert_eq!(read(&write(&parts, folder.path(), u64::MAX)[0]), whole);
        // In a file of its own, the second batch is encoded by the plan for the first.
        let folder = tempfile::tempdir().unwrap();
        let files = write(&parts, folder.path(), 1);
        prop_assert_eq!(Vec::from_iter(files.iter().map(read)), parts);
    }
}

#[test]
fn encodings_follow_the_data_as_it_changes() {
    let folder = tempfile::tempdir().unwrap();
    let column = |distinct: i64| {
        // The spare room makes a batch count as large, so each is a row group.
        let mut values = Vec::with_capacity(40_000);
        values.extend((0..100).map(|n| n % distinct));
        RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(values)) as ArrayRef)]).unwrap()
    };
    let mut batches = vec![column(4); 64];
    batches.push(column(100));
    let file = open(&write(&batches, folder.path(), u64::MAX)[0]);
    let uses = |row_group: usize, encoding| {
        file.metadata().row_group(row_group).column(0).encodings().any(|used| used == encoding)
    };
    assert!(uses(0, Encoding::RLE_DICTIONARY));
    assert!(uses(64, Encoding::DELTA_BINARY_PACKED));
}

#[test]
fn staged_files_name_their_calendar_and_carry_no_statistics() {
    let folder = tempfile::tempdir().unwrap();
    let file = open(&write(&[batch((0..100).map(Some))], folder.path(), u64::MAX)[0]);
    let keys = file.metadata().file_metadata().key_value_metadata().unwrap();
    assert_eq!(Vec::from_iter(keys.iter().map(|pair| &pair.key)), ["org.apache.spark.version"]);
    for column in file.metadata().row_group(0).columns() {
        assert_eq!((column.statistics(), column.offset_index_offset()), (None, None));
    }
}
