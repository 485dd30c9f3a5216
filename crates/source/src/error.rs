use std::error::Error as StdError;
use std::fmt::Display;
use std::io;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or store input.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn StdError + Send + Sync>>,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An input matches nothing, or an option cannot work.
    Usage,
    /// The operating system refused a call.
    Io,
    /// The input is cut off, corrupt, or not in a format that can be read.
    Malformed,
    /// Going on could lose or double records.
    Refused,
    /// The spool, the dead letters or the stored marks cannot be used.
    Storage,
    /// The intake takes no more records.
    Closed,
}

impl Error {
    /// An error for a [`Source`](crate::Source) of your own to return.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), source: None }
    }

    /// Adds the cause.
    #[must_use]
    pub fn with_source(self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn in_input(mut self, name: &str) -> Self {
        self.message = format!("{name}: {}", self.message);
        self
    }

    pub(crate) fn with_causes(&self) -> String {
        let chain = std::iter::successors(Some(self as &dyn StdError), |&error| error.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // Only the decompressors make up errors without a code.
        let (kind, message) = match (error.raw_os_error(), error.kind()) {
            (None, io::ErrorKind::UnexpectedEof) => (
                ErrorKind::Malformed,
                "the compressed data is cut off; fetch the whole file and run again",
            ),
            (None, _) => (ErrorKind::Malformed, "the data cannot be read to its end"),
            (Some(_), _) => (ErrorKind::Io, "cannot be read"),
        };
        Self::new(kind, message).with_source(error)
    }
}

impl From<bricksink_record::Error> for Error {
    fn from(error: bricksink_record::Error) -> Self {
        let is_usage = error.kind() == bricksink_record::ErrorKind::InvalidOption;
        Self::new(if is_usage { ErrorKind::Usage } else { ErrorKind::Malformed }, error)
    }
}

impl From<bricksink_spool::Error> for Error {
    fn from(error: bricksink_spool::Error) -> Self {
        match error.kind() {
            bricksink_spool::ErrorKind::Closed => Self::new(ErrorKind::Closed, error),
            _ => Self::new(ErrorKind::Storage, "cannot use the spool").with_source(error),
        }
    }
}

impl From<bricksink_dlq::Error> for Error {
    fn from(error: bricksink_dlq::Error) -> Self {
        match error.kind() {
            bricksink_dlq::ErrorKind::InvalidEdit => Self::new(ErrorKind::Usage, error),
            _ => Self::new(ErrorKind::Storage, "cannot use the dead letters").with_source(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        let message = "the state folder holds something that this version cannot read; upgrade";
        Self::new(ErrorKind::Storage, message).with_source(error)
    }
}
