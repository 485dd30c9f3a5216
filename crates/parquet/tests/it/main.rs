//! Writes files through the public interface and reads them back.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod file_settings;
mod rolling;
mod values;

use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatch;
use bricksink_parquet::{ClosedFile, Encoder, RollingWriter, Settings};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

fn write(batches: &[RecordBatch], folder: &Path, file_bytes: u64) -> Vec<ClosedFile> {
    let encoder = Encoder::new(batches[0].schema(), &Settings::staging()).unwrap();
    let mut writer = RollingWriter::new(encoder.clone(), folder.into(), "part", file_bytes);
    let mut files = Vec::new();
    for batch in batches {
        files.extend(writer.append(encoder.encode(batch).unwrap()).unwrap());
    }
    files.extend(writer.close().unwrap());
    files
}

fn open(file: &ClosedFile) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(&file.path).unwrap()).unwrap()
}

fn read(file: &ClosedFile) -> RecordBatch {
    let mut batches = open(file).with_batch_size(file.rows as usize).build().unwrap();
    batches.next().unwrap().unwrap()
}
