//! Exit statuses.

use std::process::ExitCode;

use bricksink_sink::ErrorKind;

/// How a command ended. Scripts depend on the numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    /// The same command resumes.
    Failed = 1,
    Usage = 2,
    FinishedWithRejects = 3,
    /// Accepted records are still in the spool, and must not be fed again.
    StillSpooled = 4,
}

impl Exit {
    /// Shows an error, and gives the status that goes with it.
    pub(crate) fn report(error: &anyhow::Error) -> Self {
        tracing::error!("{error:#}");
        match error.downcast_ref::<bricksink_sink::Error>().map(bricksink_sink::Error::kind) {
            Some(ErrorKind::Settings) => Self::Usage,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
