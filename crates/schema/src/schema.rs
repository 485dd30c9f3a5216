use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;
use crate::field::folded;
use crate::{DataType, Diff, Error, ErrorKind, Field, MAX_DECIMAL_PRECISION, MAX_DEPTH};
use crate::{avro, ddl};

/// The columns of a table, in order. Cloning is cheap.
///
/// It serializes as a list of strings, the `type_json` of each column. That form is stable, and it
/// stays flat however deep the types are.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Schema {
    fields: Arc<[Field]>,
}

impl Schema {
    /// Checks that a Delta table could have these columns.
    ///
    /// # Errors
    ///
    /// If the list or a struct is empty, a name is empty or repeated (in any case), a decimal or a
    /// map key is impossible, or types are nested deeper than [`MAX_DEPTH`].
    pub fn new(fields: Vec<Field>) -> Result<Self> {
        check_fields(&fields, 0)?;
        Ok(Self { fields: fields.into() })
    }

    /// Reads a column list such as `id BIGINT NOT NULL, tags ARRAY<STRING>`, or a whole
    /// `CREATE TABLE` statement. Of the constraints, only what they say about NULL is kept.
    ///
    /// # Errors
    ///
    /// As [`Schema::new`], and with the line and column of a syntax error or an unknown type.
    pub fn from_ddl(text: &str) -> Result<Self> {
        Self::new(ddl::parse_columns(without_bom(text))?)
    }

    /// Reads an Avro record schema. A union with `null` makes a field nullable.
    ///
    /// # Errors
    ///
    /// As [`Schema::new`], and for recursive types and unions of unrelated types.
    pub fn from_avro(json: &str) -> Result<Self> {
        Self::new(avro::parse_columns(without_bom(json))?)
    }

    /// Reads Avro if the text is JSON, and DDL otherwise.
    ///
    /// # Errors
    ///
    /// As [`Schema::from_avro`] or [`Schema::from_ddl`].
    pub fn from_text(text: &str) -> Result<Self> {
        if without_bom(text).trim_start().starts_with(['{', '[']) {
            Self::from_avro(text)
        } else {
            Self::from_ddl(text)
        }
    }

    /// The columns, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The position of the column with this name, in any case.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        let name = folded(name);
        self.fields.iter().position(|field| folded(field.name()) == name)
    }

    /// The column with this name, in any case.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.index_of(name).map(|index| &self.fields[index])
    }

    /// The column list, as it stands between the brackets of `CREATE TABLE`.
    pub fn to_ddl(&self) -> String {
        self.fields.iter().map(Field::to_string).collect::<Vec<_>>().join(", ")
    }

    /// What keeps data of this schema from fitting `table`. See [`Diff`] for what counts.
    pub fn diff(&self, table: &Self) -> Diff {
        Diff::between(self.fields(), table.fields())
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.fields.iter().map(Field::to_type_json))
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let columns = Vec::<String>::deserialize(deserializer)?;
        let fields: Result<_> = columns.iter().map(|json| Field::from_type_json(json)).collect();
        fields.and_then(Self::new).map_err(serde::de::Error::custom)
    }
}

fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

fn invalid(message: impl Into<String>) -> Result<()> {
    Err(Error::new(ErrorKind::Invalid, message))
}

fn check_fields(fields: &[Field], depth: usize) -> Result<()> {
    if fields.is_empty() {
        return invalid(match depth {
            0 => "the schema has no columns; give at least one, such as `id BIGINT`",
            _ => "a STRUCT needs at least one field",
        });
    }
    let mut seen = HashSet::new();
    for field in fields {
        if field.name().is_empty() {
            return invalid("a column or field has an empty name");
        }
        let checked = if !seen.insert(folded(field.name())) {
            invalid("the name is used twice (case does not count); rename or remove one")
        } else if depth > 0 && field.fill().is_some() {
            invalid("only a top-level column can have a default or be generated")
        } else {
            check_type(field.data_type(), depth)
        };
        checked.map_err(|error| error.in_field(field.name()))?;
    }
    Ok(())
}

/// Checks a type that lies inside `depth` arrays, maps and structs.
pub(crate) fn check_type(data_type: &DataType, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::too_deep());
    }
    match data_type {
        DataType::Decimal { precision, scale }
            if !(1..=MAX_DECIMAL_PRECISION).contains(precision) || scale > precision =>
        {
            invalid(format!(
                "{data_type} is impossible: the precision is 1 to {MAX_DECIMAL_PRECISION}, and \
                 the scale is at most the precision"
            ))
        }
        DataType::Array { element, .. } => check_type(element, depth + 1),
        DataType::Map { key, value, .. } => {
            check_type(key, depth + 1)?;
            if key.contains(&|inner| matches!(inner, DataType::Map { .. } | DataType::Variant)) {
                return invalid("a MAP key cannot hold a MAP or a VARIANT");
            }
            check_type(value, depth + 1)
        }
        DataType::Struct(fields) => check_fields(fields, depth + 1),
        _ => Ok(()),
    }
}
