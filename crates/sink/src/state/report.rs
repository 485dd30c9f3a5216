//! What a pipeline remembers, for showing to its user.

use std::collections::BTreeSet;

use bricksink_source::{RememberedFile, remembered_files};
use serde::Serialize;

use super::locked::JOURNAL_FILE;
use super::{Lane, PipelineFolder};
use crate::journal::read_ledger;
use crate::{BatchId, Result};

/// What a pipeline remembers.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct StateReport {
    /// The route that the pipeline used last.
    pub route: Option<String>,
    /// The files that were loaded, wholly or in part.
    pub files: Vec<RememberedFile>,
    /// The batches that the next run will settle first.
    pub unfinished: Vec<UnfinishedBatch>,
    /// The route of a replay that has something left to finish or to tidy, letters or not.
    #[serde(skip)]
    pub interrupted_replay: Option<String>,
}

/// A batch that may or may not have landed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct UnfinishedBatch {
    /// Its id.
    pub id: BatchId,
    /// The route that must finish it.
    pub route: String,
    /// How many records it holds.
    pub records: u64,
    /// Where they came from.
    pub inputs: BTreeSet<String>,
}

impl PipelineFolder {
    /// Reads the journals as they are now. This is safe beside a running pipeline.
    pub fn report(&self) -> Result<StateReport> {
        let mut report = StateReport::default();
        for lane in [Lane::Load, Lane::Replay] {
            let journal = self.lane_path(lane).join(JOURNAL_FILE);
            let Some(ledger) = read_ledger(&*self.disk, &journal)? else { continue };
            let is_tidy = ledger.notes.is_empty()
                && ledger.unsettled.is_empty()
                && ledger.unreleased.is_empty();
            if lane == Lane::Replay && !is_tidy {
                report.interrupted_replay.clone_from(&ledger.route);
            }
            report.route = report.route.or(ledger.route);
            report.files.extend(remembered_files(&ledger.checkpoint));
            report.unfinished.extend(ledger.unsettled.iter().map(|unsettled| UnfinishedBatch {
                id: unsettled.batch.id.clone(),
                route: unsettled.batch.route.clone(),
                records: unsettled.batch.records(),
                inputs: unsettled.batch.spans.iter().map(|span| span.input.name.clone()).collect(),
            }));
        }
        Ok(report)
    }
}
