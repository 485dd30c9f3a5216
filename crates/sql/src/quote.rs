//! Names and values as SQL text.
//!
//! Spark replaces `${...}` in a statement before it parses it, even between quotes. In a literal,
//! `$\{` has the same value and is left alone. Backticks have no such escape, so a name that needs
//! it goes through `IDENTIFIER()`.

use bricksink_schema::TableName;

use crate::lexer::{Piece, pieces};

/// Makes SQL for exactly this name.
///
/// A name that holds `${` needs Databricks Runtime 18 (Spark 4.1). Older ones give a syntax error,
/// and never take it for another name.
pub fn quote_identifier(name: &str) -> String {
    as_name(in_backticks(name))
}

/// Makes SQL for exactly this table; see [`quote_identifier`].
pub fn quote_table(table: &TableName) -> String {
    quote_path([table.catalog(), table.schema(), table.name()])
}

/// Makes SQL for exactly this dotted name, such as an alias and its column. In an expression, Spark
/// reads `a.IDENTIFIER(..)` as a call, so the parts cannot be quoted one by one.
pub fn quote_path<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    as_name(Vec::from_iter(parts.into_iter().map(in_backticks)).join("."))
}

/// Makes a string literal whose value is exactly `text`.
pub fn quote_literal(text: &str) -> String {
    // A doubled quote would vanish on some runtimes.
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace("${", r"$\{"))
}

/// Protects `${` in the backticked names and the string literals of SQL that came from elsewhere,
/// such as a table's CHECK constraint. Doing so twice changes nothing more.
pub fn prevent_substitution(sql: &str) -> String {
    let mut safe = String::with_capacity(sql.len());
    for piece in pieces(sql) {
        match piece {
            Piece::Name(name) => safe += &as_name(name.to_owned()),
            Piece::Literal(text) => safe += &text.replace("${", r"$\{"),
            Piece::RawLiteral(text) if text.contains("${") => {
                safe += &quote_literal(&text[2..text.len() - 1])
            }
            _ => safe += piece.text(),
        }
    }
    safe
}

/// SQL from elsewhere without the semicolons that end it, so that it can stand inside other SQL. It
/// may still end in a comment.
pub fn without_terminator(sql: &str) -> String {
    let is_filler = |piece: &Piece<'_>| match piece {
        Piece::Code(text) => *text == ";" || text.trim().is_empty(),
        piece => matches!(piece, Piece::Inert(_)),
    };
    let all = Vec::from_iter(pieces(sql));
    let (body, end) =
        all.split_at(all.iter().rposition(|it| !is_filler(it)).map_or(0, |last| last + 1));
    body.iter()
        .chain(end.iter().filter(|it| **it != Piece::Code(";")))
        .map(|it| it.text())
        .collect()
}

fn in_backticks(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn as_name(quoted: String) -> String {
    if quoted.contains("${") { format!("IDENTIFIER({})", quote_literal(&quoted)) } else { quoted }
}
