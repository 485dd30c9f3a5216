//! Writes types and columns so that Databricks, and our own parser, read the same back.

use std::fmt::{self, Display, Formatter, Write};

use crate::{DataType, Field, Fill};

/// Names that a SQL parser could take for the start of something else.
const KEYWORDS: &[&str] =
    &["check", "constraint", "create", "foreign", "index", "key", "like", "primary", "unique"];

impl Display for DataType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::TinyInt => f.write_str("TINYINT"),
            Self::SmallInt => f.write_str("SMALLINT"),
            Self::Int => f.write_str("INT"),
            Self::BigInt => f.write_str("BIGINT"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision},{scale})"),
            Self::String => f.write_str("STRING"),
            Self::Char(length) => write!(f, "CHAR({length})"),
            Self::Varchar(length) => write!(f, "VARCHAR({length})"),
            Self::Binary => f.write_str("BINARY"),
            Self::Date => f.write_str("DATE"),
            Self::Timestamp => f.write_str("TIMESTAMP"),
            Self::TimestampNtz => f.write_str("TIMESTAMP_NTZ"),
            Self::Variant => f.write_str("VARIANT"),
            Self::Array { element, .. } => write!(f, "ARRAY<{element}>"),
            Self::Map { key, value, .. } => write!(f, "MAP<{key}, {value}>"),
            Self::Struct(fields) => {
                f.write_str("STRUCT<")?;
                for (index, field) in fields.iter().enumerate() {
                    f.write_str(if index == 0 { "" } else { ", " })?;
                    write_field(f, field, ": ")?;
                }
                f.write_char('>')
            }
        }
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_field(f, self, " ")
    }
}

fn write_field(f: &mut Formatter<'_>, field: &Field, before_type: &str) -> fmt::Result {
    write_name(f, field.name())?;
    write!(f, "{before_type}{}", field.data_type())?;
    if !field.is_nullable() {
        f.write_str(" NOT NULL")?;
    }
    match field.fill() {
        None => {}
        Some(Fill::Default(expression)) => write!(f, " DEFAULT {expression}")?,
        Some(Fill::Generated(expression)) => write!(f, " GENERATED ALWAYS AS ({expression})")?,
        Some(Fill::Identity { start, step, accepts_values }) => {
            let when = if *accepts_values { "BY DEFAULT" } else { "ALWAYS" };
            write!(f, " GENERATED {when} AS IDENTITY (START WITH {start} INCREMENT BY {step})")?;
        }
    }
    field.comment().map_or(Ok(()), |comment| write_comment(f, comment))
}

fn write_name(f: &mut Formatter<'_>, name: &str) -> fmt::Result {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(name));
    if is_plain { f.write_str(name) } else { write!(f, "`{}`", name.replace('`', "``")) }
}

fn write_comment(f: &mut Formatter<'_>, comment: &str) -> fmt::Result {
    // Spark replaces `${name}` even inside a literal, and the backslash prevents that.
    let escaped = comment.replace('\\', r"\\").replace('\'', r"\'").replace("${", r"$\{");
    write!(f, " COMMENT '{}'", escaped.replace('\n', r"\n").replace('\r', r"\r"))
}
