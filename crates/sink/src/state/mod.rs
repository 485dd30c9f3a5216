//! The state folder: one folder for each host, destination and pipeline.
//!
//! ```text
//! main.default.events-default-1f0c9a…/
//!   pipeline.json      whose folder this is
//!   dlq/  spool/
//!   load/  replay/     each with a lock, a journal and batches/
//! ```

mod folder;
mod locked;
mod report;

pub use self::folder::{Lane, PipelineFolder, PipelineKey, StateFolder};
pub use self::locked::State;
pub use self::report::{StateReport, UnfinishedBatch};
