//! The ways in which rows can travel, and the columns that each can carry.

use std::fmt;
use std::str::FromStr;

use bricksink_schema::{DataType, Field, Schema};
use bricksink_sink::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::failure;

const MAX_PROTOBUF_FIELDS: usize = 2000;
const MAX_PROTOBUF_DEPTH: usize = 100;

/// How records travel to the server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Encoding {
    /// The smallest. It has no null elements or map values, and a null list or map arrives empty.
    #[default]
    Protobuf,
    /// JSON in the forms that the server takes. It has no NaN or infinity.
    Json,
    /// Arrow Flight, which carries every value but has no persistent streams.
    Arrow,
    /// JSON records exactly as they are in the input. Other input is converted as for `Json`.
    Passthrough,
}

impl Encoding {
    /// Fails, naming an alternative, if there is a column that this encoding cannot carry.
    pub(crate) fn check(self, columns: &Schema) -> Result<()> {
        let count = columns.fields().len();
        if self == Self::Protobuf && count > MAX_PROTOBUF_FIELDS {
            return Err(failure::settings(format!(
                "protobuf cannot carry {count} columns, only {MAX_PROTOBUF_FIELDS}; use --encoding arrow"
            )));
        }
        for column in columns.fields() {
            let name = column.name();
            if !is_plain(name) {
                return Err(failure::settings(format!(
                    "Zerobus cannot fill the column {name:?}, since it takes only ASCII letters, \
                     digits and _ in a name; use --via copy"
                )));
            }
            if let Some(obstacle) = self.obstacle_in_field(column, 0) {
                return Err(failure::settings(format!(
                    "{self} cannot carry the column {name}, which has {obstacle}; use --encoding arrow"
                )));
            }
        }
        Ok(())
    }

    /// Whether this encoding can carry the column.
    pub(crate) fn carries(self, column: &Field) -> bool {
        is_plain(column.name()) && self.obstacle_in_field(column, 0).is_none()
    }

    fn obstacle_in_field(self, field: &Field, depth: usize) -> Option<String> {
        let name = field.name();
        if self == Self::Protobuf && (!is_plain(name) || name.starts_with(char::is_numeric)) {
            return Some(format!("the name {name:?}"));
        }
        self.obstacle(field.data_type(), depth)
    }

    fn obstacle(self, data_type: &DataType, depth: usize) -> Option<String> {
        use DataType::{Array, Binary, Double, Float, Map, Struct, Variant};
        let is_protobuf = self == Self::Protobuf;
        match data_type {
            _ if self == Self::Arrow => None,
            _ if is_protobuf && depth >= MAX_PROTOBUF_DEPTH => {
                Some(format!("{MAX_PROTOBUF_DEPTH} levels of nesting"))
            }
            Map { key, .. }
                if matches!(
                    **key,
                    Float | Double | Binary | Variant | Array { .. } | Map { .. } | Struct(_)
                ) =>
            {
                Some(format!("map keys of the type {key}"))
            }
            Array { element: inner, .. } | Map { value: inner, .. } => match **inner {
                Array { .. } | Map { .. } if is_protobuf => {
                    Some("a list or map directly inside another".to_owned())
                }
                _ => self.obstacle(inner, depth + 1),
            },
            Struct(fields) if is_protobuf && fields.len() > MAX_PROTOBUF_FIELDS => {
                Some(format!("a struct of over {MAX_PROTOBUF_FIELDS} fields"))
            }
            Struct(fields) => {
                fields.iter().find_map(|field| self.obstacle_in_field(field, depth + 1))
            }
            _ => None,
        }
    }
}

fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Protobuf => "protobuf",
            Self::Json => "json",
            Self::Arrow => "arrow",
            Self::Passthrough => "passthrough",
        })
    }
}

/// Takes `protobuf`, `json` and `arrow`, in any case.
impl FromStr for Encoding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_named = |encoding: &Self| encoding.to_string().eq_ignore_ascii_case(text.trim());
        let named = [Self::Protobuf, Self::Json, Self::Arrow].into_iter().find(is_named);
        named.ok_or_else(|| failure::settings("expected protobuf, json or arrow"))
    }
}
