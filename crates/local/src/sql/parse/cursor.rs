//! Reading words, names, lists and types from tokens.

use std::str::FromStr;

use sqlparser::ast::{Expr, Query};
use sqlparser::dialect::DatabricksDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::lexer::Tokens;
use super::{Name, Options};
use crate::data::{Field, Type};
use crate::failure::{Failure, Result, fail, failure};

/// How deep expressions and types may nest. Each level of a type can take several of the former.
const MAX_DEPTH: usize = 1000;

pub(super) struct Cursor {
    pub(super) parser: Parser<'static>,
    texts: Vec<String>,
    depth: usize,
}

impl Cursor {
    pub(super) fn new(Tokens { tokens, texts }: Tokens) -> Self {
        let parser = Parser::new(&DatabricksDialect {}).with_recursion_limit(MAX_DEPTH);
        Self { parser: parser.with_tokens(tokens), texts, depth: 0 }
    }

    pub(super) fn position(&self) -> usize {
        self.parser.index().min(self.texts.len())
    }

    pub(super) fn text_since(&self, start: usize) -> String {
        self.texts[start..self.position()].concat()
    }

    pub(super) fn peek(&self) -> &Token {
        self.peek_nth(0)
    }

    pub(super) fn peek_nth(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    pub(super) fn advance(&mut self) -> Token {
        self.parser.next_token().token
    }

    pub(super) fn unexpected(&self, expected: &str) -> Failure {
        failure!(
            "PARSE_SYNTAX_ERROR",
            "Syntax error at or near '{}': expected {expected}.",
            self.peek()
        )
    }

    /// Whether the unquoted `words` come next.
    pub(super) fn at(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, expected)| {
            matches!(self.peek_nth(ahead), Token::Word(word)
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
        })
    }

    pub(super) fn at_query(&self) -> bool {
        let opens = |ahead: &usize| self.peek_nth(*ahead) == &Token::LParen;
        let first = self.peek_nth((0..).take_while(opens).count()).to_string();
        ["SELECT", "WITH", "VALUES"].contains(&first.to_uppercase().as_str())
    }

    pub(super) fn take(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            words.split(' ').for_each(|_| self.parser.advance_token());
        }
        found
    }

    pub(super) fn take_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub(super) fn expect(&mut self, words: &str) -> Result<()> {
        if self.take(words) { Ok(()) } else { Err(self.unexpected(words)) }
    }

    pub(super) fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.take_token(token) { Ok(()) } else { Err(self.unexpected(&format!("'{token}'"))) }
    }

    pub(super) fn after<T>(
        &mut self,
        words: &str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(words)?;
        read(self)
    }

    pub(super) fn optional<T>(
        &mut self,
        words: &str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(words).then(|| read(self)).transpose()
    }

    pub(super) fn bracketed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.between(&Token::LParen, &Token::RParen, read)
    }

    pub(super) fn list<T>(&mut self, read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.separated(&Token::Comma, read)
    }

    pub(super) fn bracketed_list<T>(
        &mut self,
        read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.bracketed(|cursor| cursor.list(read))
    }

    pub(super) fn identifier(&mut self) -> Result<String> {
        self.token_as("a name", |token| match token {
            Token::Word(word) => Some(word.value.clone()),
            _ => None,
        })
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        self.separated(&Token::Period, Self::identifier)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        self.token_as("a string", |token| match token {
            Token::SingleQuotedString(text) => Some(text.clone()),
            _ => None,
        })
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Result<T> {
        let sign = if self.take_token(&Token::Minus) { "-" } else { "" };
        self.token_as("a number", |token| match token {
            Token::Number(digits, _) => format!("{sign}{digits}").parse().ok(),
            _ => None,
        })
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        Ok(self.parser.parse_expr()?)
    }

    /// Checks the syntax of an expression, and gives it as it was written.
    pub(super) fn expression_text(&mut self) -> Result<String> {
        let start = self.position();
        self.expression()?;
        Ok(self.text_since(start).trim().to_owned())
    }

    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        Ok(self.parser.parse_query()?)
    }

    pub(super) fn option_key(&mut self) -> Result<String> {
        self.string().or_else(|_| Ok(self.name()?.join(".")))
    }

    pub(super) fn option_value(&mut self) -> Result<String> {
        self.string().or_else(|_| self.number()).or_else(|_| self.identifier())
    }

    /// Reads `('key' = 'value', ...)`.
    pub(super) fn options(&mut self) -> Result<Options> {
        let options = self.bracketed_list(|cursor| {
            let key = cursor.option_key()?;
            cursor.take_token(&Token::Eq);
            Ok((key, cursor.option_value()?))
        })?;
        for (index, (key, _)) in options.iter().enumerate() {
            if options[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(key)) {
                fail!("DUPLICATE_KEY", "Found duplicate keys `{key}`.");
            }
        }
        Ok(options)
    }

    pub(super) fn data_type(&mut self) -> Result<Type> {
        let name = self.identifier()?.to_uppercase();
        let boxed = |cursor: &mut Self| cursor.data_type().map(Box::new);
        Ok(match name.as_str() {
            "VOID" => Type::Void,
            "BOOLEAN" => Type::Boolean,
            "TINYINT" | "BYTE" => Type::Byte,
            "SMALLINT" | "SHORT" => Type::Short,
            "INT" | "INTEGER" => Type::Int,
            "BIGINT" | "LONG" => Type::Long,
            "FLOAT" | "REAL" => Type::Float,
            "DOUBLE" => Type::Double,
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "STRING" => Type::String,
            "CHAR" => Type::Char(self.bracketed(Self::number)?),
            "VARCHAR" => Type::Varchar(self.bracketed(Self::number)?),
            "BINARY" => Type::Binary,
            "DATE" => Type::Date,
            "TIMESTAMP" | "TIMESTAMP_LTZ" => Type::Timestamp,
            "TIMESTAMP_NTZ" => Type::TimestampNtz,
            "VARIANT" => Type::Variant,
            "ARRAY" => Type::Array(self.between(&Token::Lt, &Token::Gt, boxed)?),
            "MAP" => self.between(&Token::Lt, &Token::Gt, |cursor| {
                let key = boxed(cursor)?;
                cursor.expect_token(&Token::Comma)?;
                Ok(Type::Map(key, boxed(cursor)?))
            })?,
            "STRUCT" => {
                Type::Struct(self.between(&Token::Lt, &Token::Gt, |c| c.list(Self::field))?)
            }
            _ => fail!("UNSUPPORTED_DATATYPE", "Unsupported data type \"{name}\"."),
        })
    }

    fn decimal(&mut self) -> Result<Type> {
        let has_size = self.peek() == &Token::LParen;
        let size: Vec<u8> = if has_size { self.bracketed_list(Self::number)? } else { vec![10] };
        match size[..] {
            [precision @ 1..=38] => Ok(Type::Decimal(precision, 0)),
            [precision @ 1..=38, scale] if scale <= precision => {
                Ok(Type::Decimal(precision, scale))
            }
            _ => {
                fail!("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "A decimal holds 1 to 38 digits.")
            }
        }
    }

    fn field(&mut self) -> Result<Field> {
        let name = self.identifier()?;
        self.take_token(&Token::Colon);
        let mut field = Field::new(name, self.data_type()?);
        field.nullable = !self.take("NOT NULL");
        if let Some(comment) = self.optional("COMMENT", Self::string)? {
            field.metadata.insert("comment".into(), comment.into());
        }
        Ok(field)
    }

    fn between<T>(
        &mut self,
        open: &Token,
        close: &Token,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect_token(open)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.unexpected("less nesting"));
        }
        let inside = read(self)?;
        self.depth -= 1;
        self.expect_token(close).map(|()| inside)
    }

    fn separated<T>(
        &mut self,
        separator: &Token,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![read(self)?];
        while self.take_token(separator) {
            items.push(read(self)?);
        }
        Ok(items)
    }

    fn token_as<T>(&mut self, expected: &str, read: impl FnOnce(&Token) -> Option<T>) -> Result<T> {
        let value = read(self.peek()).ok_or_else(|| self.unexpected(expected))?;
        self.parser.advance_token();
        Ok(value)
    }
}
