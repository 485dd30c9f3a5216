//! Templates for folders and file names, and the escaping that keeps values in their place.

use std::fmt::{self, Write};
use std::str::FromStr;

use bricksink_record::FieldPath;
use bricksink_sink::{Context, Error, ErrorKind, Result};
use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::wrong;

pub(crate) const EVENT_TIME: &str = "_time";

/// What Spark and DuckDB read as NULL after `name=`. Anywhere else its `_` would hide the folder.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// Spark skips a name that ends in `.` and this, as a copy that Hadoop has not finished.
const UNFINISHED_ENDING: &str = "_COPYING_";
const NO_VALUE: &str = "unknown";
/// Two such values fit the 255 bytes of a name on most file systems, with room for a file's own.
const LONGEST_VALUE: usize = 100;

/// Text with `{field}` for a field's value, and `{field:%Y/%m/%d}` for its time in UTC.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Value(FieldPath),
    Time(FieldPath, String),
}

impl Template {
    pub(crate) fn by_day() -> Self {
        Self { parts: vec![Part::Time(FieldPath::field(EVENT_TIME), "%Y/%m/%d".to_owned())] }
    }

    pub(crate) fn literal(text: &str) -> Self {
        Self { parts: vec![Part::Text(text.to_owned())] }
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub(crate) fn check_as_folders(&self) -> Result<()> {
        let sample = self.sample()?;
        if !sample.is_empty() && sample.split('/').any(|it| it.is_empty() || is_hidden(it)) {
            return Err(self.refuse("no folder may be empty, or start with `_` or `.`"));
        }
        Ok(())
    }

    pub(crate) fn check_as_prefix(&self) -> Result<()> {
        if is_hidden(&self.sample()?) {
            return Err(self.refuse("Spark skips a file that starts with `_` or `.`"));
        }
        self.check_as_suffix()
    }

    pub(crate) fn check_as_suffix(&self) -> Result<()> {
        if self.sample()?.contains('/') {
            return Err(self.refuse("a file's name holds no `/`; --partition makes folders"));
        }
        Ok(())
    }

    /// Renders a template that has only times, all of them `time`.
    pub(crate) fn at(&self, time: Timestamp) -> Result<String> {
        if self.parts.iter().any(|part| matches!(part, Part::Value(_))) {
            return Err(self.refuse("a whole file has no fields, only a time"));
        }
        self.with_values(time, "")
    }

    fn sample(&self) -> Result<String> {
        self.with_values(Timestamp::UNIX_EPOCH, "x")
    }

    fn with_values(&self, time: Timestamp, value: &str) -> Result<String> {
        let rendered = self.parts.iter().map(|part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Value(_) => Ok(value.to_owned()),
            Part::Time(_, format) => format_time(format, time),
        });
        rendered.collect()
    }

    fn refuse(&self, why: &str) -> Error {
        refuse(&self.to_string(), why)
    }
}

/// Appends a field's value so that it stays within one visible name.
pub(crate) fn push_value(path: &mut String, value: &str) {
    if value.is_empty() {
        return path.push_str(if path.ends_with('=') { HIVE_NULL } else { NO_VALUE });
    }
    let (start, starts_name) = (path.len(), path.is_empty() || path.ends_with('/'));
    for (index, character) in value.char_indices() {
        if path.len() - start >= LONGEST_VALUE {
            let _ = write!(path, "-{:08x}", xxhash_rust::xxh3::xxh3_64(value.as_bytes()) >> 32);
            return;
        }
        let hides = starts_name && index == 0 && matches!(character, '_' | '.')
            || value[index..] == *UNFINISHED_ENDING;
        push_character(path, character, is_plain(character) && !hides);
    }
}

pub(crate) fn format_time(format: &str, time: Timestamp) -> Result<String> {
    let written = strtime::format(format, &time.to_zoned_datetime(TimeZone::UTC));
    let written =
        written.or_fail(ErrorKind::Settings, format_args!("{format:?} is no time format"))?;
    let mut escaped = String::new();
    written.chars().for_each(|it| push_character(&mut escaped, it, fits_template(it)));
    Ok(escaped)
}

/// Escapes as Hive does, so that readers get the value back from a `name=value` folder.
fn push_character(path: &mut String, character: char, is_kept: bool) {
    if is_kept {
        return path.push(character);
    }
    for byte in character.encode_utf8(&mut [0; 4]).bytes() {
        let _ = write!(path, "%{byte:02X}");
    }
}

/// Whether a character means nothing in a path, a URL or a glob.
fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '-' | '_' | '.')
}

fn fits_template(character: char) -> bool {
    is_plain(character) || matches!(character, '/' | '=')
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

fn refuse(template: &str, why: &str) -> Error {
    wrong(format!("the template {template:?} cannot work: {why}"))
}

/// Slashes at either end are dropped.
impl FromStr for Template {
    type Err = Error;

    fn from_str(template: &str) -> Result<Self> {
        let (mut rest, mut parts) = (template.trim().trim_matches('/'), Vec::new());
        while !rest.is_empty() {
            let part;
            (part, rest) = split_part(rest).map_err(|why| refuse(template, &why))?;
            parts.push(part);
        }
        let template = Self { parts };
        template.sample().map(|_| template)
    }
}

fn split_part(text: &str) -> Result<(Part, &str), String> {
    let Some(opened) = text.strip_prefix('{') else {
        let (literal, rest) = text.split_at(text.find('{').unwrap_or(text.len()));
        return match literal.chars().find(|it| !fits_template(*it)) {
            Some(odd) => Err(format!(
                "it has {odd:?}, and outside of {{field}} or {{_time:%Y}} only letters, digits \
                 and - _ . = / are safe"
            )),
            None => Ok((Part::Text(literal.to_owned()), rest)),
        };
    };
    let (inside, rest) = opened.split_once('}').ok_or("a `{` is not closed")?;
    let is_unquoted = |at: &usize| inside[..*at].matches('`').count().is_multiple_of(2);
    let field = |name: &str| name.parse::<FieldPath>().map_err(|error| error.to_string());
    let part = match inside.match_indices(':').map(|(at, _)| at).find(is_unquoted) {
        Some(colon) if inside[colon..].contains('%') => {
            Part::Time(field(&inside[..colon])?, inside[colon + 1..].to_owned())
        }
        None if inside.trim() != EVENT_TIME => Part::Value(field(inside)?),
        _ => return Err("a time needs a format with `%`, as in {_time:%Y/%m/%d}".to_owned()),
    };
    Ok((part, rest))
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |field: &FieldPath| {
            let step = |step: &String| match FieldPath::field(step).to_string() {
                plain if plain == *step && step.contains(':') => format!("`{step}`"),
                spelled => spelled,
            };
            field.steps().iter().map(step).collect::<Vec<_>>().join(".")
        };
        self.parts.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(text),
            Part::Value(field) => write!(f, "{{{}}}", quoted(field)),
            Part::Time(field, format) => write!(f, "{{{}:{format}}}", quoted(field)),
        })
    }
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn after(start: &str, value: &str) -> String {
        let mut path = start.to_owned();
        push_value(&mut path, value);
        path
    }

    #[test]
    fn values_are_escaped_as_hive_does() {
        for (start, value, path) in [
            ("", "cart-2.eu", "cart-2.eu"),
            ("", "..", "%2E."),
            ("a/", "_x/y", "a/%5Fx%2Fy"),
            ("k=", "_x 100%", "k=_x%20100%25"),
            ("", "a._COPYING_", "a.%5FCOPYING_"),
            ("", "東京", "東京"),
            ("", "", "unknown"),
            ("k=", "", "k=__HIVE_DEFAULT_PARTITION__"),
        ] {
            assert_eq!(after(start, value), path);
        }
        let long = "x".repeat(500);
        assert_ne!(after("", &format!("{long}a")), after("", &format!("{long}b")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_value_is_one_short_visible_name(value in "(?s)[./_\\\\]{0,3}.{0,200}") {
            let name = after("", &value);
            prop_assert!(!name.is_empty() && name.len() < 128 && !is_hidden(&name));
            prop_assert!(name.chars().all(|it| is_plain(it) || it == '%'));
        }
    }
}
