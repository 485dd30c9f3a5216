//! Converts a batch's records again when the table's columns have changed since they were staged.

use std::sync::Arc;

use bricksink_sink::{Batch, Context, Error, ErrorKind, Outcome, RecordSet, Result, blocking};

use super::Delivery;
use super::plan::{Attempt, Step};
use crate::Mode;
use crate::convert::Converter;
use crate::sink::Connection;
use crate::staging::{self, Rewriter, StagedFile};
use crate::table::{Columns, View};

struct Restaged {
    files: Vec<StagedFile>,
    records: RecordSet,
    /// With the records that the new columns cannot take.
    outcome: Outcome,
}

impl Delivery {
    pub(super) async fn has_table_changed(&self) -> Result<bool> {
        Ok(self.connection.target.refresh().await?.columns.table != self.plan.schema)
    }

    /// Brings the staged rows in line with the table, and says whether they were not. `must` means
    /// that the server has refused them as they are.
    pub(super) async fn follow_table(&mut self, must: bool) -> Result<bool> {
        let step = self.plan.step.clone();
        let was_sent =
            step.as_ref().is_some_and(|step| step.in_doubt || step.attempt != Attempt::Idle);
        if was_sent && !must {
            return Ok(false);
        }
        let target = &self.connection.target;
        let view = if must { target.refresh().await? } else { target.recent().await? };
        if view.columns.table == self.plan.schema {
            return Ok(false);
        }
        // A COPY in doubt may have landed. If the new rows go in one file under its first file's name,
        // they are skipped in just that case. Claims keep their names anyway.
        let copy_in_doubt = step
            .as_ref()
            .filter(|step| step.in_doubt && self.mode() == Mode::Append && !self.appends_claims());
        let keeps_name = copy_in_doubt
            .and_then(|step| step.files.first())
            .map(|file| file.remote_name().to_owned());
        let file_bytes = if keeps_name.is_some() { u64::MAX } else { self.file_bytes() };

        let left =
            self.plan.parts.iter().flatten().flat_map(RecordSet::iter).collect::<RecordSet>();
        let (connection, batch, outcome) =
            (Arc::clone(&self.connection), self.batch.clone(), self.outcome.clone());
        let (prefix, wanted, new_view) = (self.plan.next_prefix(), left.clone(), Arc::clone(&view));
        let restaged = blocking(move || {
            convert_again(&connection, &batch, (&new_view, &wanted), (&prefix, file_bytes), outcome)
        });
        let Some(restaged) = restaged.await? else {
            return if must || !self.still_fits(&view) {
                Err(self.cannot_follow())
            } else {
                Ok(false)
            };
        };
        if let Some(step) = &step {
            self.fence(step)
                .await
                .map_err(|failure| failure.into_error(&self.connection.server.table))?;
        }
        tracing::info!(
            "{} has changed, so a batch was converted again",
            self.connection.server.table
        );
        self.plan.remove(&left.without(&restaged.records));
        self.plan.schema = view.columns.table.clone();
        self.columns = Arc::new(Columns::new(&self.plan.schema, &self.connection.intent)?);
        (self.plan.files, self.plan.staged) = (restaged.files, Some(restaged.records));
        (self.outcome, self.plan.step, self.index, self.is_uploaded) =
            (restaged.outcome, None, None, false);
        if let Some(name) = keeps_name.filter(|_| !self.plan.next_part().is_empty()) {
            self.plan.step = Some(self.step_in_doubt(name).await?);
        }
        self.save().await?;
        Ok(true)
    }

    async fn step_in_doubt(&mut self, name: String) -> Result<Step> {
        let mut step = self.prepare_step().await?;
        let [only_file] = &mut step.files[..] else { return Err(self.cannot_follow()) };
        only_file.staged_as = Some(name);
        Ok(Step { in_doubt: true, ..step })
    }

    fn still_fits(&self, view: &View) -> bool {
        let fits = |staged: &bricksink_schema::Field| {
            view.columns
                .table
                .field(staged.name())
                .is_some_and(|now| now.data_type() == staged.data_type())
        };
        self.columns.data.iter().all(fits)
    }

    fn cannot_follow(&self) -> Error {
        let message = format!(
            "the columns of {} have changed, and the unfinished batch in {} neither fits them nor can \
             be converted again; change the table back, or give the batch up with `bricksink state \
             forget --unfinished`",
            self.connection.server.table,
            self.batch.folder().display()
        );
        Error::new(ErrorKind::Refused, message)
    }
}

/// `None` if some of the input has changed. This blocks.
fn convert_again(
    connection: &Connection,
    batch: &Batch,
    (view, wanted): (&Arc<View>, &RecordSet),
    (prefix, file_bytes): (&str, u64),
    mut outcome: Outcome,
) -> Result<Option<Restaged>> {
    let mut files = Rewriter::new(batch.folder(), prefix, view.columns.arrow.clone(), file_bytes)?;
    let mut records = RecordSet::default();
    for (first, span) in
        batch.spans().filter(|(first, span)| wanted.touches(*first..first + span.records))
    {
        let Some(chunk) = batch.reread(span)? else { return Ok(None) };
        let converted =
            Converter::new(view, &chunk.span.input, &connection.run_id)?.convert(&chunk)?;
        let mut accepted = RecordSet::from(first..first + span.records);
        let mut rejected = RecordSet::default();
        for reject in &converted.rejects {
            let record = first + reject.index as u64;
            rejected.insert(record);
            if wanted.contains(record) {
                outcome.refuse(
                    record,
                    reject.code.as_str(),
                    reject.column.as_deref(),
                    &reject.reason,
                );
            }
        }
        accepted = accepted.without(&rejected);
        let keep: arrow_array::BooleanArray =
            accepted.iter().map(|record| Some(wanted.contains(record))).collect();
        accepted
            .iter()
            .filter(|record| wanted.contains(*record))
            .for_each(|record| records.insert(record));
        let rows = arrow_select::filter::filter_record_batch(&converted.rows, &keep);
        files.append(staging::encode(
            &files.encoder,
            &rows.or_fail(ErrorKind::Storage, staging::UNWRITABLE)?,
        )?)?;
    }
    Ok(Some(Restaged { files: files.finish()?, records, outcome }))
}
