//! The words, names and literals of DDL text.

use std::str::FromStr;

use crate::error::Result;
use crate::{Error, ErrorKind};

/// A place in the text, always at the start of a token. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
    /// Where the previous token ended.
    last_end: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, rest: text, last_end: 0 };
        cursor.advance(0);
        cursor
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// The unquoted word here, or nothing.
    pub(super) fn peek_word(&self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    pub(super) fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == Some(symbol);
        if found {
            self.advance(symbol.len_utf8());
        }
        found
    }

    pub(super) fn expect(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    /// Takes all of the space-separated keywords, in any case, or none.
    pub(super) fn eat_words(&mut self, words: &str) -> bool {
        let mut ahead = *self;
        for word in words.split(' ') {
            if !ahead.peek_word().eq_ignore_ascii_case(word) {
                return false;
            }
            ahead.advance(word.len());
        }
        *self = ahead;
        true
    }

    pub(super) fn is_at_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|words| { *self }.eat_words(words))
    }

    /// A name, bare or in backticks. Double quotes, as other databases write them, work too.
    pub(super) fn name(&mut self) -> Result<String> {
        match self.peek() {
            Some('`' | '"') => self.quoted(false),
            _ if self.peek_word().is_empty() => Err(self.expected("a name")),
            _ => Ok(self.word().to_owned()),
        }
    }

    pub(super) fn dotted_name(&mut self) -> Result<()> {
        self.name()?;
        while self.eat('.') {
            self.name()?;
        }
        Ok(())
    }

    pub(super) fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    pub(super) fn string(&mut self) -> Result<String> {
        match self.peek() {
            Some('\'' | '"') => self.quoted(true),
            _ => Err(self.expected("text in quotes")),
        }
    }

    pub(super) fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let start = *self;
        let sign = if self.eat('-') { "-" } else { "" };
        format!("{sign}{}", self.word()).parse().map_err(|_| start.expected(what))
    }

    /// Takes SQL up to the first place outside brackets where a list item ends or `stop` says so,
    /// and returns it as written.
    pub(super) fn expression(&mut self, stop: impl Fn(&Self) -> bool) -> Result<&'a str> {
        let start = self.offset();
        let mut open = 0_usize;
        while let Some(next) = self.peek() {
            let is_first = self.offset() == start;
            if open == 0 && (matches!(next, ',' | ')' | ']' | ';') || !is_first && stop(self)) {
                break;
            }
            match next {
                '\'' | '"' | '`' => drop(self.quoted(next != '`')?),
                _ if !self.peek_word().is_empty() => drop(self.word()),
                _ => self.advance(next.len_utf8()),
            }
            match next {
                '(' | '[' => open += 1,
                ')' | ']' => open -= 1,
                _ => {}
            }
        }
        match open {
            0 if self.offset() > start => Ok(&self.text[start..self.last_end]),
            0 => Err(self.expected("an expression")),
            _ => Err(self.expected("a closing bracket")),
        }
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let found = match (self.peek(), self.peek_word()) {
            (None, _) => "the end of the text".to_owned(),
            (Some(symbol), "") => format!("`{symbol}`"),
            (_, word) => format!("`{word:.40}`"),
        };
        self.error(ErrorKind::Syntax, &format!("expected {what}, found {found}"))
    }

    pub(super) fn error(&self, kind: ErrorKind, message: &str) -> Error {
        let before = &self.text[..self.offset()];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Error::new(kind, format!("{message} (line {line}, character {column})"))
    }

    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// Moves over a token of this length, and over the spaces and comments after it.
    fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
        self.last_end = self.offset();
        loop {
            self.rest = self.rest.trim_start();
            self.rest = if let Some(comment) = self.rest.strip_prefix("--") {
                comment.split_once('\n').map_or("", |(_, after)| after)
            } else if let Some((_, after)) =
                self.rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/"))
            {
                after
            } else {
                return;
            };
        }
    }

    /// Reads from the quote here to its partner. A doubled quote stands for itself.
    fn quoted(&mut self, has_escapes: bool) -> Result<String> {
        let mut chars = self.rest.chars();
        let quote = chars.next();
        let mut value = String::new();
        while let Some(c) = chars.next() {
            if c == '\\' && has_escapes {
                unescape(&mut chars, &mut value);
            } else if Some(c) != quote {
                value.push(c);
            } else if chars.as_str().starts_with(c) {
                value.extend(chars.next());
            } else {
                self.advance(self.rest.len() - chars.as_str().len());
                return Ok(value);
            }
        }
        Err(self.error(ErrorKind::Syntax, "this quote is never closed"))
    }
}

/// Reads what follows a backslash in a Databricks string literal.
fn unescape(chars: &mut std::str::Chars<'_>, value: &mut String) {
    match chars.next() {
        Some('0') => value.push('\0'),
        Some('b') => value.push('\u{8}'),
        Some('n') => value.push('\n'),
        Some('r') => value.push('\r'),
        Some('t') => value.push('\t'),
        Some('Z') => value.push('\u{1a}'),
        Some(wildcard @ ('%' | '_')) => value.extend(['\\', wildcard]),
        other => value.extend(other),
    }
}
