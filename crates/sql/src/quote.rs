//! Names and values as SQL text.
//!
//! Spark replaces `${...}` in a statement before it parses it, even between quotes. In a literal,
//! `$\{` has the same value and is left alone. Backticks have no such escape, so a name that needs
//! it goes through `IDENTIFIER()`.

use bricksink_schema::TableName;

/// Makes SQL for exactly this name.
///
/// A name that holds `${` needs Databricks Runtime 18 (Spark 4.1). Older ones give a syntax error,
/// and never take it for another name.
pub fn quote_identifier(name: &str) -> String {
    as_name(in_backticks(name))
}

/// Makes SQL for exactly this table; see [`quote_identifier`].
pub fn quote_table(table: &TableName) -> String {
    as_name([table.catalog(), table.schema(), table.name()].map(in_backticks).join("."))
}

/// Makes a string literal whose value is exactly `text`.
pub fn quote_literal(text: &str) -> String {
    // A doubled quote would vanish on some runtimes.
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace("${", r"$\{"))
}

/// Protects `${` in the backticked names and the string literals of SQL that came from elsewhere,
/// such as a table's CHECK constraint. Doing so twice changes nothing more.
pub fn prevent_substitution(sql: &str) -> String {
    let (mut safe, mut rest) = (String::with_capacity(sql.len()), sql);
    while rest.contains("${") {
        let Some(start) = rest.find(['`', '\'', '"', '-', '/']) else { break };
        safe += &rest[..start];
        rest = &rest[start..];
        let is_raw = rest.starts_with(['\'', '"']) && ends_with_raw_prefix(&safe);
        let Some((token, after)) = token_length(rest, is_raw).map(|end| rest.split_at(end)) else {
            break;
        };
        if !token.contains("${") || token.starts_with(['-', '/']) {
            safe += token;
        } else if token.starts_with('`') {
            safe += &as_name(token.to_owned());
        } else if is_raw {
            safe.pop();
            safe += &quote_literal(&token[1..token.len() - 1]);
        } else {
            safe += &token.replace("${", r"$\{");
        }
        rest = after;
    }
    safe + rest
}

fn in_backticks(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn as_name(quoted: String) -> String {
    if quoted.contains("${") { format!("IDENTIFIER({})", quote_literal(&quoted)) } else { quoted }
}

fn ends_with_raw_prefix(sql: &str) -> bool {
    let before = sql.strip_suffix(['r', 'R']);
    before.is_some_and(|before| !before.ends_with(|c: char| c.is_alphanumeric() || c == '_'))
}

/// The length of the name, literal, comment or operator that `sql` starts with, if it has an end.
fn token_length(sql: &str, is_raw: bool) -> Option<usize> {
    let bytes = sql.as_bytes();
    let quote = match bytes {
        [b'-', b'-', ..] => return sql.find('\n'),
        [b'/', b'*', ..] => return sql[2..].find("*/").map(|end| end + 4),
        [b'-' | b'/', ..] => return Some(1),
        _ => bytes[0],
    };
    let mut at = 1;
    loop {
        at += match (*bytes.get(at)?, bytes.get(at + 1)) {
            (b'`', Some(b'`')) if quote == b'`' => 2,
            (b'\\', _) if quote != b'`' && !is_raw => 2,
            (byte, _) if byte == quote => return Some(at + 1),
            _ => 1,
        };
    }
}
