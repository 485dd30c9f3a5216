//! Finds the rows for which the server refused a statement.

use std::collections::{BTreeMap, BTreeSet};

use bricksink_http::Disposition;
use bricksink_sink::{Error, ErrorKind, RecordSet, Result, blocking, random_name};
use bricksink_sql::Cluster;

use super::prepare::copy_rows;
use super::{Delivery, Step};
use crate::Mode;
use crate::failure::Failure;
use crate::sql::{self, Rule, Values, Violations};
use crate::staging::{FILE_BYTES, volume};

/// Enough to find a few bad rows in a million. Past it, the fault is unlikely to be in a few rows.
const MOST_HALVINGS: u32 = 64;
/// Keeps a warehouse's result under the inline limit.
const PAGE_ROWS: usize = 250_000;

/// A dead letter's code, column and reason.
type Cause = (&'static str, Option<String>, String);

impl Delivery {
    /// Changes the plan so that the next step gets further than this one did.
    pub(super) async fn isolate(
        &mut self,
        step: &Step,
        refusal: bricksink_sql::Error,
    ) -> Result<()> {
        // A step that is only half of a part has been searched already.
        let is_whole = self.plan.parts.as_ref().is_some_and(|parts| parts.len() == 1);
        let searched = async {
            self.fence(step).await?;
            if is_whole { self.search(step).await } else { Ok(BTreeMap::new()) }
        };
        let found = match searched.await {
            Ok(found) => found,
            // A constraint can use something that the query cannot supply, or fail on a row itself.
            Err(Failure::Statement(error)) if is_our_querys_fault(&error) => {
                tracing::debug!("could not search for refused rows: {error}");
                BTreeMap::new()
            }
            Err(failure) => return Err(failure.into_error(&self.connection.server.table)),
        };
        if !found.is_empty() {
            return self.set_aside(step, found).await;
        }
        if self.appends_claims() {
            return self.sift(step, refusal).await;
        }
        if step.records.len() == 1 {
            let reason = refusal.to_string();
            step.records
                .iter()
                .for_each(|record| self.outcome.refuse(record, "refused", None, &reason));
            self.plan.remove(&step.records);
            return Ok(());
        }
        self.halve(refusal)
    }

    /// Asks the server which of the step's rows break a constraint.
    async fn search(&mut self, step: &Step) -> Result<BTreeMap<u32, Cause>, Failure> {
        let connection = std::sync::Arc::clone(&self.connection);
        let view = connection.target.refresh().await?;
        let columns = std::sync::Arc::clone(&self.columns);
        let values =
            Values { columns: &columns, intent: &connection.intent, shape: step.shape.as_ref() };
        let Some(violations) = Violations::new(values, &view.constraints) else {
            return Ok(BTreeMap::new());
        };
        let files = if step.shape.is_some() {
            step.files.clone()
        } else {
            let (staged, rows) = (self.staged_rows(), self.rows_of(&step.records));
            blocking(move || copy_rows(&staged, &rows, ("search", FILE_BYTES), true)).await?
        };
        let folder = volume::join(&self.folder()?, &format!("search-{}", random_name()))?;
        connection.volume.upload_all(self.batch.folder(), &files, &folder).await?;
        let (server, source) = (&connection.server, sql::read_folder(folder.as_str()));
        let limit = if server.compute.is_cluster() { Cluster::MAX_ROWS } else { PAGE_ROWS };
        let mut found = BTreeMap::new();
        loop {
            let first = found.last_key_value().map_or(0, |(row, _)| row + 1);
            let page =
                server.query(&violations.query(&server.table, &source, first, limit)).await?;
            for cells in &page {
                let number = |cell: usize| cells.get(cell)?.as_ref()?.parse::<u32>().ok();
                let rule = number(1).and_then(|rule| violations.rules.get(rule as usize));
                let (row, rule) = number(0).zip(rule).ok_or_else(|| {
                    Error::new(ErrorKind::Refused, "the search for refused rows gave an odd result")
                })?;
                found.insert(row, cause(*rule));
            }
            if page.len() < limit {
                return Ok(found);
            }
        }
    }

    /// Refuses each row that is one record, and cuts each that stands for several.
    async fn set_aside(&mut self, step: &Step, mut found: BTreeMap<u32, Cause>) -> Result<()> {
        let mut cuts = BTreeSet::new();
        if step.shape.is_some() {
            let in_step = self.rows_of(&step.records);
            for key in self.change_index().await?.keys() {
                let rows: Vec<_> = key.filter(|row| in_step.value(*row as usize)).collect();
                if rows.len() > 1 && rows.iter().any(|row| found.remove(row).is_some()) {
                    cuts.insert(rows[rows.len() / 2]);
                }
            }
        }
        let mut refused = RecordSet::default();
        for (row, record) in (0..).zip(self.staged().iter()) {
            if cuts.contains(&row) {
                self.plan.cuts.insert(record);
            }
            if let Some((code, column, reason)) = found.get(&row) {
                self.outcome.refuse(record, code, column.as_deref(), reason);
                refused.insert(record);
            }
        }
        self.plan.remove(&refused);
        Ok(())
    }

    /// Puts the two halves of the next part in its place, the earlier one first.
    fn halve(&mut self, refusal: bricksink_sql::Error) -> Result<()> {
        let table = &self.connection.server.table;
        if self.mode() == Mode::Replace {
            let message =
                format!("{table} was not replaced: it refuses rows that no constraint explains");
            return Err(Error::new(ErrorKind::Abandoned, message).with_cause(refusal));
        }
        self.halvings += 1;
        if self.halvings > MOST_HALVINGS {
            let message = format!(
                "{table} refuses rows that no constraint explains, and {MOST_HALVINGS} halvings of the \
                 batch did not find them all; the next run goes on looking"
            );
            return Err(Error::new(ErrorKind::Refused, message).with_cause(refusal));
        }
        let part = self.plan.next_part();
        let first_half: RecordSet = part.iter().take(part.len() as usize / 2).collect();
        self.plan.remove(&first_half);
        self.plan.parts.get_or_insert_default().push(first_half);
        Ok(())
    }
}

fn is_our_querys_fault(error: &bricksink_sql::Error) -> bool {
    error.disposition() == Disposition::Permanent
        && error.kind() != bricksink_sql::ErrorKind::Permission
}

fn cause(rule: Rule<'_>) -> Cause {
    match rule {
        Rule::NotNull(field) => {
            let reason =
                "the column is NOT NULL, and the record inserts a row without a value for it";
            ("not_null", Some(field.name().to_owned()), reason.to_owned())
        }
        Rule::Check(check) => (
            "constraint",
            None,
            format!("the row breaks the constraint {}: {}", check.name, check.expression),
        ),
    }
}
