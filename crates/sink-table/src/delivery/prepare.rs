//! Makes the next step from the records that are left.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field, Schema};
use arrow_select::filter::filter_record_batch;
use bricksink_sink::{Context, ErrorKind, Result, blocking};
use parquet::arrow::ArrowWriter;

use super::{Delivery, Step};
use crate::Mode;
use crate::change::{ChangeIndex, Round, source_rows};
use crate::staging::{self, FILE_BYTES, Rewriter, StagedFile, StagedRows, UNWRITABLE};
use crate::table::{ROW, guards};

impl Delivery {
    pub(super) async fn prepare_step(&mut self) -> Result<Step> {
        let part = self.plan.next_part();
        if self.mode() == Mode::Replace {
            self.check_replace()?;
        }
        if !self.mode().has_keys() && !part.is_empty() && part == self.staged() {
            return self.step_of(part, self.plan.files.clone());
        }
        self.is_uploaded = false;
        let (prefix, staged) = (self.plan.next_prefix(), self.staged_rows());
        if !self.mode().has_keys() {
            let (rows, is_claimed) = (self.rows_of(&part), self.appends_claims());
            let files = blocking(move || match is_claimed {
                true => copy_each_file(&staged, &rows, &prefix),
                false => copy_rows(&staged, &rows, (&prefix, FILE_BYTES), false),
            });
            return self.step_of(part, files.await?);
        }
        let index = self.change_index().await?;
        let guards = guards(&self.columns, &self.connection.target.view().constraints, self.mode());
        let (waiting, cuts) = (self.rows_of(&part), self.rows_of(&self.plan.cuts));
        let (round, index) =
            blocking(move || Ok((Round::fold(&index, &guards, &waiting, &cuts), index))).await?;
        let taken = |(record, is_taken): (u64, bool)| is_taken.then_some(record);
        let records = self.staged().iter().zip(&round.taken).filter_map(taken).collect();
        let (columns, shape) = (Arc::clone(&self.columns), round.shape.clone());
        let files =
            blocking(move || source_rows::write((&round, &index), (&staged, &columns), &prefix));
        Ok(Step::new(records, files.await?, Some(shape)))
    }

    pub(super) async fn change_index(&mut self) -> Result<Arc<ChangeIndex>> {
        if let Some(index) = &self.index {
            return Ok(Arc::clone(index));
        }
        let (staged, columns) = (self.staged_rows(), Arc::clone(&self.columns));
        let ignore_nulls = self.connection.intent.ignore_nulls;
        let index = blocking(move || ChangeIndex::read(&staged, &columns, ignore_nulls)).await?;
        Ok(Arc::clone(self.index.insert(Arc::new(index))))
    }
}

/// Writes some of the staged rows to new files, perhaps each with its number. This blocks.
pub(super) fn copy_rows(
    staged: &StagedRows,
    wanted: &BooleanBuffer,
    (prefix, file_bytes): (&str, u64),
    is_numbered: bool,
) -> Result<Vec<StagedFile>> {
    let number = is_numbered.then(|| Arc::new(Field::new(ROW, DataType::Int64, false)));
    let schema = Arc::new(Schema::new(
        staged.schema.fields().iter().cloned().chain(number).collect::<Vec<_>>(),
    ));
    let mut files = Rewriter::new(&staged.folder, prefix, Arc::clone(&schema), file_bytes)?;
    if wanted.count_set_bits() == 0 {
        return write_empty_file(staged, prefix).map(|file| vec![file]);
    }
    let encoder = files.encoder.clone();
    let pick = |first: usize, rows: RecordBatch| {
        let wanted = BooleanArray::new(wanted.slice(first, rows.num_rows()), None);
        let numbers = first as i64..(first + rows.num_rows()) as i64;
        let numbers =
            is_numbered.then(|| Arc::new(Int64Array::from_iter_values(numbers)) as ArrayRef);
        let columns = rows.columns().iter().cloned().chain(numbers).collect();
        let picked = RecordBatch::try_new(Arc::clone(&schema), columns)
            .and_then(|rows| filter_record_batch(&rows, &wanted));
        staging::encode(&encoder, &picked.or_fail(ErrorKind::Storage, UNWRITABLE)?)
    };
    let is_wanted =
        |rows: std::ops::Range<usize>| wanted.slice(rows.start, rows.len()).count_set_bits() > 0;
    staged.scan(None, is_wanted, pick, |group| files.append(group))?;
    files.finish()
}

/// Like [`copy_rows`], but the wanted rows of each file stay together and alone.
fn copy_each_file(
    staged: &StagedRows,
    wanted: &BooleanBuffer,
    prefix: &str,
) -> Result<Vec<StagedFile>> {
    let (mut copies, mut first) = (Vec::new(), 0);
    for (number, file) in staged.files.iter().enumerate() {
        let wanted = wanted.slice(first, file.rows as usize);
        first += wanted.len();
        if wanted.count_set_bits() > 0 {
            let (folder, schema) = (staged.folder.clone(), Arc::clone(&staged.schema));
            let alone = StagedRows { folder, files: vec![file.clone()], schema };
            copies.extend(copy_rows(
                &alone,
                &wanted,
                (&format!("{prefix}-{number}"), u64::MAX),
                false,
            )?);
        }
    }
    Ok(copies)
}

/// Even a statement that empties a table reads a file, because removing that file is how we keep it
/// from running late.
fn write_empty_file(staged: &StagedRows, prefix: &str) -> Result<StagedFile> {
    let name = format!("{prefix}-00000.parquet");
    let file = File::create(staged.folder.join(&name)).or_fail(ErrorKind::Storage, UNWRITABLE)?;
    let written =
        ArrowWriter::try_new(file, Arc::clone(&staged.schema), None).and_then(ArrowWriter::close);
    written.or_fail(ErrorKind::Storage, UNWRITABLE)?;
    staging::sync(&staged.folder, &name)?;
    Ok(StagedFile { name, rows: 0, staged_as: None })
}
