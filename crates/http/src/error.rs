use std::error::Error as StdError;
use std::io;
use std::time::Duration;

use tokio_rustls::rustls;

/// Why a call failed, and whether it may be tried again.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Box<Details>);

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is missing or wrong. Nothing was sent.
    Settings,
    /// The credentials were refused.
    Unauthenticated,
    /// The caller lacks a privilege.
    PermissionDenied,
    /// The object does not exist.
    NotFound,
    /// The object already exists or has changed.
    Conflict,
    /// The server refused the request for another reason.
    BadRequest,
    /// The server asked us to wait for longer than the policy allows.
    Throttled,
    /// The server failed.
    Server,
    /// No connection could be made. Nothing was sent.
    Unreachable,
    /// The server's certificate is not trusted. Nothing was sent.
    Certificate,
    /// The connection broke or stalled.
    Interrupted,
    /// The reply is not what the API documents.
    InvalidReply,
    /// A local file could not be read.
    LocalFile,
}

/// What a caller may do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// The same call is safe to make again, and may work later.
    Transient,
    /// The call may have taken effect, or may still do so.
    OutcomeUnknown,
    /// The call will fail until someone changes something.
    Permanent,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Details {
    pub(crate) kind: ErrorKind,
    pub(crate) disposition: Disposition,
    pub(crate) message: String,
    pub(crate) status: Option<u16>,
    pub(crate) code: Option<String>,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) follows_lost_attempt: bool,
    pub(crate) source: Option<Box<dyn StdError + Send + Sync>>,
}

impl Error {
    /// An error with the usual disposition of its kind, for implementations of
    /// [`Credentials`](crate::Credentials). The message must hold no secret.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        use ErrorKind::{Interrupted, Server, Throttled, Unreachable};
        let disposition = match kind {
            Throttled | Server | Unreachable | Interrupted => Disposition::Transient,
            _ => Disposition::Permanent,
        };
        Self(Box::new(Details {
            kind,
            disposition,
            message: message.into(),
            status: None,
            code: None,
            retry_after: None,
            follows_lost_attempt: false,
            source: None,
        }))
    }

    /// Describes a failure to connect to `host`, telling an untrusted certificate from an outage.
    pub fn connecting(host: &crate::Host, cause: &(dyn StdError + 'static)) -> Self {
        let cause = root_cause(cause);
        let error = if let Some(rustls::Error::InvalidCertificate(_)) = cause.downcast_ref() {
            let advice = "if your company has its own CA, name its PEM file in BRICKSINK_CA_FILE";
            Self::new(ErrorKind::Certificate, format!("cannot trust {host} ({advice})"))
        } else {
            let advice = "check the address, the network and any proxy";
            Self::new(ErrorKind::Unreachable, format!("cannot reach {host} ({advice})"))
        };
        error.with_source(cause.to_string())
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the call may be made again.
    pub fn disposition(&self) -> Disposition {
        self.0.disposition
    }

    /// The HTTP status, if the server answered.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The server's most specific code, such as `TABLE_DOES_NOT_EXIST`.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether an earlier attempt of this call may have taken effect. "Already exists" or "not
    /// found" can then be our own doing.
    pub fn follows_lost_attempt(&self) -> bool {
        self.0.follows_lost_attempt
    }

    pub(crate) fn settings(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    pub(crate) fn with_source(
        mut self,
        source: impl Into<Box<dyn StdError + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Whether the server may have acted on the request despite this failure.
    pub(crate) fn may_have_acted(&self) -> bool {
        use ErrorKind::{Interrupted, InvalidReply, Server, Throttled};
        match self.kind() {
            Server | Interrupted => true,
            // A gateway can answer 503 after it has passed the request on.
            Throttled => self.status() != Some(429),
            InvalidReply => self.status().is_none(),
            _ => false,
        }
    }

    /// Settles the disposition once it is known whether the request is safe to repeat.
    pub(crate) fn of_request(mut self, is_repeatable: bool) -> Self {
        if !is_repeatable && self.may_have_acted() {
            self.0.disposition = Disposition::OutcomeUnknown;
        }
        self
    }
}

/// The innermost error. The layers above it only say that sending failed, and may quote a URL.
pub(crate) fn root_cause<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    // `io::Error::source` skips the error that it wraps.
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => root_cause(wrapped),
        None => error.source().map_or(error, root_cause),
    }
}
