//! Batches as JSON Lines, CSV or Parquet.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use bricksink_record::arrow_schema;
use bricksink_schema::Schema;
use bricksink_sink::{Context, ErrorKind, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::output::Sink;
use super::text::TextFormat;
use super::{ExportFormat, Exported};

/// A row group is held in memory until it ends.
const ROW_GROUP_BYTES: usize = 48 << 20;
/// A column with more distinct values than fit here gains little from a dictionary, at a high cost.
const DICTIONARY_BYTES: usize = 32 << 10;
const UNWRITABLE: &str = "could not write the export";

pub(super) struct Writer {
    columns: Schema,
    written: Exported,
    file: File,
}

enum File {
    Text(Sink, TextFormat),
    Parquet(Box<ArrowWriter<Sink>>),
}

impl Writer {
    pub(super) fn new(
        sink: Sink,
        format: ExportFormat,
        columns: &Schema,
        guards_formulas: bool,
    ) -> Result<Self> {
        let file = match format {
            ExportFormat::Jsonl => File::Text(sink, TextFormat::JsonLines),
            ExportFormat::Csv => File::Text(sink, TextFormat::Csv { guards_formulas }),
            ExportFormat::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()))
                    .set_dictionary_page_size_limit(DICTIONARY_BYTES);
                let writer =
                    ArrowWriter::try_new(sink, arrow_schema(columns), Some(properties.build()));
                File::Parquet(Box::new(writer.or_fail(ErrorKind::Storage, UNWRITABLE)?))
            }
        };
        Ok(Self { columns: columns.clone(), written: Exported::default(), file })
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.try_write(batch).or_fail(ErrorKind::Storage, UNWRITABLE)
    }

    /// Only this gives Parquet its footer, so an export that failed cannot be read as if whole.
    pub(super) fn finish(mut self) -> Result<Exported> {
        let finish = || {
            self.write_header_if_first()?;
            let mut sink = match self.file {
                File::Text(sink, _) => sink,
                File::Parquet(writer) => writer.into_inner()?,
            };
            sink.flush().map(|()| self.written)
        };
        finish().or_fail(ErrorKind::Storage, UNWRITABLE)
    }

    fn try_write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.write_header_if_first()?;
        self.written.rows += batch.num_rows() as u64;
        match &mut self.file {
            File::Text(sink, format) => {
                self.written.guarded_cells += format.write_rows(batch, &self.columns, sink)?;
            }
            File::Parquet(writer) => {
                writer.write(batch)?;
                if writer.memory_size() >= ROW_GROUP_BYTES {
                    writer.flush()?;
                }
            }
        }
        Ok(())
    }

    /// The header waits for a row or the end, so that a query that fails prints nothing.
    fn write_header_if_first(&mut self) -> io::Result<()> {
        if let (File::Text(sink, format), 0) = (&mut self.file, self.written.rows) {
            self.written.guarded_cells += format.write_header(&self.columns, sink)?;
        }
        Ok(())
    }
}
