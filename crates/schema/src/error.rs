use crate::MAX_DEPTH;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a schema or a name was refused.
#[derive(Debug, thiserror::Error)]
#[error("{}{message}", column.as_ref().map(|path| format!("column {path}: ")).unwrap_or_default())]
pub struct Error {
    kind: ErrorKind,
    column: Option<String>,
    message: String,
    #[source]
    source: Option<serde_json::Error>,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not well-formed DDL, Avro or `type_json`.
    Syntax,
    /// A type is unknown, or has no counterpart among the Delta types.
    UnsupportedType,
    /// No table could have this schema, as when it repeats a column name.
    Invalid,
    /// The schema is nested too deeply or expands to too many fields.
    TooLarge,
    /// The text is not a three-part name.
    InvalidName,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The dotted path of the column at fault, if there is one.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, column: None, message: message.into(), source: None }
    }

    pub(crate) fn json(what: &str, source: serde_json::Error) -> Self {
        Self { source: Some(source), ..Self::new(ErrorKind::Syntax, format!("not a valid {what}")) }
    }

    pub(crate) fn too_deep() -> Self {
        let message = format!("nested more than {MAX_DEPTH} levels deep; use VARIANT for it");
        Self::new(ErrorKind::TooLarge, message)
    }

    /// Puts `name` in front of the column path, as the error travels outwards.
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        self.column = Some(match self.column {
            // A path of a hundred parts would bury the message.
            Some(inner) if self.kind != ErrorKind::TooLarge => format!("{name}.{inner}"),
            _ => name.to_owned(),
        });
        self
    }
}
