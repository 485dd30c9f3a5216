use std::error::Error as StdError;

use bricksink_http::{Disposition, ErrorKind as HttpKind};

use crate::VolumePath;

/// Why an operation on a volume failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    disposition: Disposition,
    message: String,
    source: Option<Box<dyn StdError + Send + Sync>>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not a path in a volume.
    InvalidPath,
    /// The file, the directory or the volume does not exist.
    NotFound,
    /// Something else is already at the path.
    AlreadyExists,
    /// The directory still has entries.
    NotEmpty,
    /// The credentials were refused, or lack a privilege.
    Permission,
    /// The file is over [`MAX_FILE_BYTES`](crate::MAX_FILE_BYTES).
    TooLarge,
    /// A download broke off, and the file has changed since it began.
    Changed,
    /// A local file could not be read.
    LocalFile,
    /// The call failed for another reason; see [`Error::disposition`].
    Request,
}

/// What was being done, for messages.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Read,
    List,
    Write,
    Delete,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the call may work later.
    pub fn disposition(&self) -> Disposition {
        self.disposition
    }

    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, disposition: Disposition::Permanent, message, source: None }
    }

    pub(crate) fn local(file: &std::path::Path, source: std::io::Error) -> Self {
        let message = format!("cannot read {}", file.display());
        Self { source: Some(source.into()), ..Self::new(ErrorKind::LocalFile, message) }
    }

    pub(crate) fn http(action: Action, path: &VolumePath, source: bricksink_http::Error) -> Self {
        let kind = match source.kind() {
            _ if source.code() == Some("FILES_API_DIRECTORY_IS_NOT_EMPTY") => ErrorKind::NotEmpty,
            HttpKind::NotFound => ErrorKind::NotFound,
            HttpKind::Conflict if matches!(action, Action::Read) => ErrorKind::Changed,
            HttpKind::Conflict => ErrorKind::AlreadyExists,
            HttpKind::Unauthenticated | HttpKind::PermissionDenied => ErrorKind::Permission,
            HttpKind::LocalFile => ErrorKind::LocalFile,
            _ => ErrorKind::Request,
        };
        let (verb, privileges) = match action {
            Action::Read => ("read", "READ VOLUME"),
            Action::List => ("list", "READ VOLUME"),
            Action::Write => ("write", "READ VOLUME and WRITE VOLUME"),
            Action::Delete => ("delete", "READ VOLUME and WRITE VOLUME"),
        };
        let volume = path.volume();
        let advice = match (source.kind(), action) {
            (HttpKind::PermissionDenied, _) => {
                format!(" (it takes USE CATALOG, USE SCHEMA, and {privileges} on {volume})")
            }
            (HttpKind::NotFound, Action::Write) => format!(" (check that volume {volume} exists)"),
            _ => String::new(),
        };
        let message = format!("cannot {verb} {path}{advice}");
        Self { kind, disposition: source.disposition(), message, source: Some(source.into()) }
    }
}
