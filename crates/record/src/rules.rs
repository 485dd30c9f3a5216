use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::convert::Converter;
use crate::{Error, FieldEdits, Result};

/// How many lists and objects may be nested in a record, counting the record itself.
pub const MAX_NESTING: usize = 128;

/// Arrow addresses a column's bytes with 31 bits, and escaping can multiply them.
pub(crate) const MAX_BLOCK_BYTES: usize = 1 << 30;

/// The choices that the conversion rules leave to the user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// Which values a BOOLEAN column takes.
    pub booleans: Booleans,
    /// A date spelling to try first, as `%d/%m/%Y` or as `dd/MM/yyyy`.
    pub date_format: Option<String>,
    /// The unit of a number in a timestamp column.
    pub epoch_unit: Option<EpochUnit>,
    /// The zone of a timestamp that names none, as `Europe/Paris` or `+02:00`. UTC if unset.
    pub timezone: Option<String>,
    /// How text becomes BINARY.
    pub binary: BinaryText,
    /// The size of the largest record.
    pub max_record_bytes: usize,
    /// Whether numbers in text are written as `1.234,5`.
    pub decimal_comma: bool,
    /// Whether numbers in text are written as `1,234.5`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub decimal_point: bool,
    /// Changes to the records' fields. They come before decoding, through [`FieldEdits::apply`].
    #[serde(skip_serializing_if = "FieldEdits::is_empty")]
    pub fields: FieldEdits,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            booleans: Booleans::default(),
            date_format: None,
            epoch_unit: None,
            timezone: None,
            binary: BinaryText::default(),
            max_record_bytes: 16 << 20,
            decimal_comma: false,
            decimal_point: false,
            fields: FieldEdits::default(),
        }
    }
}

impl Rules {
    /// Fails on an unknown time zone, a date format that lacks a part, or an impossible limit.
    pub fn validate(&self) -> Result<()> {
        if !(1..=MAX_BLOCK_BYTES).contains(&self.max_record_bytes) {
            return Err(Error::option("--max-record-size must be between 1 byte and 1 GiB"));
        }
        if self.decimal_comma && self.decimal_point {
            return Err(Error::option("give either --decimal-comma or --decimal-point, not both"));
        }
        Converter::new(self).map(drop)
    }
}

/// Which values a BOOLEAN column takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Booleans {
    /// `true t yes y 1` and `false f no n 0` in any case. All else is rejected.
    #[default]
    Strict,
    /// `true` is true, and any other value is false.
    LiteralTrue,
}

/// The unit of a number that counts time since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EpochUnit {
    /// Seconds.
    #[serde(rename = "s", alias = "seconds")]
    Seconds,
    /// Thousandths of a second.
    #[serde(rename = "ms", alias = "millis", alias = "milliseconds")]
    Milliseconds,
    /// Millionths of a second.
    #[serde(rename = "us", alias = "micros", alias = "microseconds")]
    Microseconds,
    /// Billionths of a second.
    #[serde(rename = "ns", alias = "nanos", alias = "nanoseconds")]
    Nanoseconds,
}

/// How text becomes BINARY.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BinaryText {
    /// The text's own bytes.
    #[default]
    #[serde(alias = "utf-8", alias = "text")]
    Utf8,
    /// The bytes that the text spells in Base64.
    Base64,
}

/// Reads an option's value by the names that serde knows, so flags and files agree.
pub(crate) fn parse_choice<T: serde::de::DeserializeOwned>(
    text: &str,
    what: &str,
    choices: &str,
) -> Result<T> {
    serde_json::from_value(text.trim().to_lowercase().into())
        .map_err(|_| Error::option(format_args!("{text:?} is not {what}; use {choices}")))
}

impl FromStr for Booleans {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(text, "a rule for booleans", "strict or literal-true")
    }
}

impl FromStr for EpochUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(text, "a unit of time", "s, ms, us or ns")
    }
}

impl FromStr for BinaryText {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(text, "a rule for binary values", "utf8 or base64")
    }
}
