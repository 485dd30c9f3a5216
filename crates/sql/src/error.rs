use std::time::Duration;

use bricksink_http::{Disposition, ErrorKind as HttpKind};

use crate::{StatementId, classify};

/// Why a statement failed, or why its outcome is not known. The message can quote row values.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

/// What went wrong, grouped by what a caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The workspace could not be reached, or kept throttling. Try later.
    Unavailable,
    /// Another writer got in the way. Back off and run the same statement again.
    Conflict,
    /// The table changed meanwhile. Read its schema and try again.
    MetadataChanged,
    /// The statement may have committed. Run it again only if that is harmless.
    InDoubt,
    /// A row breaks a constraint or does not fit its column. Nothing was written.
    BadRow,
    /// Several source rows of a MERGE match one target row.
    DuplicateKeys,
    /// The statement or its files do not fit the table's columns.
    Schema,
    /// A file that the statement reads is missing.
    SourceGone,
    /// The credentials were refused, or lack a privilege.
    Permission,
    /// The table, the warehouse, the settings or the SQL are wrong.
    Setup,
    /// Someone cancelled the statement.
    Cancelled,
    /// The statement passed its time limit, and was cancelled.
    TimedOut,
    /// The statement succeeded, but not all of its rows can be had.
    IncompleteResult,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
    class: Option<String>,
    sql_state: Option<String>,
    may_still_run: bool,
    source: Option<bricksink_http::Error>,
}

impl Error {
    /// An error with no class, for implementations of [`Compute`](crate::Compute).
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            class: None,
            sql_state: None,
            may_still_run: false,
            source: None,
        }))
    }

    /// Classifies a failed statement by the server's coarse code, its message and its SQLSTATE.
    pub fn from_server(code: Option<&str>, message: &str, sql_state: Option<&str>) -> Self {
        let class = classify::class_in(message);
        let sql_state = sql_state.or_else(|| classify::sql_state_in(message));
        let kind = classify::kind(class, sql_state, code);
        let mut error = Self::new(kind, format!("the statement failed: {}", message.trim()));
        error.0.class = class.map(str::to_owned);
        error.0.sql_state = sql_state.map(str::to_owned);
        error
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the statement may be run again. A cancelled one counts as unknown, because it can
    /// have committed just before.
    pub fn disposition(&self) -> Disposition {
        use ErrorKind::{Cancelled, Conflict, InDoubt, MetadataChanged, TimedOut, Unavailable};
        match self.kind() {
            Unavailable | Conflict | MetadataChanged => Disposition::Transient,
            InDoubt | Cancelled | TimedOut => Disposition::OutcomeUnknown,
            _ => Disposition::Permanent,
        }
    }

    /// Whether we lost sight of a statement that may be running even now. If it has an id, wait
    /// for that again rather than submit anew.
    pub fn may_still_run(&self) -> bool {
        self.0.may_still_run
    }

    /// The server's error class with any subclass, such as `UNRESOLVED_COLUMN.WITH_SUGGESTION`.
    pub fn class(&self) -> Option<&str> {
        self.0.class.as_deref()
    }

    /// The five-character SQLSTATE.
    pub fn sql_state(&self) -> Option<&str> {
        self.0.sql_state.as_deref()
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.source.as_ref()?.retry_after()
    }

    /// A call failed while no statement was known to be running.
    pub(crate) fn http(message: String, source: bricksink_http::Error) -> Self {
        let kind = match (source.disposition(), source.kind()) {
            (Disposition::OutcomeUnknown, _) => ErrorKind::InDoubt,
            (Disposition::Transient, _) => ErrorKind::Unavailable,
            (_, HttpKind::Unauthenticated | HttpKind::PermissionDenied) => ErrorKind::Permission,
            _ => ErrorKind::Setup,
        };
        let mut error = Self::new(kind, message);
        error.0.may_still_run = kind == ErrorKind::InDoubt;
        error.0.source = Some(source);
        error
    }

    /// A call about a submitted statement failed, which says nothing of how that ended.
    pub(crate) fn following(id: &StatementId, source: bricksink_http::Error) -> Self {
        let is_forgotten = source.kind() == HttpKind::NotFound;
        let mut error = Self::http(format!("cannot tell how statement {id} ended"), source);
        if error.kind() != ErrorKind::Permission {
            error.0.kind = ErrorKind::InDoubt;
        }
        error.0.may_still_run = !is_forgotten;
        error
    }

    /// The same failure, of a statement that is known not to be running any more.
    pub(crate) fn ended(mut self) -> Self {
        self.0.may_still_run = false;
        self
    }

    pub(crate) fn reading(id: &StatementId, source: bricksink_http::Error) -> Self {
        Self::http(format!("cannot read the result of statement {id}"), source)
    }

    pub(crate) fn incomplete(id: &StatementId, why: &str) -> Self {
        Self::new(ErrorKind::IncompleteResult, format!("the result of statement {id} {why}"))
    }
}
