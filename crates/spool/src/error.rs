use std::io;
use std::path::{Path, PathBuf};

/// A failure of the spool. What it had accepted is still there.
#[derive(Debug, thiserror::Error)]
#[error("spool {}: {}", path.display(), kind.message())]
pub struct Error {
    kind: ErrorKind,
    path: PathBuf,
    source: Option<io::Error>,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The disk refused a call.
    Io,
    /// Another process has the spool open.
    Locked,
    /// A later release wrote the spool.
    NewerFormat,
    /// A sync failed, now or earlier, so nothing more is accepted.
    Failed,
    /// The spool was closed to new entries.
    Closed,
    /// The entry is larger than 1 GiB.
    TooLarge,
    /// The position lies past anything that this spool has written.
    UnknownPosition,
}

impl ErrorKind {
    fn message(self) -> &'static str {
        match self {
            Self::Io => "cannot read or write it; check the disk and the permissions",
            Self::Locked => "another process is using it; wait for that one to end",
            Self::NewerFormat => "a later release wrote it; upgrade to deliver its records",
            Self::Failed => "the disk could not store new records; check the disk and start again",
            Self::Closed => "it takes no more records because it is shutting down",
            Self::TooLarge => "an entry may hold 1 GiB at most; send the records in smaller parts",
            Self::UnknownPosition => {
                "it is older than the checkpoint that refers to it; restore both from one backup"
            }
        }
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The spool's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn new(kind: ErrorKind, path: &Path, source: Option<io::Error>) -> Self {
        Self { kind, path: path.into(), source }
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        let cause = self.source.as_ref().map(io::Error::kind);
        self.kind == ErrorKind::Io && matches!(cause, Some(StorageFull | QuotaExceeded))
    }
}
