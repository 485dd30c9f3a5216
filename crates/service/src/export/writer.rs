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
use super::{ExportFormat, Exported};
use crate::cells::{Cells, write_each, write_object};

const TEXT_BUFFER_BYTES: usize = 256 << 10;
/// A row group is held in memory until it ends.
const ROW_GROUP_BYTES: usize = 48 << 20;
/// What makes a spreadsheet read a cell as a formula, by OWASP's list.
const FORMULA_STARTS: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];
const UNWRITABLE: &str = "could not write the export";

pub(super) struct Writer {
    columns: Schema,
    rows: u64,
    file: File,
}

enum File {
    Text { sink: Sink, buffer: String, csv: Option<Csv> },
    Parquet(Box<ArrowWriter<Sink>>),
}

struct Csv {
    guards_formulas: bool,
    guarded_cells: u64,
}

impl Writer {
    pub(super) fn new(
        sink: Sink,
        format: ExportFormat,
        columns: &Schema,
        guards_formulas: bool,
    ) -> Result<Self> {
        let mut buffer = String::new();
        let file = match format {
            ExportFormat::Jsonl => File::Text { sink, buffer, csv: None },
            ExportFormat::Csv => {
                let mut csv = Csv { guards_formulas, guarded_cells: 0 };
                write_each(columns.fields().iter(), ["", "\n"], &mut buffer, |field, out| {
                    csv.write_cell(out, |out| out.push_str(field.name()));
                });
                File::Text { sink, buffer, csv: Some(csv) }
            }
            ExportFormat::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()));
                let writer =
                    ArrowWriter::try_new(sink, arrow_schema(columns), Some(properties.build()));
                File::Parquet(Box::new(writer.or_fail(ErrorKind::Storage, UNWRITABLE)?))
            }
        };
        Ok(Self { columns: columns.clone(), rows: 0, file })
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        let written = match &mut self.file {
            File::Text { sink, buffer, csv } => {
                let columns = Vec::from_iter(Cells::of_batch(batch, &self.columns));
                (0..batch.num_rows()).try_for_each(|row| {
                    match csv {
                        Some(csv) => csv.write_row(&columns, row, buffer),
                        None => write_object(columns.iter().copied(), row, buffer),
                    }
                    buffer.push('\n');
                    if buffer.len() >= TEXT_BUFFER_BYTES { drain(buffer, sink) } else { Ok(()) }
                })
            }
            File::Parquet(writer) => {
                let written = writer.write(batch);
                let is_full = writer.memory_size() >= ROW_GROUP_BYTES;
                written
                    .and_then(|()| if is_full { writer.flush() } else { Ok(()) })
                    .map_err(io::Error::from)
            }
        };
        written.or_fail(ErrorKind::Storage, UNWRITABLE)
    }

    /// Only this gives Parquet its footer, so an export that failed cannot be read as if whole.
    pub(super) fn finish(self) -> Result<Exported> {
        let (sink, csv) = match self.file {
            File::Text { mut sink, mut buffer, csv } => {
                (drain(&mut buffer, &mut sink).map(|()| sink), csv)
            }
            File::Parquet(writer) => (writer.into_inner().map_err(io::Error::from), None),
        };
        sink.and_then(|mut sink| sink.flush()).or_fail(ErrorKind::Storage, UNWRITABLE)?;
        Ok(Exported { rows: self.rows, guarded_cells: csv.map_or(0, |csv| csv.guarded_cells) })
    }
}

impl Csv {
    /// NULL is an empty cell, and empty text is `""`.
    fn write_row(&mut self, columns: &[(&str, Cells<'_>)], row: usize, out: &mut String) {
        write_each(columns.iter(), ["", ""], out, |(_, cells), out| match cells {
            // Readers pass over an empty line.
            _ if cells.is_null(row) && columns.len() == 1 => out.push_str("\"\""),
            _ if cells.is_null(row) => {}
            _ if cells.is_number() => cells.write_text(row, out),
            _ => self.write_cell(out, |out| cells.write_text(row, out)),
        });
    }

    fn write_cell(&mut self, out: &mut String, write: impl FnOnce(&mut String)) {
        let start = out.len();
        write(out);
        if self.guards_formulas && out[start..].trim_start_matches(' ').starts_with(FORMULA_STARTS)
        {
            out.insert(start, '\'');
            self.guarded_cells += 1;
        }
        // In some languages a spreadsheet splits at semicolons or tabs, where a formula could then start.
        if out.len() == start || out[start..].contains([',', '"', '\n', '\r', ';', '\t']) {
            let text = out.split_off(start).replace('"', "\"\"");
            out.extend(["\"", &text, "\""]);
        }
    }
}

fn drain(buffer: &mut String, sink: &mut Sink) -> io::Result<()> {
    sink.write_all(buffer.as_bytes()).map(|()| buffer.clear())
}
