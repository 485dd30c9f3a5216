//! Databricks' rules for literals and names, applied to sqlparser's tokens.

use std::any::TypeId;
use std::sync::LazyLock;

use regex::Regex;
use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::Cursor;
use crate::failure::{Result, fail, failure};
use crate::sql::Parameters;

/// Tokens for the parser, each with the text that it came from.
#[derive(Default)]
pub(super) struct Tokens {
    pub(super) tokens: Vec<Token>,
    pub(super) texts: Vec<String>,
}

#[derive(Debug)]
struct Spelling;

impl Dialect for Spelling {
    /// The tokenizer reads `r'...'` only for dialects that it knows.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_ascii_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_ascii_alphanumeric() || c == '_'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }
}

pub(super) fn tokenize(text: &str, parameters: &Parameters) -> Result<Tokens> {
    let raw = Tokenizer::new(&Spelling, text).with_unescape(false).tokenize();
    let raw = raw.map_err(|error| failure!("PARSE_SYNTAX_ERROR", "{error}."))?;
    pack_cast_types(Cursor::new(expand_identifiers(Cursor::new(decode(raw)), parameters)?))
}

/// Gives literals and quoted names their values, and drops white space.
fn decode(raw: Vec<Token>) -> Tokens {
    let mut decoded = Tokens::default();
    let mut raw = raw.into_iter().peekable();
    while let Some(token) = raw.next() {
        let text = token.to_string();
        match token {
            Token::Whitespace(_) => decoded.extend_text(" "),
            Token::SingleQuotedString(body) => decoded.push_string(unescape(&body, '\''), &text),
            Token::DoubleQuotedString(body) => decoded.push_string(unescape(&body, '"'), &text),
            Token::SingleQuotedRawStringLiteral(body)
            | Token::DoubleQuotedRawStringLiteral(body) => {
                decoded.push_string(body, &text);
            }
            Token::Word(word) if word.quote_style.is_some() => {
                decoded.push([quoted(&word.value.replace("``", "`"))], text);
            }
            // Two closing brackets of a type.
            Token::ShiftRight => (0..2).for_each(|_| decoded.push([Token::Gt], ">".into())),
            Token::Number(digits, long) => {
                let suffix = raw.peek().map(Token::to_string).unwrap_or_default();
                let data_type = match suffix.to_uppercase().as_str() {
                    _ if long => "bigint".to_owned(),
                    "L" => "bigint".to_owned(),
                    "S" => "smallint".to_owned(),
                    "Y" => "tinyint".to_owned(),
                    "F" => "float".to_owned(),
                    "D" => "double".to_owned(),
                    "BD" => format!("decimal(38,{})", digits.split('.').nth(1).map_or(0, str::len)),
                    _ => {
                        decoded.push([Token::Number(digits, false)], text);
                        continue;
                    }
                };
                let text =
                    if long { text } else { raw.next().map_or(text, |s| format!("{digits}{s}")) };
                let (cast, to) = (Token::make_keyword("CAST"), Token::make_keyword("AS"));
                decoded.push([cast, Token::LParen, Token::SingleQuotedString(digits), to], text);
                let data_type =
                    Tokenizer::new(&Spelling, &data_type).tokenize().unwrap_or_default();
                decoded.push(data_type.into_iter().chain([Token::RParen]), String::new());
            }
            other => decoded.push([other], text),
        }
    }
    decoded
}

/// Replaces each `IDENTIFIER(...)` with the name that it holds.
fn expand_identifiers(mut cursor: Cursor, parameters: &Parameters) -> Result<Tokens> {
    let (mut expanded, has_column_paths) = (Tokens::default(), cursor.at("ALTER"));
    while cursor.peek() != &Token::EOF {
        let start = cursor.position();
        if cursor.at("IDENTIFIER") && cursor.peek_nth(1) == &Token::LParen {
            // In an expression, Spark takes this for a call.
            if expanded.tokens.last() == Some(&Token::Period) && !has_column_paths {
                fail!("UNRESOLVED_ROUTINE", "Cannot resolve routine `IDENTIFIER`.");
            }
            let name = cursor.after("IDENTIFIER", |c| c.bracketed(|c| c.constant(parameters)))?;
            let name = super::whole(&name, &Parameters::new(), Cursor::name)?;
            let dotted = name.iter().flat_map(|part| [Token::Period, quoted(part)]).skip(1);
            expanded.push(dotted, cursor.text_since(start));
        } else {
            expanded.push([cursor.advance()], cursor.text_since(start));
        }
    }
    Ok(expanded)
}

/// Packs the type of each cast into one quoted word, as sqlparser does not read all of them.
fn pack_cast_types(mut cursor: Cursor) -> Result<Tokens> {
    let mut packed = Tokens::default();
    // For each open bracket, whether it belongs to a cast.
    let mut brackets = Vec::new();
    let mut after_cast = false;
    while cursor.peek() != &Token::EOF {
        let start = cursor.position();
        let is_cast = cursor.at("CAST") || cursor.at("TRY_CAST");
        let type_follows = cursor.peek() == &Token::DoubleColon
            || (cursor.at("AS") && brackets.last() == Some(&true));
        let token = cursor.advance();
        match token {
            Token::LParen => brackets.push(after_cast),
            Token::RParen => drop(brackets.pop()),
            _ => {}
        }
        after_cast = is_cast;
        let data_type = type_follows.then(|| cursor.data_type()).transpose()?;
        let data_type = data_type.map(|data_type| quoted(&data_type.to_string()));
        packed.push([token].into_iter().chain(data_type), cursor.text_since(start));
    }
    Ok(packed)
}

impl Cursor {
    fn constant(&mut self, parameters: &Parameters) -> Result<String> {
        if !self.take_token(&Token::Colon) {
            return self.string();
        }
        let name = self.identifier()?;
        match parameters.get(&name) {
            Some((Some(value), _)) => Ok(value.clone()),
            _ => fail!("UNBOUND_SQL_PARAMETER", "Found the unbound parameter: {name}."),
        }
    }
}

impl Tokens {
    fn push(&mut self, tokens: impl IntoIterator<Item = Token>, text: String) {
        self.tokens.extend(tokens);
        self.texts.push(text);
        self.texts.resize(self.tokens.len(), String::new());
    }

    fn extend_text(&mut self, text: &str) {
        if let Some(last) = self.texts.last_mut() {
            last.push_str(text);
        }
    }

    /// Strings that stand side by side are one string.
    fn push_string(&mut self, value: String, text: &str) {
        if let Some(Token::SingleQuotedString(previous)) = self.tokens.last_mut() {
            previous.push_str(&value);
            self.extend_text(text);
        } else {
            self.push([Token::SingleQuotedString(value)], text.to_owned());
        }
    }
}

fn quoted(name: &str) -> Token {
    Token::make_word(name, Some('`'))
}

/// Spark replaces `${name}` anywhere in a statement, with nothing if no such variable is set.
pub(super) fn substitute(text: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{\S+?\}").expect("the pattern is valid"));
    if text.contains("${") { VARIABLE.replace_all(text, "").into_owned() } else { text.to_owned() }
}

fn unescape(body: &str, quote: char) -> String {
    let mut value = String::with_capacity(body.len());
    let mut rest = body.chars();
    while let Some(c) = rest.next() {
        if c != '\\' {
            // A doubled quote ends one string and starts the next.
            value.extend((c != quote).then_some(c));
        } else if let Some((coded, length)) = code_point(rest.as_str()) {
            value.push(coded);
            rest.nth(length - 1);
        } else {
            match rest.next() {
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
    }
    value
}

/// The character that `u0041`, `U00000041` or `101` spells after a backslash, and its length.
fn code_point(escape: &str) -> Option<(char, usize)> {
    let (digits, radix) = match escape.chars().next()? {
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        '0' | '1' => (0..3, 8),
        _ => return None,
    };
    let code = u32::from_str_radix(escape.get(digits.clone())?, radix).ok()?;
    Some((char::from_u32(code)?, digits.end))
}
