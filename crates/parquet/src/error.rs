use std::io;
use std::path::{Path, PathBuf};

use parquet::errors::ParquetError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a batch could not be encoded or a file written.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    path: Option<PathBuf>,
    #[source]
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The schema is empty, or has a type that Databricks cannot read.
    UnsupportedSchema,
    /// Files cannot be written as the settings ask.
    UnsupportedSetting,
    /// A batch or a row group has another schema than the encoder.
    SchemaMismatch,
    /// The Parquet library refused the data.
    Encoding,
    /// A file could not be created, written or read.
    Io,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), path: None, source: None }
    }

    pub(crate) fn encoding(source: ParquetError) -> Self {
        Self {
            source: Some(source.into()),
            ..Self::new(ErrorKind::Encoding, "cannot encode Parquet")
        }
    }

    pub(crate) fn io(path: &Path, source: io::Error) -> Self {
        let advice = match source.kind() {
            io::ErrorKind::AlreadyExists => "move that file away or choose another folder",
            _ => "check the folder's permissions and free space",
        };
        let message = format!("cannot write {}; {advice}", path.display());
        Self { kind: ErrorKind::Io, message, path: Some(path.into()), source: Some(source.into()) }
    }

    pub(crate) fn reading(path: &Path, source: Box<dyn std::error::Error + Send + Sync>) -> Self {
        let message = format!("cannot read {} as Parquet", path.display());
        Self { kind: ErrorKind::Io, message, path: Some(path.into()), source: Some(source) }
    }

    /// Brings out the I/O error that the Parquet library wraps.
    pub(crate) fn writing(path: &Path, source: ParquetError) -> Self {
        match source {
            ParquetError::External(inner) => match inner.downcast::<io::Error>() {
                Ok(source) => Self::io(path, *source),
                Err(other) => Self::encoding(ParquetError::External(other)),
            },
            other => Self::encoding(other),
        }
    }
}
