//! Chunks of input to staged rows. This runs on the engine's worker threads.

mod tracker;

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use bricksink_parquet::RowGroup;
use bricksink_record::{Decoder, FieldUse, Inference, Reject};
use bricksink_sink::{Context, Encoded, Encoder, ErrorKind, Result};
use bricksink_source::{Chunk, Input};

use crate::sink::Connection;
use crate::table::View;
use crate::{Mode, NewFields, staging};

const UNCONVERTIBLE: &str = "could not convert the records";

/// One chunk's accepted records, as a Parquet row group.
pub struct Rows {
    pub(crate) view: Arc<View>,
    pub(crate) group: RowGroup,
    pub(crate) is_claimed: bool,
}

/// A chunk in the shape of the staged files.
pub(crate) struct Converted {
    pub(crate) rows: RecordBatch,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) fields: FieldUse,
}

/// Converts chunks of one layout for one view of the table.
pub(crate) struct Converter {
    view: Arc<View>,
    decoder: Decoder,
    run_id: String,
}

impl Converter {
    pub(crate) fn new(view: &Arc<View>, input: &Input, run_id: &str) -> Result<Self> {
        let columns = &view.columns;
        let decoder =
            Decoder::with_options(&columns.table, &input.layout, &input.rules, &columns.decoding);
        let decoder = decoder.or_fail(ErrorKind::Settings, UNCONVERTIBLE)?;
        Ok(Self { view: Arc::clone(view), decoder, run_id: run_id.to_owned() })
    }

    pub(crate) fn convert(&mut self, chunk: &Chunk) -> Result<Converted> {
        let decoded =
            self.decoder.decode(&chunk.records).or_fail(ErrorKind::Input, UNCONVERTIBLE)?;
        let (columns, count) = (&self.view.columns, decoded.batch.num_rows());
        let mut arrays = decoded.batch.columns().to_vec();
        if let Some(tracker) = columns.tracker() {
            arrays.push(tracker::column(tracker, chunk, &decoded.rejects, &self.run_id)?);
        }
        let flag = |rows: Option<BooleanBuffer>| -> ArrayRef {
            Arc::new(BooleanArray::new(
                rows.unwrap_or_else(|| BooleanBuffer::new_unset(count)),
                None,
            ))
        };
        arrays.extend(columns.flagged.iter().map(|column| flag(decoded.absent[*column].clone())));
        match columns.mode {
            Mode::Delete => arrays.push(flag(Some(BooleanBuffer::new_set(count)))),
            Mode::Merge | Mode::Update => arrays.push(flag(decoded.deleted)),
            Mode::Append | Mode::Replace => {}
        }
        let rows = RecordBatch::try_new(Arc::clone(&columns.arrow), arrays);
        let rows = rows.or_fail(ErrorKind::Input, UNCONVERTIBLE)?;
        Ok(Converted { rows, rejects: decoded.rejects, fields: decoded.fields })
    }

    fn encode_rows(&self, converted: Converted, chunk: &Chunk) -> Result<Encoded<Rows>> {
        let Converted { rows, rejects, fields } = converted;
        let piece = Rows {
            view: Arc::clone(&self.view),
            group: staging::encode(&self.view.encoder, &rows)?,
            is_claimed: chunk.span.claim().is_some(),
        };
        Ok(Encoded { piece, accepted: rows.num_rows(), rejects, fields })
    }
}

impl Encoder<Rows> for Converter {
    fn encode(&mut self, chunk: &Chunk) -> Result<Encoded<Rows>> {
        self.convert(chunk).and_then(|converted| self.encode_rows(converted, chunk))
    }
}

/// A [`Converter`] that follows a live table, and adds columns to it if the load says so.
pub(crate) struct TableEncoder {
    connection: Arc<Connection>,
    converter: Converter,
}

impl TableEncoder {
    pub(crate) fn new(connection: Arc<Connection>, input: &Input) -> Result<Self> {
        let converter = Converter::new(&connection.target.view(), input, &connection.run_id)?;
        Ok(Self { connection, converter })
    }

    fn convert(&mut self, chunk: &Chunk) -> Result<Converted> {
        let view = self.connection.target.view();
        if view.columns.table != self.converter.view.columns.table {
            self.converter = Converter::new(&view, &chunk.span.input, &self.connection.run_id)?;
        }
        self.converter.convert(chunk)
    }

    /// Says whether the chunk had any field to add.
    fn add_new_columns(&self, chunk: &Chunk) -> Result<bool> {
        let (input, columns) = (&chunk.span.input, &self.converter.view.columns);
        let infer = || {
            let mut inference = Inference::new(&input.rules)?;
            inference.observe(&input.layout, &chunk.records, 0)?;
            inference
                .additions(&columns.table, &columns.decoding)
                .map(|additions| (additions, inference))
        };
        let (additions, inference) =
            infer().or_fail(ErrorKind::Input, "could not find columns for the new fields")?;
        if !additions.is_empty() {
            self.connection
                .runtime
                .block_on(self.connection.target.add_columns(Some(&inference)))?;
        }
        Ok(!additions.is_empty())
    }
}

impl Encoder<Rows> for TableEncoder {
    fn encode(&mut self, chunk: &Chunk) -> Result<Encoded<Rows>> {
        let mut converted = self.convert(chunk)?;
        // A record that has only new fields is a reject until they are columns.
        let may_have_new = !converted.fields.ignored().is_empty() || !converted.rejects.is_empty();
        if self.connection.intent.new_fields == NewFields::Add
            && may_have_new
            && self.add_new_columns(chunk)?
        {
            converted = self.convert(chunk)?;
        }
        self.converter.encode_rows(converted, chunk)
    }
}
