//! Reads types, under their Databricks names and the usual aliases.

use std::str::FromStr;

use super::columns::parse_field;
use super::cursor::Cursor;
use crate::error::Result;
use crate::schema::check_type;
use crate::{DataType, Error, ErrorKind, MAX_DEPTH};

const KNOWN_TYPES: &str = "STRING, BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, \
    DECIMAL(p,s), CHAR(n), VARCHAR(n), BINARY, DATE, TIMESTAMP, TIMESTAMP_NTZ, VARIANT, \
    ARRAY<...>, MAP<...> or STRUCT<...>";

impl FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut cursor = Cursor::new(text);
        let data_type = parse_type(&mut cursor, 0)?;
        if cursor.peek().is_some() {
            return Err(cursor.expected("the end of the type"));
        }
        check_type(&data_type, 0)?;
        Ok(data_type)
    }
}

/// Reads a type that lies inside `depth` arrays, maps and structs.
pub(super) fn parse_type(cursor: &mut Cursor<'_>, depth: usize) -> Result<DataType> {
    if depth > MAX_DEPTH {
        return Err(Error::too_deep());
    }
    let data_type = if cursor.eat_words("ARRAY") {
        cursor.expect('<')?;
        DataType::array(parse_type(cursor, depth + 1)?)
    } else if cursor.eat_words("MAP") {
        cursor.expect('<')?;
        let key = parse_type(cursor, depth + 1)?;
        cursor.expect(',')?;
        DataType::map(key, parse_type(cursor, depth + 1)?)
    } else if cursor.eat_words("STRUCT") {
        cursor.expect('<')?;
        let mut fields = Vec::new();
        while cursor.peek() != Some('>') {
            fields.push(parse_field(cursor, depth + 1)?);
            if !cursor.eat(',') {
                break;
            }
        }
        DataType::Struct(fields)
    } else {
        return parse_scalar(cursor);
    };
    cursor.expect('>')?;
    Ok(data_type)
}

fn parse_scalar(cursor: &mut Cursor<'_>) -> Result<DataType> {
    let start = *cursor;
    let data_type = match cursor.word().to_ascii_uppercase().as_str() {
        "BOOLEAN" | "BOOL" => DataType::Boolean,
        "TINYINT" | "BYTE" => DataType::TinyInt,
        "SMALLINT" | "SHORT" => DataType::SmallInt,
        "INT" | "INTEGER" => DataType::Int,
        "BIGINT" | "LONG" => DataType::BigInt,
        "FLOAT" | "REAL" => DataType::Float,
        "DOUBLE" => {
            cursor.eat_words("PRECISION");
            DataType::Double
        }
        "DECIMAL" | "DEC" | "NUMERIC" => parse_decimal(cursor)?,
        "STRING" | "TEXT" => DataType::String,
        "VARCHAR" => parse_varchar(cursor)?,
        "CHAR" | "CHARACTER" if cursor.eat_words("VARYING") => parse_varchar(cursor)?,
        "CHAR" | "CHARACTER" => DataType::Char(parse_length(cursor)?),
        "BINARY" => DataType::Binary,
        "DATE" => DataType::Date,
        "TIMESTAMP" if cursor.eat_words("WITHOUT TIME ZONE") => DataType::TimestampNtz,
        "TIMESTAMP" => {
            let _ = cursor.eat_words("WITH TIME ZONE") || cursor.eat_words("WITH LOCAL TIME ZONE");
            DataType::Timestamp
        }
        "TIMESTAMP_LTZ" | "TIMESTAMPTZ" => DataType::Timestamp,
        "TIMESTAMP_NTZ" => DataType::TimestampNtz,
        "VARIANT" => DataType::Variant,
        "" => return Err(start.expected("a type such as STRING or BIGINT")),
        _ => {
            let message = format!(
                "`{:.40}` is not a supported type; use {KNOWN_TYPES}, and put a name that has \
                 spaces in backticks",
                start.peek_word()
            );
            return Err(start.error(ErrorKind::UnsupportedType, &message));
        }
    };
    if data_type.is_text() && cursor.eat_words("COLLATE") {
        cursor.dotted_name()?;
    }
    Ok(data_type)
}

fn parse_decimal(cursor: &mut Cursor<'_>) -> Result<DataType> {
    if !cursor.eat('(') {
        return Ok(DataType::Decimal { precision: 10, scale: 0 });
    }
    let precision = cursor.number("a precision from 1 to 38")?;
    let scale = if cursor.eat(',') { cursor.number("a scale from 0 to 38")? } else { 0 };
    cursor.expect(')')?;
    Ok(DataType::Decimal { precision, scale })
}

fn parse_varchar(cursor: &mut Cursor<'_>) -> Result<DataType> {
    match cursor.peek() {
        Some('(') => parse_length(cursor).map(DataType::Varchar),
        _ => Ok(DataType::String),
    }
}

fn parse_length(cursor: &mut Cursor<'_>) -> Result<u32> {
    cursor.expect('(')?;
    let length = cursor.number("a length")?;
    cursor.expect(')')?;
    Ok(length)
}
