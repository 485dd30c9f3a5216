//! All that is needed to make a file of staged runs, so that any later run can finish it.

use bricksink_parquet::FileSettings;
use bricksink_record::{Layout, Rules};
use bricksink_schema::Schema;
use bricksink_volumes::VolumePath;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::system_fields::SystemField;
use crate::{Compression, Level};

/// Runs share a file only if they have the same shape.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(crate) to: VolumePath,
    pub(crate) content: Content,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Content {
    /// The runs are the file's lines.
    Text { compression: Compression, level: Level, header: Option<String> },
    /// Each run is a line of [`Places`], then the records as they were read. They are converted
    /// when the file closes, since only then is its schema known.
    Parquet(Box<ParquetContent>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ParquetContent {
    pub(crate) layout: Layout,
    pub(crate) rules: Rules,
    pub(crate) columns: Option<Schema>,
    pub(crate) system_fields: Vec<SystemField>,
    pub(crate) settings: FileSettings,
    pub(crate) compression: Option<Compression>,
    pub(crate) level: Level,
    /// For the dead letters of rows that do not fit the inferred schema.
    pub(crate) letter_context: Value,
}

/// Where a run's records came from: inputs, each with line numbers.
pub(crate) type Places = Vec<(String, Vec<u64>)>;

impl Shape {
    pub(crate) fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(self).unwrap_or_default())
    }
}
