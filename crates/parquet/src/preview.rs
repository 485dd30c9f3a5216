//! A look at any Parquet file.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error as StdError;
use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::Error;
use crate::error::Result;

/// A file's footer and first rows.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Preview {
    /// The columns.
    pub schema: SchemaRef,
    /// How many rows the file has.
    pub rows: i64,
    /// How many groups they are in.
    pub row_groups: usize,
    /// The format's major version.
    pub version: i32,
    /// The program that wrote the file.
    pub created_by: Option<String>,
    /// The names of the codecs in use.
    pub codecs: BTreeSet<String>,
    /// The footer's keys and values.
    pub metadata: BTreeMap<String, String>,
    /// The first rows.
    pub first_rows: RecordBatch,
}

impl Preview {
    /// Reads the footer, and up to `rows` rows.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, or is not Parquet.
    pub fn read(path: &Path, rows: usize) -> Result<Self> {
        Self::try_read(path, rows).map_err(|source| Error::reading(path, source))
    }

    fn try_read(
        path: &Path,
        rows: usize,
    ) -> std::result::Result<Self, Box<dyn StdError + Send + Sync>> {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
        let (footer, schema) = (reader.metadata().clone(), reader.schema().clone());
        let first = reader.with_limit(rows).with_batch_size(rows.max(1)).build()?.next();
        let file = footer.file_metadata();
        let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
        // A file does not record the level, which the library's name for a codec has in brackets.
        let codecs = chunks.map(|chunk| {
            let name = chunk.compression().to_string();
            name.split('(').next().unwrap_or_default().to_lowercase()
        });
        let pairs = file.key_value_metadata().into_iter().flatten().cloned();
        Ok(Self {
            first_rows: first.unwrap_or_else(|| Ok(RecordBatch::new_empty(schema.clone())))?,
            schema,
            rows: file.num_rows(),
            row_groups: footer.num_row_groups(),
            version: file.version(),
            created_by: file.created_by().map(str::to_owned),
            codecs: codecs.collect(),
            metadata: pairs.map(|pair| (pair.key, pair.value.unwrap_or_default())).collect(),
        })
    }
}
