//! Times as the Delta log and the REST APIs give them: milliseconds since 1970.

use std::fs::Metadata;

use chrono::{DateTime, Utc};

pub(crate) fn now_millis() -> i64 {
    Utc::now().timestamp_millis()
}

pub(crate) fn modified_millis(file: &Metadata) -> i64 {
    file.modified().map_or(0, |time| DateTime::<Utc>::from(time).timestamp_millis())
}
