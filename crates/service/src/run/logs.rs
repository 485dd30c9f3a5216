//! Each pipeline's latest log lines.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde::Serialize;
use tracing::Level;

use super::status::{excerpt, lock, push_within};

/// The name of the `tracing` span around all that a pipeline does. Its message is the pipeline's name.
pub const PIPELINE_SPAN: &str = "pipeline";
const KEPT_LINES: usize = 50;

/// Each pipeline's latest log lines. A program's `tracing` subscriber fills it. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Logs(Arc<Mutex<BTreeMap<String, VecDeque<Line>>>>);

#[derive(Debug, Clone, Serialize)]
pub(super) struct Line {
    time: Timestamp,
    level: &'static str,
    message: String,
}

impl Logs {
    /// Keeps a message that was logged inside a [`PIPELINE_SPAN`].
    pub fn record(&self, pipeline: &str, level: Level, message: &str) {
        let line = Line {
            time: Timestamp::now(),
            level: level.as_str(),
            message: excerpt(message.as_bytes()),
        };
        push_within(lock(&self.0).entry(pipeline.to_owned()).or_default(), line, KEPT_LINES);
    }

    pub(super) fn of(&self, pipeline: &str) -> VecDeque<Line> {
        lock(&self.0).get(pipeline).cloned().unwrap_or_default()
    }
}
