use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::decode::fold_name;
use crate::{Error, Result};

/// Where columns get their values, where that is not the field of their own name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mapping {
    /// Columns, each with the field that it takes.
    pub columns: BTreeMap<String, FieldPath>,
    /// Columns that are left out of the batch. A field of such a name is dropped without a report.
    pub skip: BTreeSet<String>,
}

impl Mapping {
    pub(crate) fn source(&self, column: &str) -> Option<&FieldPath> {
        self.columns.iter().find(|(name, _)| same_name(name, column)).map(|(_, path)| path)
    }

    pub(crate) fn skips(&self, column: &str) -> bool {
        self.skip.iter().any(|name| same_name(name, column))
    }
}

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a == b || fold_name(a) == fold_name(b)
}

/// A field, or a field inside objects: `user.address.city`. A name with a dot in it goes in
/// backticks. A flat field that is called `user.address.city`, as in a CSV header, matches too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    /// The record's own field of this name, whatever characters the name has.
    pub fn field(name: impl Into<String>) -> Self {
        Self(vec![name.into()])
    }

    /// The names, outermost first.
    pub fn steps(&self) -> &[String] {
        &self.0
    }
}

impl FromStr for FieldPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut steps = vec![String::new()];
        let mut is_quoted = false;
        let mut characters = text.trim().chars().peekable();
        while let Some(character) = characters.next() {
            let last = steps.len() - 1;
            match character {
                '`' if is_quoted && characters.next_if_eq(&'`').is_some() => steps[last].push('`'),
                '`' => is_quoted = !is_quoted,
                '.' if !is_quoted => steps.push(String::new()),
                _ => steps[last].push(character),
            }
        }
        if is_quoted || steps.iter().any(String::is_empty) || steps.len() > crate::MAX_NESTING {
            return Err(Error::option(format_args!(
                "{text:?} is not a field; write a name or a path such as user.address.city, with \
                 backticks around a name that has a dot"
            )));
        }
        Ok(Self(steps))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |step: &String| {
            let is_plain = !step.contains(['.', '`', '=']) && step.trim() == step;
            if is_plain { step.clone() } else { format!("`{}`", step.replace('`', "``")) }
        };
        f.write_str(&self.0.iter().map(quote).collect::<Vec<_>>().join("."))
    }
}

impl TryFrom<String> for FieldPath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<FieldPath> for String {
    fn from(path: FieldPath) -> Self {
        path.to_string()
    }
}
