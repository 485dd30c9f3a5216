//! Inputs that never end.

pub mod follow;
pub mod http;
#[cfg(feature = "kafka")]
pub mod kafka;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use async_trait::async_trait;
use bricksink_sink::{PipelineFolder, Result};
use bricksink_source::{Intake, Memory, Reading, Source};

use crate::Control;

/// The settings of an input that gives records until it is stopped.
#[async_trait]
pub(crate) trait Endless: Send + Sync {
    /// Where the records come from, in a few words and with no secret.
    fn describe(&self) -> String;

    /// Refuses settings that cannot work, without using the network.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Finds out whether the input can be reached, and says what was found. It changes nothing.
    async fn check(&self) -> Result<String> {
        Ok(self.describe())
    }

    /// Whether records come through the pipeline's spool, and so can be taken while the destination
    /// refuses them.
    fn is_spooled(&self) -> bool {
        false
    }

    /// Starts the input. This is called again after each failure of the pipeline, once all that the
    /// last call gave has been dropped.
    async fn open(&self, around: Surroundings<'_>) -> Result<Opened>;
}

/// The pipeline that an endless input feeds.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub(crate) reading: &'a Reading,
    /// What to do about files that were loaded before.
    pub(crate) memory: Memory,
    pub(crate) folder: &'a PipelineFolder,
    pub(crate) intake: &'a Intake,
    pub(crate) control: &'a Control,
}

/// Fills the spool. It ends once the run is stopped and its last requests are answered.
pub(crate) type Listener = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// An endless input at work.
pub(crate) struct Opened {
    pub(crate) source: Box<dyn Source>,
    pub(crate) listener: Option<Listener>,
    /// How many records wait at the origin, if it can tell.
    pub(crate) lag: Option<Arc<AtomicU64>>,
}

impl Opened {
    pub(crate) fn new(source: impl Source + 'static) -> Self {
        Self { source: Box::new(source), listener: None, lag: None }
    }
}
