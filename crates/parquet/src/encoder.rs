use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use crate::error::Result;
use crate::{Error, ErrorKind, Settings, tuning, types};

/// Row groups after which the columns are sampled again, since data changes over a long input.
const ROW_GROUPS_PER_PLAN: usize = 64;

/// Turns batches of one schema into row groups. Clones are cheap and can work side by side.
#[derive(Debug, Clone)]
pub struct Encoder {
    shared: Arc<Shared>,
}

/// One encoded and compressed batch, ready for [`RollingWriter::append`](crate::RollingWriter).
pub struct RowGroup {
    schema: SchemaRef,
    columns: Vec<ArrowColumnChunk>,
    rows: u64,
}

#[derive(Debug)]
struct Shared {
    arrow_schema: SchemaRef,
    parquet_schema: SchemaDescriptor,
    settings: Settings,
    plan: Mutex<Option<Plan>>,
}

/// The encoding and codec of each column. Parquet lets them differ between row groups.
#[derive(Debug)]
struct Plan {
    writers: Arc<ArrowRowGroupWriterFactory>,
    sampled_rows: usize,
    uses: usize,
}

impl Encoder {
    /// Prepares for batches of this schema.
    ///
    /// # Errors
    ///
    /// If a column has a type that Databricks cannot read, such as a nanosecond timestamp.
    pub fn new(schema: SchemaRef, settings: &Settings) -> Result<Self> {
        types::check_readable(&schema)?;
        // Coercion gives the inner levels of lists and maps the names that the format prescribes.
        let converter = ArrowSchemaConverter::new().with_coerce_types(true);
        let shared = Shared {
            parquet_schema: converter.convert(&schema).map_err(Error::encoding)?,
            arrow_schema: schema,
            settings: settings.clone(),
            plan: Mutex::new(None),
        };
        Ok(Self { shared: Arc::new(shared) })
    }

    /// The schema that batches must have.
    pub fn schema(&self) -> &SchemaRef {
        &self.shared.arrow_schema
    }

    /// Encodes a batch as one row group. Batches of a megabyte or more give the best speed and size.
    ///
    /// # Errors
    ///
    /// If the batch has other columns than the encoder's schema.
    pub fn encode(&self, batch: &RecordBatch) -> Result<RowGroup> {
        self.check_schema(batch.schema_ref())?;
        let columns = match batch.num_rows() {
            0 => Vec::new(),
            _ => self.encode_columns(batch).map_err(Error::encoding)?,
        };
        Ok(RowGroup { schema: self.schema().clone(), columns, rows: batch.num_rows() as u64 })
    }

    pub(crate) fn check_schema(&self, found: &SchemaRef) -> Result<()> {
        if Arc::ptr_eq(found, self.schema()) || found.fields() == self.schema().fields() {
            return Ok(());
        }
        let message = format!("expected the columns [{}], but got [{found}]", self.schema());
        Err(Error::new(ErrorKind::SchemaMismatch, message))
    }

    pub(crate) fn start_file<W: Write + Send>(
        &self,
        out: W,
    ) -> std::result::Result<SerializedFileWriter<W>, ParquetError> {
        self.file_writer(out, self.shared.settings.properties.clone())
    }

    fn file_writer<W: Write + Send>(
        &self,
        out: W,
        properties: WriterPropertiesBuilder,
    ) -> std::result::Result<SerializedFileWriter<W>, ParquetError> {
        let schema = self.shared.parquet_schema.root_schema_ptr();
        SerializedFileWriter::new(out, schema, Arc::new(properties.build()))
    }

    fn encode_columns(
        &self,
        batch: &RecordBatch,
    ) -> std::result::Result<Vec<ArrowColumnChunk>, ParquetError> {
        // The row group's number matters only to encryption.
        let mut writers = self.writers_for(batch)?.create_column_writers(0)?.into_iter();
        let mut chunks = Vec::with_capacity(writers.len());
        for (field, column) in self.schema().fields().iter().zip(batch.columns()) {
            for (leaf, mut writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
                // Closing at once lets the next column reuse this one's buffers while in cache.
                chunks.push(writer.close()?);
            }
        }
        Ok(chunks)
    }

    fn writers_for(
        &self,
        batch: &RecordBatch,
    ) -> std::result::Result<Arc<ArrowRowGroupWriterFactory>, ParquetError> {
        let Shared { arrow_schema, parquet_schema, settings, plan } = &*self.shared;
        let sampled_rows = batch.num_rows().min(tuning::SAMPLE_VALUES);
        let mut plan = plan.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plan.as_mut()
            && plan.uses < ROW_GROUPS_PER_PLAN
            && sampled_rows < 2 * plan.sampled_rows
        {
            plan.uses += 1;
            return Ok(plan.writers.clone());
        }
        let properties = tuning::tune(settings.properties.clone(), parquet_schema, batch);
        let file = self.file_writer(io::sink(), properties)?;
        let writers = Arc::new(ArrowRowGroupWriterFactory::new(&file, arrow_schema.clone()));
        *plan = Some(Plan { writers: writers.clone(), sampled_rows, uses: 1 });
        Ok(writers)
    }
}

impl RowGroup {
    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// How many bytes it adds to a file, apart from its entry in the footer.
    pub fn bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.close().bytes_written).sum()
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn append_to<W: Write + Send>(
        self,
        file: &mut SerializedFileWriter<W>,
    ) -> std::result::Result<(), ParquetError> {
        let mut row_group = file.next_row_group()?;
        for column in self.columns {
            column.append_to_row_group(&mut row_group)?;
        }
        row_group.close().map(drop)
    }
}

impl fmt::Debug for RowGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowGroup").field("rows", &self.rows).field("bytes", &self.bytes()).finish()
    }
}
