use std::io::Write;
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::{fmt, io};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result as ParquetResult;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use crate::error::Result;
use crate::waiting::SmallBatch;
use crate::{Error, ErrorKind, Settings, tuning, types};

/// Row groups after which the columns are sampled again, since data changes over a long input.
const ROW_GROUPS_PER_PLAN: usize = 64;

/// Gives the values of the column at an index.
type Columns<'a> = &'a dyn Fn(usize) -> std::result::Result<ArrayRef, ArrowError>;

/// Turns batches of one schema into row groups. Clones are cheap and can work side by side.
#[derive(Debug, Clone)]
pub struct Encoder {
    shared: Arc<Shared>,
}

/// One batch, ready for [`RollingWriter::append`](crate::RollingWriter).
pub struct RowGroup {
    schema: SchemaRef,
    rows: u64,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Encoded(Vec<ArrowColumnChunk>),
    /// Waits to be encoded together with its neighbours.
    Small(SmallBatch),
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
    /// One for each column, because a writer takes up to a megabyte before its first value, and a
    /// factory makes all of its writers at once.
    factories: Arc<[ArrowRowGroupWriterFactory]>,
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
        let shared = Shared {
            parquet_schema: parquet_schema(&schema).map_err(Error::encoding)?,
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

    /// Encodes and compresses a batch as one row group. A small batch is left for the writer, which
    /// joins it with the next ones, so batches of a megabyte or more make the best use of threads.
    ///
    /// # Errors
    ///
    /// If the batch has other columns than the encoder's schema.
    pub fn encode(&self, batch: &RecordBatch) -> Result<RowGroup> {
        self.check_schema(batch.schema_ref())?;
        let content = || match SmallBatch::new(batch)? {
            Some(small) => Ok(Content::Small(small)),
            None => {
                keep_codec_memory();
                let column = |index| Ok(batch.column(index).clone());
                self.encode_columns(batch.num_rows(), &column).map(Content::Encoded)
            }
        };
        let content = content().map_err(Error::encoding)?;
        Ok(RowGroup { schema: self.schema().clone(), rows: batch.num_rows() as u64, content })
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
    ) -> ParquetResult<SerializedFileWriter<W>> {
        let Shared { parquet_schema, settings, .. } = &*self.shared;
        let properties = Arc::new(settings.properties.clone().build());
        SerializedFileWriter::new(out, parquet_schema.root_schema_ptr(), properties)
    }

    pub(crate) fn encode_columns(
        &self,
        rows: usize,
        column: Columns<'_>,
    ) -> ParquetResult<Vec<ArrowColumnChunk>> {
        let factories = self.factories_for(rows, column)?;
        let mut chunks = Vec::with_capacity(self.shared.parquet_schema.num_columns());
        for (index, (field, factory)) in self.schema().fields().iter().zip(&*factories).enumerate()
        {
            // The row group's number matters only to encryption.
            let writers = factory.create_column_writers(0)?;
            for (leaf, mut writer) in compute_leaves(field, &column(index)?)?.iter().zip(writers) {
                writer.write(leaf)?;
                // Closing at once lets the next column reuse this one's buffers while in cache.
                chunks.push(writer.close()?);
            }
        }
        Ok(chunks)
    }

    fn factories_for(
        &self,
        rows: usize,
        column: Columns<'_>,
    ) -> ParquetResult<Arc<[ArrowRowGroupWriterFactory]>> {
        let sampled_rows = rows.min(tuning::SAMPLE_VALUES);
        let mut plan = self.shared.plan.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plan.as_mut()
            && plan.uses < ROW_GROUPS_PER_PLAN
            && sampled_rows < 2 * plan.sampled_rows
        {
            plan.uses += 1;
            return Ok(plan.factories.clone());
        }
        let fields = self.schema().fields().iter().enumerate();
        let factories = fields.map(|(index, field)| self.factory(field, &column(index)?));
        let factories: Arc<[_]> = factories.collect::<ParquetResult<_>>()?;
        *plan = Some(Plan { factories: factories.clone(), sampled_rows, uses: 1 });
        Ok(factories)
    }

    fn factory(
        &self,
        field: &FieldRef,
        sample: &ArrayRef,
    ) -> ParquetResult<ArrowRowGroupWriterFactory> {
        let alone = Arc::new(Schema::new([field.clone()]));
        let schema = parquet_schema(&alone)?;
        let properties = tuning::tune(&self.shared.settings, &schema, sample);
        let (root, properties) = (schema.root_schema_ptr(), Arc::new(properties.build()));
        let model = SerializedFileWriter::new(io::sink(), root, properties)?;
        Ok(ArrowRowGroupWriterFactory::new(&model, alone))
    }
}

/// zstd takes its memory from `malloc`, anew for each column chunk. glibc hands that back to the
/// kernel every time, at a tenth of a wide table's cost, unless it has once freed a larger block.
fn keep_codec_memory() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(zstd::bulk::compress(&vec![0; 256 << 10], 1)));
}

/// Coercion gives the inner levels of lists and maps the names that the format prescribes.
pub(crate) fn parquet_schema(schema: &Schema) -> ParquetResult<SchemaDescriptor> {
    ArrowSchemaConverter::new().with_coerce_types(true).convert(schema)
}

impl RowGroup {
    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }
}

impl fmt::Debug for RowGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowGroup").field("rows", &self.rows).finish_non_exhaustive()
    }
}
