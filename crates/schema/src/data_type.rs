use crate::Field;

/// How many arrays, maps and structs may be nested inside one column.
pub const MAX_DEPTH: usize = 128;

/// The most digits that a DECIMAL can have.
pub const MAX_DECIMAL_PRECISION: u8 = 38;

/// The type of a Delta column. It displays as Databricks DDL text, and parses from it.
///
/// The enum is exhaustive on purpose: every encoder must decide what to do with a new type.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum DataType {
    /// True or false.
    Boolean,
    /// An 8-bit signed integer.
    TinyInt,
    /// A 16-bit signed integer.
    SmallInt,
    /// A 32-bit signed integer.
    Int,
    /// A 64-bit signed integer.
    BigInt,
    /// A 32-bit floating-point number.
    Float,
    /// A 64-bit floating-point number.
    Double,
    /// An exact decimal number.
    Decimal {
        /// Digits in all, from 1 to 38.
        precision: u8,
        /// Digits after the point, at most `precision`.
        scale: u8,
    },
    /// Text of any length.
    String,
    /// Text of at most this many characters, which the server may pad with spaces.
    Char(u32),
    /// Text of at most this many characters.
    Varchar(u32),
    /// Bytes.
    Binary,
    /// A calendar day.
    Date,
    /// An instant, in microseconds.
    Timestamp,
    /// A wall-clock time with no zone, in microseconds.
    TimestampNtz,
    /// A list.
    Array {
        /// The type of the elements.
        element: Box<DataType>,
        /// Whether an element may be NULL. DDL cannot say no.
        contains_null: bool,
    },
    /// Keys, never NULL, with a value each.
    Map {
        /// The type of the keys.
        key: Box<DataType>,
        /// The type of the values.
        value: Box<DataType>,
        /// Whether a value may be NULL. DDL cannot say no.
        value_contains_null: bool,
    },
    /// Named fields.
    Struct(Vec<Field>),
    /// Any JSON value.
    Variant,
}

impl DataType {
    /// An array whose elements may be NULL.
    pub fn array(element: Self) -> Self {
        Self::Array { element: Box::new(element), contains_null: true }
    }

    /// A map whose values may be NULL.
    pub fn map(key: Self, value: Self) -> Self {
        Self::Map { key: Box::new(key), value: Box::new(value), value_contains_null: true }
    }

    /// Whether this is STRING, CHAR or VARCHAR.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Char(_) | Self::Varchar(_))
    }

    /// Whether this type, or one nested in it, passes `test`.
    pub fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array { element, .. } => element.contains(test),
                Self::Map { key, value, .. } => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.data_type().contains(test)),
                _ => false,
            }
    }
}
