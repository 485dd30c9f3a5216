//! Reads a column list, bare or inside `CREATE TABLE`.

use std::collections::HashSet;

use super::cursor::Cursor;
use super::types::parse_type;
use crate::error::Result;
use crate::field::folded;
use crate::{Field, Fill};

/// What may follow a column's type, and so ends the expression before it.
const CLAUSES: &[&str] = &[
    "NOT NULL",
    "COMMENT",
    "DEFAULT",
    "GENERATED",
    "CONSTRAINT",
    "PRIMARY KEY",
    "FOREIGN KEY",
    "REFERENCES",
    "UNIQUE",
    "CHECK",
    "MASK",
];

const TABLE_STATEMENTS: &[&str] = &[
    "CREATE TABLE",
    "CREATE OR REPLACE TABLE",
    "CREATE EXTERNAL TABLE",
    "CREATE OR REPLACE EXTERNAL TABLE",
    "REPLACE TABLE",
];

pub(crate) fn parse_columns(text: &str) -> Result<Vec<Field>> {
    let cursor = &mut Cursor::new(text);
    let is_statement = TABLE_STATEMENTS.iter().any(|words| cursor.eat_words(words));
    if is_statement {
        cursor.eat_words("IF NOT EXISTS");
        cursor.dotted_name()?;
        cursor.expect('(')?;
    }
    let is_bracketed = is_statement || cursor.eat('(');

    let mut fields = Vec::new();
    let mut keys = HashSet::new();
    while !matches!(cursor.peek(), None | Some(')' | ';')) {
        if is_at_table_constraint(*cursor) {
            parse_table_constraint(cursor, &mut keys)?;
        } else {
            fields.push(parse_field(cursor, 0)?);
        }
        if !cursor.eat(',') {
            break;
        }
    }

    if is_bracketed && !cursor.eat(')') {
        return Err(cursor.expected("`,` or `)`"));
    }
    cursor.eat(';');
    // What follows a statement's columns (USING, PARTITIONED BY and so on) is not about them.
    if !is_statement && cursor.peek().is_some() {
        return Err(cursor.expected("`,` before the next column"));
    }
    let with_key = |field: Field| match keys.contains(&folded(field.name())) {
        true => field.with_nullable(false),
        false => field,
    };
    Ok(fields.into_iter().map(with_key).collect())
}

/// Reads a column or, if `depth` is above 0, a field of a struct.
pub(super) fn parse_field(cursor: &mut Cursor<'_>, depth: usize) -> Result<Field> {
    let name = cursor.name()?;
    cursor.eat(':');
    parse_type(cursor, depth)
        .and_then(|data_type| parse_clauses(cursor, Field::new(&name, data_type), depth == 0))
        .map_err(|error| error.in_field(&name))
}

fn parse_clauses(cursor: &mut Cursor<'_>, mut field: Field, is_column: bool) -> Result<Field> {
    let is_at_clause = |cursor: &Cursor<'_>| cursor.is_at_any(CLAUSES);
    loop {
        if cursor.eat_words("NOT NULL") {
            field = field.with_nullable(false);
        } else if cursor.eat_words("NULL") {
            field = field.with_nullable(true);
        } else if cursor.eat_words("COMMENT") {
            field = field.with_comment(Some(cursor.string()?));
        } else if !is_column || !is_at_clause(cursor) {
            return Ok(field);
        } else if cursor.eat_words("DEFAULT") {
            let expression = cursor.expression(is_at_clause)?;
            field = field.with_fill(Some(Fill::Default(expression.to_owned())));
        } else if cursor.eat_words("GENERATED") {
            field = field.with_fill(Some(parse_generated(cursor)?));
        } else {
            if cursor.is_at_any(&["PRIMARY KEY"]) {
                field = field.with_nullable(false);
            }
            cursor.expression(is_at_clause)?;
        }
    }
}

fn parse_generated(cursor: &mut Cursor<'_>) -> Result<Fill> {
    let accepts_values = cursor.eat_words("BY DEFAULT AS IDENTITY");
    if accepts_values || cursor.eat_words("ALWAYS AS IDENTITY") {
        let (mut start, mut step) = (1, 1);
        if cursor.eat('(') {
            while !cursor.eat(')') {
                if cursor.eat_words("START WITH") {
                    start = cursor.number("a whole number")?;
                } else if cursor.eat_words("INCREMENT BY") {
                    step = cursor.number("a whole number")?;
                } else {
                    return Err(cursor.expected("START WITH, INCREMENT BY or `)`"));
                }
            }
        }
        return Ok(Fill::Identity { start, step, accepts_values });
    }
    if !cursor.eat_words("ALWAYS AS") {
        return Err(cursor.expected("ALWAYS AS or BY DEFAULT AS IDENTITY"));
    }
    cursor.expect('(')?;
    let expression = cursor.expression(|_| false)?;
    cursor.expect(')')?;
    Ok(Fill::Generated(expression.to_owned()))
}

/// Tells a constraint from a column that is named `constraint`, `check` or the like.
fn is_at_table_constraint(mut ahead: Cursor<'_>) -> bool {
    if ahead.eat_words("CONSTRAINT") && ahead.name().is_err() {
        return false;
    }
    ["PRIMARY KEY", "FOREIGN KEY", "CHECK", "UNIQUE"].iter().any(|words| ahead.eat_words(words))
        && ahead.eat('(')
}

/// Adds the columns of a primary key, which cannot be NULL, to `keys`.
fn parse_table_constraint(cursor: &mut Cursor<'_>, keys: &mut HashSet<String>) -> Result<()> {
    if cursor.eat_words("CONSTRAINT") {
        cursor.name()?;
    }
    let mut ahead = *cursor;
    if ahead.eat_words("PRIMARY KEY") {
        while ahead.eat('(') || ahead.eat(',') {
            keys.insert(folded(&ahead.name()?));
            ahead.eat_words("TIMESERIES");
        }
    }
    cursor.expression(|_| false).map(drop)
}
