use std::sync::Arc;

use bricksink_http::{Disposition, ErrorKind as HttpKind};
use bricksink_schema::TableName;
use tonic::{Code, Status};

/// Why a stream could not be opened, or has ended.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<bricksink_http::Error>>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is missing or wrong, or a call does not fit the stream's format.
    Settings,
    /// The credentials were refused, or lack a privilege.
    Permission,
    /// The table or the persistent stream does not exist.
    NotFound,
    /// The server will not take the schema, or one of the records in doubt.
    Refused,
    /// A record or batch is over the limit of a message. It was not sent.
    TooLarge,
    /// The table or the workspace cannot use Zerobus.
    Unsupported,
    /// The server is unreachable, failing or silent.
    Unavailable,
    /// The server kept asking us to slow down.
    Throttled,
    /// The server broke the protocol, so its acknowledgements cannot be trusted.
    Protocol,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether a new stream may work later. [`Progress`](crate::Progress) says which records are in
    /// doubt.
    pub fn disposition(&self) -> Disposition {
        match self.kind {
            ErrorKind::Unavailable | ErrorKind::Throttled => Disposition::Transient,
            _ => Disposition::Permanent,
        }
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    pub(crate) fn protocol(what: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Protocol, format!("Zerobus broke its protocol: {what}"))
    }

    pub(crate) fn from_status(table: &TableName, status: &Status) -> Self {
        // A status with a source was made on our side, from a broken connection.
        let code = std::error::Error::source(status).map_or(status.code(), |_| Code::Unavailable);
        let (kind, what) = match code {
            Code::InvalidArgument | Code::OutOfRange => (ErrorKind::Refused, "refused data for"),
            Code::NotFound => (ErrorKind::NotFound, "cannot find the stream or the table"),
            Code::Unauthenticated | Code::PermissionDenied => {
                (ErrorKind::Permission, "needs a principal with SELECT and MODIFY on")
            }
            Code::FailedPrecondition | Code::Unimplemented => {
                (ErrorKind::Unsupported, "is not available for")
            }
            Code::ResourceExhausted => (ErrorKind::Throttled, "is throttling the stream to"),
            _ => (ErrorKind::Unavailable, "broke off the stream to"),
        };
        Self::new(kind, format!("Zerobus {what} {table}: {} ({code:?})", status.message()))
    }

    pub(crate) fn without_secret(self, secret: &str) -> Self {
        Self { message: self.message.replace(secret, "[secret]"), ..self }
    }
}

impl From<bricksink_http::Error> for Error {
    fn from(source: bricksink_http::Error) -> Self {
        let (kind, advice) = match (source.kind(), source.disposition()) {
            (HttpKind::PermissionDenied, _) => {
                (ErrorKind::Permission, " (it takes USE CATALOG, USE SCHEMA, SELECT and MODIFY)")
            }
            (HttpKind::Unauthenticated, _) => (ErrorKind::Permission, ""),
            (_, Disposition::Permanent) => (ErrorKind::Settings, ""),
            _ => (ErrorKind::Unavailable, ""),
        };
        Self { kind, message: format!("cannot use Zerobus{advice}"), source: Some(source.into()) }
    }
}
