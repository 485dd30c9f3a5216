//! When files close, where they wait, and what happens when they cannot leave.

use std::path::PathBuf;
use std::time::Duration;

use bricksink_sink::Result;
use bricksink_source::WhenFull;
use serde::{Deserialize, Serialize};

use crate::wrong;

/// How a run stages and uploads. Unlike an [`Intent`](crate::Intent), these also apply to the
/// files that an earlier run left.
#[derive(Debug, Clone)]
pub struct Settings {
    /// When a file closes.
    pub rolling: Rolling,
    /// What becomes of open files when the run ends.
    pub at_shutdown: AtShutdown,
    /// Where files wait, in a folder of the pipeline's own. By default, in its state folder.
    pub staging_dir: Option<PathBuf>,
    /// The most input that is staged with one sync. It does not shape files, and only needs to be
    /// large enough for syncs to cost little and small enough for uploads to start early.
    pub batch_bytes: u64,
    /// How many files are made at once. Each may hold a Parquet row group.
    pub assemblers: usize,
    /// The size of the buffer through which local files are written.
    pub write_buffer_bytes: usize,
    /// What happens to new records while uploads are behind or the disk is short.
    pub when_full: WhenFull,
    /// The staged bytes of closed files at which uploads are behind.
    pub max_backlog_bytes: u64,
    /// The free bytes under which the staging disk is short.
    pub min_free_bytes: u64,
    /// Whether an outage is waited out. Otherwise it ends the run, and the files stay staged.
    pub waits_out_outages: bool,
    /// The pause before a failed upload is tried again.
    pub retry_interval: Duration,
    /// Sets aside a file that keeps failing, for any reason, so that the run goes on.
    pub dead_lettering: Option<DeadLettering>,
    /// How often empty staging folders are removed: from 10 s to a day.
    pub cleanup_interval: Duration,
    /// How many of them are removed before uploads get a turn: from 10 to 10,000.
    pub cleanup_batch: usize,
}

/// When a file closes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rolling {
    /// The size of its records before compression. Only a single record can exceed it.
    pub max_bytes: u64,
    /// The time since its first record.
    pub max_age: Duration,
    /// The time since its last record.
    pub max_idle: Duration,
    /// The number of open files past which the oldest closes.
    pub max_open_files: usize,
}

/// What becomes of open files when a run ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AtShutdown {
    /// They are closed and uploaded.
    #[default]
    Upload,
    /// They stay open for the next run, and their records stay pending.
    Leave,
}

/// When and where a file that cannot be uploaded is set aside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLettering {
    /// How many uploads of it may fail.
    pub attempts: u32,
    /// Where it goes. By default, `failed-files` in the pipeline's state folder.
    pub dir: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rolling: Rolling::default(),
            at_shutdown: AtShutdown::default(),
            staging_dir: None,
            batch_bytes: 32 << 20,
            assemblers: 2,
            write_buffer_bytes: 64 << 10,
            when_full: WhenFull::Block,
            max_backlog_bytes: 1 << 30,
            min_free_bytes: 1 << 30,
            waits_out_outages: false,
            retry_interval: Duration::from_secs(5),
            dead_lettering: None,
            cleanup_interval: Duration::from_secs(300),
            cleanup_batch: 1000,
        }
    }
}

impl Default for Rolling {
    fn default() -> Self {
        Self {
            max_bytes: 32 << 20,
            max_age: Duration::from_secs(300),
            max_idle: Duration::from_secs(30),
            max_open_files: 100,
        }
    }
}

impl Default for DeadLettering {
    fn default() -> Self {
        Self { attempts: 20, dir: None }
    }
}

impl Settings {
    /// Fails on a value outside its range.
    pub fn validate(&self) -> Result<()> {
        // The upper size leaves room under the Files API's 5 GiB for data that does not compress.
        let problem = if !(1..=4 << 30).contains(&self.rolling.max_bytes) {
            "--max-file-size must be between 1 byte and 4 GiB"
        } else if self.rolling.max_open_files == 0 {
            "--max-open-files must be at least 1"
        } else if self.assemblers == 0 {
            "at least one thread must make files"
        } else if !(1..=16 << 20).contains(&self.write_buffer_bytes) {
            "--write-buffer must be between 1 byte and 16 MiB"
        } else if self.dead_lettering.as_ref().is_some_and(|it| it.attempts == 0) {
            "--max-upload-attempts must be at least 1"
        } else if !(10..=86_400).contains(&self.cleanup_interval.as_secs()) {
            "--cleanup-interval must be between 10 and 86,400 seconds"
        } else if !(10..=10_000).contains(&self.cleanup_batch) {
            "--cleanup-batch must be between 10 and 10,000"
        } else {
            return Ok(());
        };
        Err(wrong(problem))
    }
}

impl Rolling {
    /// How late a record may be staged, or a file closed.
    pub(crate) fn precision(&self) -> Duration {
        let quarter = self.max_age.min(self.max_idle) / 4;
        quarter.clamp(Duration::from_millis(10), Duration::from_secs(1))
    }

    /// The size of a run. Files end between runs, so this is how far short of its size one can be.
    pub(crate) fn run_bytes(&self) -> usize {
        (self.max_bytes / 8).min(1 << 20) as usize
    }
}
