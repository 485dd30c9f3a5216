//! What the journal keeps about a batch, so that any later run can finish it.

use bricksink_schema::Schema;
use bricksink_sink::RecordSet;
use bricksink_sql::StatementId;
use bricksink_volumes::VolumePath;
use serde::{Deserialize, Serialize};

use crate::change::Shape;
use crate::staging::StagedFile;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The batch's folder in the staging volume.
    pub(super) folder: String,
    /// The table's columns when the rows were staged.
    pub(super) schema: Schema,
    /// The local files that hold the rows, in input order.
    pub(super) files: Vec<StagedFile>,
    /// The records that those rows are, unless they are just the accepted ones.
    pub(super) staged: Option<RecordSet>,
    /// What is left to do, last part first. `None` until the first step is made.
    pub(super) parts: Option<Vec<RecordSet>>,
    /// Changes that must not be folded into the ones before them.
    pub(super) cuts: RecordSet,
    /// The statement that comes next, or is under way.
    pub(super) step: Option<Step>,
    /// How many sets of files were made after the first. It keeps their names apart.
    pub(super) rewrites: u32,
}

/// One statement, and the records that it settles.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) records: RecordSet,
    pub(super) files: Vec<StagedFile>,
    /// For a keyed mode.
    pub(super) shape: Option<Shape>,
    pub(super) attempt: Attempt,
    /// The folder of the last attempt, for the modes in which each has its own.
    pub(super) attempt_folder: Option<String>,
    /// Whether an attempt whose outcome is unknown may have committed.
    pub(super) in_doubt: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Attempt {
    /// None is under way.
    Idle,
    /// It may have been sent, but its id is not known.
    Submitting,
    Running(StatementId),
    /// It wrote this many rows, which is not what the files hold.
    Miscounted(u64),
}

impl Plan {
    pub(crate) fn new(folder: &VolumePath, schema: &Schema, files: Vec<StagedFile>) -> Self {
        Self {
            folder: folder.to_string(),
            schema: schema.clone(),
            files,
            staged: None,
            parts: None,
            cuts: RecordSet::default(),
            step: None,
            rewrites: 0,
        }
    }

    pub(super) fn next_prefix(&mut self) -> String {
        self.rewrites += 1;
        format!("step{}", self.rewrites)
    }

    /// The records that come next. It is empty only when nothing is left.
    pub(super) fn next_part(&self) -> RecordSet {
        self.parts.iter().flatten().rfind(|part| !part.is_empty()).cloned().unwrap_or_default()
    }

    /// Takes records that are settled out of what is left to do.
    pub(super) fn remove(&mut self, settled: &RecordSet) {
        if let Some(parts) = &mut self.parts {
            parts.iter_mut().for_each(|part| *part = part.without(settled));
            parts.retain(|part| !part.is_empty());
        }
    }
}

impl Step {
    pub(super) fn new(records: RecordSet, files: Vec<StagedFile>, shape: Option<Shape>) -> Self {
        Self {
            records,
            files,
            shape,
            attempt: Attempt::Idle,
            attempt_folder: None,
            in_doubt: false,
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }
}
