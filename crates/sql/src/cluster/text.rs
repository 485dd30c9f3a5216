//! A statement as the text of a command, since commands have no parameters.

use crate::lexer::{Piece, pieces};
use crate::{Statement, quote_literal};

pub(super) fn command_text(statement: &Statement) -> String {
    let mut sql = String::new();
    let mut rest = pieces(statement.text()).peekable();
    let mut follows_operand = false;
    while let Some(piece) = rest.next() {
        // After an operand, a colon is a path into JSON, a cast, or a struct's field.
        let is_marker = piece == Piece::Code(":") && !follows_operand;
        match rest.peek().filter(|_| is_marker).and_then(|name| statement.parameter(name.text())) {
            Some(parameter) => {
                let value =
                    parameter.value.as_deref().map(|it| without_widgets(&quote_literal(it)));
                sql += &format!(
                    "CAST({} AS {})",
                    value.as_deref().unwrap_or("NULL"),
                    parameter.sql_type
                );
                rest.next();
            }
            None if matches!(piece, Piece::Literal(_)) => sql += &without_widgets(piece.text()),
            None => sql += piece.text(),
        }
        follows_operand =
            sql.ends_with(|c| crate::lexer::is_word_character(c) || "`:)]".contains(c));
    }
    sql
}

/// A notebook replaces `$name` with a widget's value, and a command may be treated alike. In a
/// literal, `\$` means `$` either way.
fn without_widgets(literal: &str) -> String {
    let (mut safe, mut is_escaped) = (String::with_capacity(literal.len()), false);
    for c in literal.chars() {
        if c == '$' && !is_escaped {
            safe.push('\\');
        }
        safe.push(c);
        is_escaped = c == '\\' && !is_escaped;
    }
    safe
}
