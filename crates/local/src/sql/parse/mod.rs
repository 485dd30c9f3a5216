//! Text to statements. sqlparser reads queries and expressions; the clauses around them are read
//! here, because it lacks Databricks' forms of COPY INTO, MERGE and most DDL.

mod cursor;
mod ddl;
mod dml;
mod lexer;
mod statement;

use sqlparser::ast::{Expr, Query};
use sqlparser::tokenizer::Token;

use cursor::Cursor;
pub(crate) use statement::*;

use super::Parameters;
use crate::catalog::Kind;
use crate::data::Type;
use crate::failure::{Result, UNSUPPORTED, fail};

pub(super) fn parse_statement(text: &str, parameters: &Parameters) -> Result<Statement> {
    whole(&lexer::substitute(text), parameters, |cursor| {
        let statement = cursor.statement()?;
        while cursor.take_token(&Token::SemiColon) {}
        Ok(statement)
    })
}

pub(super) fn parse_query(text: &str) -> Result<Box<Query>> {
    whole(text, &Parameters::new(), Cursor::query)
}

pub(super) fn parse_expression(text: &str) -> Result<Expr> {
    whole(text, &Parameters::new(), Cursor::expression)
}

pub(crate) fn parse_type(text: &str) -> Result<Type> {
    whole(text, &Parameters::new(), Cursor::data_type)
}

fn whole<T>(
    text: &str,
    parameters: &Parameters,
    read: impl FnOnce(&mut Cursor) -> Result<T>,
) -> Result<T> {
    let mut cursor = Cursor::new(lexer::tokenize(text, parameters)?);
    let parsed = read(&mut cursor)?;
    if cursor.peek() != &Token::EOF {
        return Err(cursor.unexpected("the end of the statement"));
    }
    Ok(parsed)
}

impl Cursor {
    fn statement(&mut self) -> Result<Statement> {
        if self.at_query() {
            return Ok(Statement::Query(self.query()?));
        }
        let verb = self.identifier()?.to_uppercase();
        Ok(match verb.as_str() {
            "COPY" => Statement::Copy(self.copy()?),
            "INSERT" if self.take("OVERWRITE DIRECTORY") => {
                let path = self.string()?;
                self.expect("USING JSON")?;
                let options = self.optional("OPTIONS", Self::options)?.unwrap_or_default();
                Statement::WriteDirectory { path, options, query: self.query()? }
            }
            "INSERT" => Statement::Insert(self.insert()?),
            "MERGE" => Statement::Merge(Box::new(self.merge()?)),
            "UPDATE" => self.update()?,
            "DELETE" => self.delete()?,
            "TRUNCATE" => Statement::Truncate(self.after("TABLE", Self::name)?),
            "CREATE" => self.create()?,
            "DROP" => self.drop_object()?,
            "ALTER" => self.alter()?,
            "GRANT" | "REVOKE" => self.grant(verb == "REVOKE")?,
            "VACUUM" => self.vacuum()?,
            "DESCRIBE" | "DESC" if self.take("HISTORY") => Statement::History {
                table: self.name()?,
                limit: self.optional("LIMIT", Self::number)?,
            },
            "DESCRIBE" | "DESC" => {
                self.take("TABLE");
                Statement::Describe(self.name()?)
            }
            "SHOW" => self.show()?,
            "SET" => {
                let key = self.name()?.join(".");
                self.expect_token(&Token::Eq)?;
                Statement::Set { key, value: self.option_value()? }
            }
            _ => fail!("PARSE_SYNTAX_ERROR", "The local workspace knows no statement '{verb}'."),
        })
    }

    fn show(&mut self) -> Result<Statement> {
        if self.take("TBLPROPERTIES") {
            return Ok(Statement::ShowProperties(self.name()?));
        }
        let lists = [
            ("CATALOGS", Kind::Catalog),
            ("SCHEMAS", Kind::Schema),
            ("TABLES", Kind::Table),
            ("VOLUMES", Kind::Volume),
        ];
        let Some((_, kind)) = lists.into_iter().find(|(word, _)| self.take(word)) else {
            fail!(UNSUPPORTED, "SHOW {} is not supported.", self.peek());
        };
        let within = if self.take("IN") || self.take("FROM") { self.name()? } else { Vec::new() };
        Ok(Statement::Show { kind, within })
    }

    fn vacuum(&mut self) -> Result<Statement> {
        let table = self.name()?;
        let hours = self.optional("RETAIN", |cursor| {
            let hours = cursor.number()?;
            cursor.expect("HOURS").map(|()| hours)
        })?;
        Ok(Statement::Vacuum { table, hours, dry_run: self.take("DRY RUN") })
    }
}
