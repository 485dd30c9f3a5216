//! The error of the public API.

use std::io;
use std::path::Path;

use crate::failure::Failure;

/// The result of a call on a [`Workspace`](crate::Workspace).
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a workspace did not start, or did not do what was asked.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    class: Option<String>,
    #[source]
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Another workspace is serving the folder.
    InUse,
    /// One of the workspace's ports is taken.
    Port,
    /// A newer release wrote the folder.
    Format,
    /// The folder or the server could not be used.
    Io,
    /// A statement failed; see [`Error::class`].
    Sql,
    /// A fault script is not valid.
    Faults,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The Databricks error class of a failed statement, such as `TABLE_OR_VIEW_NOT_FOUND`.
    pub fn class(&self) -> Option<&str> {
        self.class.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), class: None, source: None }
    }

    pub(crate) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    pub(crate) fn io(path: &Path, source: io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot use {}", path.display())).caused_by(source)
    }

    pub(crate) fn sql(failure: Failure) -> Self {
        let message = failure.to_string();
        Self { class: Some(failure.class), ..Self::new(ErrorKind::Sql, message) }
    }
}
