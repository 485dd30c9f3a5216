//! The Parquet files that hold a table's rows.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field as ArrowField, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use uuid::Uuid;

use super::keys;
use crate::data::{Field, Rows, Type, arrays, same_name};
use crate::failure::Result;

pub(crate) type ParquetFile = ParquetRecordBatchReaderBuilder<File>;

/// A data file that no commit names yet. Dropping it removes the file.
pub(crate) struct NewFile {
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) rows: usize,
    path: Option<PathBuf>,
}

impl NewFile {
    /// Writes rows whose fields are the table's columns.
    pub(super) fn write(root: &Path, rows: &Rows) -> Result<Self> {
        let name = format!("part-{}.snappy.parquet", Uuid::new_v4());
        let file = File::create_new(root.join(&name))?;
        let mut new = Self { path: Some(root.join(&name)), name, size: 0, rows: rows.count };
        let schema =
            Arc::new(Schema::new(rows.fields.iter().map(stored_field).collect::<Vec<_>>()));
        // Nothing here skips files, so statistics and dictionaries would only slow writes down.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .build();
        let options =
            ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(&file, schema.clone(), options)?;
        writer.write(&rows.batch(schema)?)?;
        writer.close()?;
        file.sync_all()?;
        new.size = file.metadata()?.len();
        Ok(new)
    }

    pub(super) fn keep(&mut self) {
        self.path = None;
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            // A file left behind is harmless, and VACUUM removes it.
            let _ = fs::remove_file(path);
        }
    }
}

/// Reads `columns` of a data file. Columns added since it was written are NULL.
pub(super) fn read(path: &Path, columns: &[Field]) -> Result<Rows> {
    let file = open_parquet(path)?;
    let places = columns.iter().map(|column| file.schema().index_of(stored_name(column)).ok());
    let places: Vec<_> = places.collect();
    read_parquet(file, columns, &places)
}

/// Opens a file by its Parquet types alone, as Spark does.
pub(crate) fn open_parquet(path: &Path) -> Result<ParquetFile> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    Ok(ParquetFile::try_new_with_options(File::open(path)?, options)?)
}

/// Reads each of `fields` from the file's column at the same index in `places`, or as NULL.
pub(crate) fn read_parquet(
    file: ParquetFile,
    fields: &[Field],
    places: &[Option<usize>],
) -> Result<Rows> {
    let count = file.metadata().file_metadata().num_rows() as usize;
    let mut wanted: Vec<usize> = places.iter().flatten().copied().collect();
    wanted.sort_unstable();
    let mask = ProjectionMask::roots(file.parquet_schema(), wanted.iter().copied());
    let mut reader = file.with_projection(mask).with_batch_size(count.max(1)).build()?;
    let batch: Option<RecordBatch> = reader.next().transpose()?;
    let arrays = fields.iter().zip(places).map(|(field, place)| {
        match batch.as_ref().zip(place.and_then(|place| wanted.binary_search(&place).ok())) {
            Some((batch, index)) => by_name(batch.column(index), &field.data_type),
            None => Ok(arrays::nulls(&field.data_type, count)),
        }
    });
    Ok(Rows { fields: fields.to_vec(), arrays: arrays.collect::<Result<_>>()?, count })
}

/// Gives a stored array its type in memory. Struct fields added since it was written are NULL.
fn by_name(array: &ArrayRef, data_type: &Type) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), data_type, data_type.arrow()) {
        (DataType::Struct(stored), Type::Struct(fields), DataType::Struct(target)) => {
            let children = fields.iter().map(|field| {
                match stored.iter().position(|it| same_name(it.name(), stored_name(field))) {
                    Some(place) => by_name(array.as_struct().column(place), &field.data_type),
                    None => Ok(arrays::nulls(&field.data_type, array.len())),
                }
            });
            Arc::new(StructArray::try_new(target, children.collect::<Result<_>>()?, nulls)?)
        }
        (DataType::List(_), Type::Array(element), DataType::List(target)) => {
            let list = array.as_list::<i32>();
            let items = by_name(list.values(), element)?;
            Arc::new(ListArray::try_new(target, list.offsets().clone(), items, nulls)?)
        }
        (DataType::Map(..), Type::Map(key, value), DataType::Map(target, _)) => {
            let map = array.as_map();
            let pair = vec![by_name(map.keys(), key)?, by_name(map.values(), value)?];
            let DataType::Struct(names) = target.data_type().clone() else {
                return Ok(array.clone());
            };
            let entries = StructArray::try_new(names, pair, None)?;
            Arc::new(MapArray::try_new(target, map.offsets().clone(), entries, nulls, false)?)
        }
        (.., target) => arrays::convert(array, &target)?,
    })
}

/// The Arrow type that a value has outside this program.
pub(crate) fn stored_type(data_type: &Type) -> DataType {
    data_type.arrow_with(["metadata", "value"], &stored_field)
}

fn stored_name(field: &Field) -> &str {
    field.metadata_text(keys::PHYSICAL_NAME).unwrap_or(&field.name)
}

fn stored_field(field: &Field) -> ArrowField {
    let id = field.metadata.get(keys::COLUMN_ID);
    let metadata = id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
    ArrowField::new(stored_name(field), stored_type(&field.data_type), field.nullable)
        .with_metadata(metadata.into_iter().collect::<HashMap<_, _>>())
}
