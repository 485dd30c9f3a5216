//! Runs one step's statement until its outcome is known.
//!
//! The API has no idempotency token, so a statement whose reply was lost may have committed, or may
//! yet. `COPY INTO` remembers its files, and is simply run again on the same ones. The other
//! statements give the same table when repeated at once, but must never run late over newer rows:
//! each attempt reads a folder of its own, which is removed before the next begins.

use std::time::Duration;

use bricksink_http::Disposition;
use bricksink_sink::{Error, ErrorKind, Result, random_name};
use bricksink_sql::{ErrorKind as SqlErrorKind, ResultSet, StatementId};
use bricksink_volumes::VolumePath;

use super::Delivery;
use super::plan::{Attempt, Step};
use crate::Mode;
use crate::failure::{self, Failure};
use crate::sql::{self, Values};
use crate::staging::volume;
use crate::table::tagged;

/// The pauses between a flush's three attempts.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(2)];
/// Losing to another writer is no fault of anyone's, so it gets more patience.
const MOST_CONFLICTS: u32 = 10;
/// Being told to wait uses up no attempt, for this long in all.
const LONGEST_THROTTLING: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) enum Verdict {
    Landed,
    /// Nothing was written, because of some of the rows.
    RowsRefused(bricksink_sql::Error),
    /// Nothing was written by this attempt, perhaps because the table has changed.
    TableDiffers(bricksink_sql::Error),
}

impl Delivery {
    pub(super) async fn attempt(&mut self, step: &mut Step) -> Result<Verdict> {
        if let Some(refusal) = self.screen(step).await? {
            return Ok(Verdict::RowsRefused(refusal));
        }
        let (mut pauses, mut conflicts, mut throttled) = (PAUSES.into_iter(), 0, Duration::ZERO);
        loop {
            let error = match self.try_once(step).await {
                Ok(()) => return Ok(Verdict::Landed),
                Err(Failure::Other(error)) => {
                    let pause = pauses.next().filter(|_| error.kind() == ErrorKind::Transient);
                    pause_after(error, pause).await?;
                    continue;
                }
                Err(Failure::Statement(error)) => error,
            };
            // While a known statement may be running, the only thing to do is to ask about it again.
            if !(error.may_still_run() && matches!(step.attempt, Attempt::Running(_))) {
                let was_sent = step.attempt != Attempt::Idle;
                step.in_doubt |= was_sent && error.disposition() == Disposition::OutcomeUnknown;
                step.attempt = Attempt::Idle;
                self.save_with(step).await?;
            }
            let pause = match error.kind() {
                SqlErrorKind::BadRow => return Ok(Verdict::RowsRefused(error)),
                SqlErrorKind::Schema => return Ok(Verdict::TableDiffers(error)),
                SqlErrorKind::MetadataChanged if self.has_table_changed().await? => {
                    return Ok(Verdict::TableDiffers(error));
                }
                SqlErrorKind::Conflict | SqlErrorKind::MetadataChanged => {
                    conflicts += 1;
                    let longest = 100 << conflicts.min(7);
                    (conflicts < MOST_CONFLICTS)
                        .then(|| Duration::from_millis(fastrand::u64(..longest)))
                }
                _ if error.retry_after().is_some() && throttled < LONGEST_THROTTLING => {
                    let pause = error
                        .retry_after()
                        .unwrap_or_default()
                        .clamp(SHORTEST_PAUSE, LONGEST_THROTTLING);
                    throttled += pause;
                    Some(pause)
                }
                SqlErrorKind::SourceGone => {
                    self.is_uploaded = false;
                    pauses.next()
                }
                // Running as long again would hold everything up for another half hour.
                SqlErrorKind::TimedOut => None,
                _ if error.disposition() == Disposition::Permanent => None,
                _ => pauses.next(),
            };
            pause_after(failure::of_statement(&self.connection.server.table, error), pause).await?;
        }
    }

    async fn try_once(&mut self, step: &mut Step) -> Result<(), Failure> {
        let id = match step.attempt.clone() {
            Attempt::Miscounted(written) => return Err(self.miscounted(step, written).into()),
            Attempt::Running(id) => id,
            attempt => {
                step.in_doubt |= attempt == Attempt::Submitting;
                step.attempt = Attempt::Idle;
                let Some(id) = self.submit(step).await? else { return Ok(()) };
                step.attempt = Attempt::Running(id.clone());
                self.save_with(step).await?;
                id
            }
        };
        let server = &self.connection.server;
        let result = server.compute.wait(&id, server.time_limit).await?;
        if let Some(written) = self.wrong_count(step, &result) {
            step.attempt = Attempt::Miscounted(written);
            self.save_with(step).await?;
            return Err(self.miscounted(step, written).into());
        }
        Ok(())
    }

    /// Uploads what is missing and sends the statement, if the step needs one.
    async fn submit(&mut self, step: &mut Step) -> Result<Option<StatementId>, Failure> {
        let connection = std::sync::Arc::clone(&self.connection);
        let (table, columns) = (&connection.server.table, std::sync::Arc::clone(&self.columns));
        let shape = step.shape.clone();
        let values =
            Values { columns: &columns, intent: &connection.intent, shape: shape.as_ref() };
        let text = if self.mode() == Mode::Append {
            let folder = if self.appends_claims() {
                connection.volume.shared_folder().clone()
            } else {
                self.folder()?
            };
            if !self.is_uploaded {
                connection.volume.upload_all(self.batch.folder(), &step.files, &folder).await?;
                self.is_uploaded = true;
            }
            sql::copy_into(table, values, (folder.as_str(), &step.files), &connection.copy_options)
        } else {
            self.fence(step).await?;
            let name = step.attempt_folder.insert(format!("attempt-{}", random_name()));
            let folder = volume::join(&self.folder()?, name)?;
            connection.volume.upload_all(self.batch.folder(), &step.files, &folder).await?;
            let source = connection
                .temporary_tables
                .source(sql::read_folder(folder.as_str()), &columns)
                .await?;
            let Some(text) = sql::write_from(table, values, &source) else { return Ok(None) };
            // Sent after another process has gone on, it would undo newer changes.
            self.batch.check_owned().await?;
            text
        };
        step.attempt = Attempt::Submitting;
        self.save_with(step).await?;
        let tag = step.attempt_folder.as_deref().unwrap_or(self.batch.id().as_str());
        Ok(Some(connection.server.compute.submit(&tagged(&text, tag)).await?))
    }

    /// Makes sure that no earlier attempt can still write: takes away what it reads, then waits for it
    /// if it had already begun.
    pub(super) async fn fence(&mut self, step: &Step) -> Result<(), Failure> {
        if step.in_doubt || step.attempt_folder.is_some() {
            self.is_uploaded = false;
            self.connection.volume.remove(&self.folder()?).await?;
        }
        self.connection.temporary_tables.drop_all().await?;
        let Some(tag) = step.attempt_folder.as_ref().filter(|_| step.in_doubt) else {
            return Ok(());
        };
        Ok(self.connection.server.wait_for_tagged(tag).await?)
    }

    pub(super) fn folder(&self) -> Result<VolumePath> {
        volume::parse(&self.plan.folder)
    }

    /// The number of rows that a statement wrote, if that cannot be right.
    fn wrong_count(&self, step: &Step, result: &ResultSet) -> Option<u64> {
        let (written, rows) = (result.count("num_affected_rows")?, step.rows());
        let is_right = match (self.mode(), &step.shape) {
            // Another process may have loaded any of the files.
            (Mode::Append, _) if self.appends_claims() => written <= rows,
            (Mode::Append, _) => written == rows || written == 0 && step.in_doubt,
            (Mode::Replace, _) => written == rows,
            // A key can match several rows, and a row that is old or has only keys changes nothing.
            (Mode::Merge, Some(shape)) => {
                let (columns, is_plain) =
                    (&self.columns, !shape.deletes && self.columns.sequence.is_none());
                written >= rows || !is_plain || columns.keys.len() == columns.data.len()
            }
            _ => true,
        };
        (!is_right).then_some(written)
    }

    fn miscounted(&self, step: &Step, written: u64) -> Error {
        let (table, rows, folder) = (&self.connection.server.table, step.rows(), &self.plan.folder);
        let message = format!(
            "{table} reports {written} rows written from files that hold {rows}. The files are kept in \
             {folder}; compare them with the table, then give the batch up with `bricksink state forget \
             --unfinished`"
        );
        Error::new(ErrorKind::Miscounted, message)
    }
}

/// Gives up with the error unless there is a pause left to take.
async fn pause_after(error: Error, pause: Option<Duration>) -> Result<()> {
    let Some(pause) = pause else { return Err(error) };
    tracing::info!("{}; trying again in {pause:?}", error.with_causes());
    tokio::time::sleep(pause).await;
    Ok(())
}
