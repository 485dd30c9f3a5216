use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::field::folded;
use crate::{Error, ErrorKind};

const MAX_PART_CHARS: usize = 255;

/// The `catalog.schema.name` of a table or a volume, in lower case as Unity Catalog stores it.
///
/// It parses with or without backticks around a part, and displays as text that parses to the
/// same name. For SQL, quote each part.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TableName {
    catalog: String,
    schema: String,
    name: String,
}

impl TableName {
    /// Joins three unquoted parts.
    ///
    /// # Errors
    ///
    /// If a part is empty, over 255 characters long, or holds a period, a space, a slash or a
    /// control character.
    pub fn new(catalog: &str, schema: &str, name: &str) -> Result<Self> {
        Ok(Self { catalog: checked(catalog)?, schema: checked(schema)?, name: checked(name)? })
    }

    /// The first part.
    pub fn catalog(&self) -> &str {
        &self.catalog
    }

    /// The second part.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// The third part.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The three parts with no quoting at all, as the REST APIs and Zerobus take them.
    pub fn full_name(&self) -> String {
        format!("{}.{}.{}", self.catalog, self.schema, self.name)
    }
}

impl FromStr for TableName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // No part may hold a period, so backticks cannot hide one.
        match text.split('.').collect::<Vec<_>>()[..] {
            [catalog, schema, name] => {
                Self::new(&unquoted(catalog)?, &unquoted(schema)?, &unquoted(name)?)
            }
            _ => Err(invalid(format!(
                "{text:?} is not a three-part name; write catalog.schema.name, such as \
                 main.default.events"
            ))),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |part: &String| match part.contains('`') || part.trim() != part {
            true => format!("`{}`", part.replace('`', "``")),
            false => part.clone(),
        };
        f.pad(&[&self.catalog, &self.schema, &self.name].map(quoted).join("."))
    }
}

impl TryFrom<String> for TableName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<TableName> for String {
    fn from(name: TableName) -> Self {
        name.to_string()
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidName, message)
}

fn unquoted(part: &str) -> Result<String> {
    let part = part.trim();
    match part.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
        Some(inner) if !inner.replace("``", "").contains('`') => Ok(inner.replace("``", "`")),
        None if !part.contains('`') => Ok(part.to_owned()),
        _ => Err(invalid(format!(
            "the backticks in {part:?} do not pair up; quote each part of the name by itself"
        ))),
    }
}

fn checked(part: &str) -> Result<String> {
    let forbidden = |c: &char| matches!(c, '.' | ' ' | '/') || c.is_ascii_control();
    if part.is_empty() || part.chars().count() > MAX_PART_CHARS {
        Err(invalid(format!("each part of a name needs 1 to {MAX_PART_CHARS} characters")))
    } else if let Some(c) = part.chars().find(forbidden) {
        Err(invalid(format!("Unity Catalog does not allow {c:?} in the name {part:?}")))
    } else {
        Ok(folded(part))
    }
}
