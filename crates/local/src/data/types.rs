//! SQL types, and the one Arrow type that stands for each in memory.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, Fields, TimeUnit};

use crate::failure::{Result, UNSUPPORTED, fail};

/// No SQL name starts with NUL, so these tell a VARIANT from a user's struct inside DataFusion.
const VARIANT_PARTS: [&str; 2] = ["\0metadata", "\0value"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type {
    Void,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal(u8, u8),
    String,
    Char(usize),
    Varchar(usize),
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Variant,
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(Vec<Field>),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) data_type: Type,
    pub(crate) nullable: bool,
    pub(crate) metadata: serde_json::Map<String, serde_json::Value>,
}

/// Where Arrow data came from. Spark refuses some Parquet types that DataFusion computes with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Query,
    Parquet,
}

pub(crate) fn same_name(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

pub(crate) fn position_of(fields: &[Field], name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name == name);
    exact.or_else(|| fields.iter().position(|field| same_name(&field.name, name)))
}

impl Field {
    pub(crate) fn new(name: impl Into<String>, data_type: Type) -> Self {
        Self { name: name.into(), data_type, nullable: true, metadata: serde_json::Map::new() }
    }

    pub(crate) fn from_arrow(field: &ArrowField, origin: Origin) -> Result<Self> {
        Ok(Self::new(field.name(), Type::from_arrow(field.data_type(), origin)?))
    }

    /// Always nullable: NOT NULL is a constraint, checked when rows are written.
    pub(crate) fn arrow(&self) -> ArrowField {
        ArrowField::new(&self.name, self.data_type.arrow(), true)
    }

    /// The name, in backticks if it needs them.
    pub(crate) fn quoted_name(&self) -> String {
        let plain = self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && self.name.starts_with(|c: char| !c.is_ascii_digit());
        if plain { self.name.clone() } else { format!("`{}`", self.name.replace('`', "``")) }
    }

    pub(crate) fn metadata_text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }
}

impl Type {
    pub(crate) fn arrow(&self) -> DataType {
        self.arrow_with(VARIANT_PARTS, &Field::arrow)
    }

    /// The Arrow type, with the given names for a VARIANT's parts and form for struct fields.
    pub(crate) fn arrow_with(
        &self,
        variant: [&str; 2],
        field: &dyn Fn(&Field) -> ArrowField,
    ) -> DataType {
        let child = |name: &str, of: &Self, nullable| {
            ArrowField::new(name, of.arrow_with(variant, field), nullable)
        };
        match self {
            Self::Void => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Byte => DataType::Int8,
            Self::Short => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Self::String | Self::Char(_) | Self::Varchar(_) => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Variant => DataType::Struct(
                variant.iter().map(|name| child(name, &Self::Binary, false)).collect(),
            ),
            Self::Array(element) => DataType::List(Arc::new(child("element", element, true))),
            Self::Map(key, value) => {
                let entry =
                    Fields::from(vec![child("key", key, false), child("value", value, true)]);
                DataType::Map(Arc::new(ArrowField::new_struct("key_value", entry, false)), false)
            }
            Self::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        }
    }

    pub(crate) fn from_arrow(data_type: &DataType, origin: Origin) -> Result<Self> {
        use DataType as Arrow;
        let child = |field: &ArrowField| Self::from_arrow(field.data_type(), origin).map(Box::new);
        let computed = origin == Origin::Query;
        Ok(match data_type {
            Arrow::Null => Self::Void,
            Arrow::Boolean => Self::Boolean,
            Arrow::Int8 => Self::Byte,
            Arrow::Int16 | Arrow::UInt8 => Self::Short,
            Arrow::Int32 | Arrow::UInt16 => Self::Int,
            Arrow::Int64 | Arrow::UInt32 => Self::Long,
            Arrow::UInt64 if computed => Self::Long,
            Arrow::UInt64 => Self::Decimal(20, 0),
            Arrow::Float32 => Self::Float,
            Arrow::Float64 => Self::Double,
            Arrow::Decimal128(precision, scale @ 0..) => Self::Decimal(*precision, *scale as u8),
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Self::String,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => Self::Binary,
            Arrow::FixedSizeBinary(_) => Self::Binary,
            Arrow::Date32 => Self::Date,
            Arrow::Timestamp(unit, zone) if computed || *unit != TimeUnit::Nanosecond => {
                if zone.is_some() { Self::Timestamp } else { Self::TimestampNtz }
            }
            Arrow::List(element) => Self::Array(child(element)?),
            Arrow::Map(entry, _) => match entry.data_type() {
                Arrow::Struct(pair) if pair.len() == 2 => {
                    Self::Map(child(&pair[0])?, child(&pair[1])?)
                }
                other => fail!("PARQUET_TYPE_ILLEGAL", "Illegal map entry type: {other}."),
            },
            Arrow::Struct(parts) if parts.iter().map(|part| part.name()).eq(VARIANT_PARTS) => {
                Self::Variant
            }
            Arrow::Struct(fields) => Self::Struct(
                fields
                    .iter()
                    .map(|field| Field::from_arrow(field, origin))
                    .collect::<Result<_>>()?,
            ),
            other if computed => fail!(UNSUPPORTED, "Values of type {other} are not supported."),
            other => fail!("PARQUET_TYPE_ILLEGAL", "Illegal Parquet type: {other}."),
        })
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Char(_) | Self::Varchar(_))
    }

    pub(crate) fn is_numeric(&self) -> bool {
        self.integer_range().is_some()
            || matches!(self, Self::Float | Self::Double | Self::Decimal(..))
    }

    pub(crate) fn is_time(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampNtz)
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    pub(crate) fn integer_range(&self) -> Option<std::ops::RangeInclusive<i128>> {
        let bits = match self {
            Self::Byte => 7,
            Self::Short => 15,
            Self::Int => 31,
            Self::Long => 63,
            _ => return None,
        };
        Some(-(1 << bits)..=(1 << bits) - 1)
    }

    /// Whether this type, or one inside it, passes `test`.
    pub(crate) fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element) => element.contains(test),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.data_type.contains(test)),
                _ => false,
            }
    }

    pub(crate) fn has_length_limit(&self) -> bool {
        self.contains(&|inner| matches!(inner, Self::Char(_) | Self::Varchar(_)))
    }

    /// The field lists of the outermost structs inside this type.
    pub(crate) fn structs_mut(&mut self) -> Vec<&mut Vec<Field>> {
        match self {
            Self::Array(element) => element.structs_mut(),
            Self::Map(key, value) => {
                [key, value].into_iter().flat_map(|t| t.structs_mut()).collect()
            }
            Self::Struct(fields) => vec![fields],
            _ => Vec::new(),
        }
    }

    /// The `type_name` of the REST APIs.
    pub(crate) fn api_name(&self) -> &'static str {
        match self {
            Self::Void => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::Byte => "BYTE",
            Self::Short => "SHORT",
            Self::Int => "INT",
            Self::Long => "LONG",
            Self::Float => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Decimal(..) => "DECIMAL",
            Self::String | Self::Varchar(_) => "STRING",
            Self::Char(_) => "CHAR",
            Self::Binary => "BINARY",
            Self::Date => "DATE",
            Self::Timestamp => "TIMESTAMP",
            Self::TimestampNtz => "TIMESTAMP_NTZ",
            Self::Variant => "VARIANT",
            Self::Array(_) => "ARRAY",
            Self::Map(..) => "MAP",
            Self::Struct(_) => "STRUCT",
        }
    }
}

/// Spark's catalog string, such as `struct<a:bigint>`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Byte => f.write_str("tinyint"),
            Self::Short => f.write_str("smallint"),
            Self::Long => f.write_str("bigint"),
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let describe =
                    |field: &Field| format!("{}:{}", field.quoted_name(), field.data_type);
                write!(f, "struct<{}>", fields.iter().map(describe).collect::<Vec<_>>().join(","))
            }
            plain => f.write_str(&plain.api_name().to_lowercase()),
        }
    }
}
