use std::io;
use std::path::{Path, PathBuf};

/// A failure to write or read dead letters.
#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct Error {
    kind: ErrorKind,
    path: PathBuf,
    message: String,
    source: Option<io::Error>,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The disk refused a call.
    Io,
    /// A line of a stored file is not a letter. The other lines can still be read.
    Damaged,
    /// A later release wrote the file.
    NewerFormat,
    /// A file's name holds more than letters, digits, `-`, `_` and `.`.
    InvalidName,
    /// An edited export cannot be understood.
    InvalidEdit,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file or folder involved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn new(kind: ErrorKind, path: &Path, message: impl Into<String>) -> Self {
        Self { kind, path: path.into(), message: message.into(), source: None }
    }

    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::io(path, "cannot read dead letters; check the path and its permissions")
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::io(path, "cannot write dead letters; check the free space and permissions")
    }

    fn io(path: &Path, message: &'static str) -> impl Fn(io::Error) -> Self {
        move |source| Self { source: Some(source), ..Self::new(ErrorKind::Io, path, message) }
    }
}
