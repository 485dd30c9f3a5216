use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A record that was rejected.
///
/// Its serde form is the one that users see, and leaves out `context`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Letter {
    /// Names the record for good, also when it is replayed and rejected again.
    pub id: String,
    /// The input that it came from.
    pub source: String,
    /// Its line or row in that input.
    pub line: u64,
    /// The column at fault, if one is.
    pub column: Option<String>,
    /// The kind of fault, in snake case.
    pub code: String,
    /// The fault, for people.
    pub reason: String,
    /// The original bytes.
    pub record: Vec<u8>,
    /// When it was rejected.
    pub time: Timestamp,
    /// What is needed to deliver it again. A file stores each distinct value once.
    pub context: Arc<Value>,
}

/// A letter and the published file that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// The name under which the file was published.
    pub file: String,
    /// The letter.
    pub letter: Letter,
}

/// Selects the letters that meet all of the conditions given. The default selects every letter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// One of these ids, unless the list is empty.
    pub ids: Vec<String>,
    /// This source.
    pub source: Option<String>,
    /// This column, in any letter case.
    pub column: Option<String>,
    /// This code.
    pub code: Option<String>,
    /// Rejected before this time.
    pub before: Option<Timestamp>,
}

impl Filter {
    /// Whether `letter` is selected.
    pub fn matches(&self, letter: &Letter) -> bool {
        let in_column = |column: &String| {
            letter.column.as_ref().is_some_and(|own| own.to_lowercase() == column.to_lowercase())
        };
        (self.ids.is_empty() || self.ids.contains(&letter.id))
            && self.source.as_ref().is_none_or(|source| *source == letter.source)
            && self.column.as_ref().is_none_or(in_column)
            && self.code.as_ref().is_none_or(|code| *code == letter.code)
            && self.before.is_none_or(|before| letter.time < before)
    }
}

/// A letter as JSON. The last three fields are only in stored files.
#[derive(Serialize, Deserialize)]
pub(crate) struct Line<'a> {
    id: Cow<'a, str>,
    source: Cow<'a, str>,
    line: u64,
    column: Option<Cow<'a, str>>,
    code: Cow<'a, str>,
    reason: Cow<'a, str>,
    record: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record_base64: Option<String>,
    time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) context_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Arc<Value>>,
}

impl<'a> Line<'a> {
    pub(crate) fn new(letter: &'a Letter) -> Self {
        let record = String::from_utf8_lossy(&letter.record);
        Self {
            id: letter.id.as_str().into(),
            source: letter.source.as_str().into(),
            line: letter.line,
            column: letter.column.as_deref().map(Cow::from),
            code: letter.code.as_str().into(),
            reason: letter.reason.as_str().into(),
            record_base64: matches!(record, Cow::Owned(_)).then(|| BASE64.encode(&letter.record)),
            record,
            time: letter.time,
            version: None,
            context_id: None,
            context: None,
        }
    }

    pub(crate) fn into_letter(self) -> Result<Letter, base64::DecodeError> {
        Ok(Letter {
            id: self.id.into(),
            source: self.source.into(),
            line: self.line,
            column: self.column.map(String::from),
            code: self.code.into(),
            reason: self.reason.into(),
            record: record_bytes(self.record.into(), self.record_base64.as_deref())?,
            time: self.time,
            context: self.context.unwrap_or_default(),
        })
    }
}

/// The exact bytes, unless someone has edited the text that stands for them.
pub(crate) fn record_bytes(
    text: String,
    base64: Option<&str>,
) -> Result<Vec<u8>, base64::DecodeError> {
    let exact = base64.map(|base64| BASE64.decode(base64)).transpose()?;
    Ok(exact.filter(|bytes| String::from_utf8_lossy(bytes) == text).unwrap_or(text.into_bytes()))
}

impl Serialize for Letter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Line::new(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Letter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Line::deserialize(deserializer)?.into_letter().map_err(serde::de::Error::custom)
    }
}
