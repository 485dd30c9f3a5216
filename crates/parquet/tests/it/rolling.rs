use std::ops::Range;
use std::sync::Arc;
use std::{fs, thread};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, TimestampNanosecondArray};
use bricksink_parquet::{ClosedFile, Encoder, ErrorKind, RollingWriter, Settings};

use crate::{open, read, write};

fn column(name: &str, range: Range<i64>) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values(range));
    RecordBatch::try_from_iter([(name, values)]).unwrap()
}

fn ids(range: Range<i64>) -> RecordBatch {
    column("id", range)
}

fn ids_in(files: &[ClosedFile]) -> Vec<i64> {
    let values = |file| read(file).column(0).as_primitive::<Int64Type>().values().to_vec();
    files.iter().flat_map(values).collect()
}

fn encoder() -> Encoder {
    Encoder::new(ids(0..0).schema(), &Settings::staging()).unwrap()
}

#[test]
fn files_roll_by_size_and_describe_themselves() {
    let folder = tempfile::tempdir().unwrap();
    let batches: Vec<_> = (0..20).map(|n| ids(n * 1000..(n + 1) * 1000)).collect();
    let files = write(&batches, folder.path(), 30_000);
    assert!((2..20).contains(&files.len()), "{files:?}");
    assert_eq!(ids_in(&files), Vec::from_iter(0..20_000));
    for (number, file) in files.iter().enumerate() {
        assert_eq!(file.name, format!("part-{number:05}.parquet"));
        assert_eq!(file.bytes, fs::metadata(&file.path).unwrap().len());
        assert_eq!(file.rows as i64, open(file).metadata().file_metadata().num_rows());
    }
}

#[test]
fn row_groups_from_many_threads_keep_the_order_of_appending() {
    let folder = tempfile::tempdir().unwrap();
    let encoder = encoder();
    let workers = Vec::from_iter((0..4).map(|n| {
        let encoder = encoder.clone();
        thread::spawn(move || encoder.encode(&ids(n * 40_000..(n + 1) * 40_000)).unwrap())
    }));
    let mut writer = RollingWriter::new(encoder, folder.path().into(), "part", u64::MAX);
    for worker in workers {
        assert_eq!(writer.append(worker.join().unwrap()).unwrap(), None);
    }
    assert_eq!(ids_in(&[writer.close().unwrap().unwrap()]), Vec::from_iter(0..160_000));
}

#[test]
fn small_batches_share_a_row_group_and_keep_their_place() {
    let folder = tempfile::tempdir().unwrap();
    let batches = [0..5, 5..9, 9..40_000, 40_000..40_001, 40_001..40_003].map(ids);
    let files = write(&batches, folder.path(), u64::MAX);
    let groups = open(&files[0]).metadata().row_groups().to_vec();
    assert_eq!(Vec::from_iter(groups.iter().map(|group| group.num_rows())), [9, 39_991, 3]);
    assert_eq!(ids_in(&files), Vec::from_iter(0..40_003));
}

#[test]
fn large_batches_of_mostly_nulls_share_a_row_group() {
    let folder = tempfile::tempdir().unwrap();
    let values = || (0..100_000).map(|n| (n % 100 == 7).then_some(n));
    let column: ArrayRef = Arc::new(Int64Array::from_iter(values()));
    let batch = RecordBatch::try_from_iter([("id", column)]).unwrap();
    let files = write(&vec![batch; 2], folder.path(), u64::MAX);
    assert_eq!(open(&files[0]).metadata().num_row_groups(), 1);
    let read = read(&files[0]);
    assert!(read.column(0).as_primitive::<Int64Type>().iter().eq(values().chain(values())));
}

#[test]
fn a_wide_table_rolls_before_its_footer_grows_large() {
    let folder = tempfile::tempdir().unwrap();
    let columns = (0..1000).map(|n| (format!("c{n}"), ids(0..128).column(0).clone()));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let files = write(&vec![batch; 20], folder.path(), u64::MAX);
    assert_eq!(Vec::from_iter(files.iter().map(|file| file.rows)), [16 * 128, 4 * 128]);
}

#[test]
fn no_rows_make_no_file() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(write(&[ids(0..0)], folder.path(), 1), []);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_dropped_writer_leaves_no_unreadable_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = RollingWriter::new(encoder(), folder.path().into(), "part", u64::MAX);
    writer.append(encoder().encode(&ids(0..5)).unwrap()).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    drop(writer);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn an_existing_file_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = write(&[ids(0..5)], folder.path(), 1);
    let mut writer = RollingWriter::new(encoder(), folder.path().into(), "part", 1);
    let error = writer.append(encoder().encode(&ids(5..9)).unwrap()).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Io, Some(earlier[0].path.as_path())));
    assert_eq!(ids_in(&earlier), [0, 1, 2, 3, 4]);
}

#[test]
fn other_schemas_are_refused() {
    let other = column("other", 0..5);
    assert_eq!(encoder().encode(&other).unwrap_err().kind(), ErrorKind::SchemaMismatch);

    let row_group = Encoder::new(other.schema(), &Settings::staging()).unwrap().encode(&other);
    let mut writer = RollingWriter::new(encoder(), "unused".into(), "part", 1);
    assert_eq!(writer.append(row_group.unwrap()).unwrap_err().kind(), ErrorKind::SchemaMismatch);
}

#[test]
fn a_type_that_spark_refuses_is_refused_at_the_start() {
    let nanos: ArrayRef = Arc::new(TimestampNanosecondArray::from(vec![1]));
    let batch = RecordBatch::try_from_iter([("at", nanos)]).unwrap();
    let error = Encoder::new(batch.schema(), &Settings::staging()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnsupportedSchema);
    assert!(error.to_string().starts_with("column at:"), "{error}");
}
