use std::error::Error as StdError;

use bricksink_http::{Disposition, ErrorKind as HttpKind};

/// Why a look-up failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    disposition: Disposition,
    message: String,
    source: Box<dyn StdError + Send + Sync>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The object, its schema or its catalog does not exist.
    NotFound,
    /// The credentials were refused, or lack a privilege.
    Permission,
    /// The table has no columns, or one of a type that we do not know.
    UnsupportedSchema,
    /// The call failed for another reason; see [`Error::disposition`].
    Request,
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

    pub(crate) fn http(what: &str, privileges: &str, source: bricksink_http::Error) -> Self {
        let (kind, advice) = match source.kind() {
            HttpKind::NotFound => (ErrorKind::NotFound, " (check the name, or create it)".into()),
            HttpKind::PermissionDenied => {
                (ErrorKind::Permission, format!(" (it takes {privileges})"))
            }
            HttpKind::Unauthenticated => (ErrorKind::Permission, String::new()),
            _ => (ErrorKind::Request, String::new()),
        };
        let message = format!("cannot look up {what}{advice}");
        Self { kind, disposition: source.disposition(), message, source: source.into() }
    }

    pub(crate) fn schema(what: &str, source: bricksink_schema::Error) -> Self {
        Self {
            kind: ErrorKind::UnsupportedSchema,
            disposition: Disposition::Permanent,
            message: format!("cannot use the columns of {what}"),
            source: source.into(),
        }
    }
}
