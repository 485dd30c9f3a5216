//! The grammar of COPY INTO, INSERT, MERGE, UPDATE and DELETE, each after its first word.

use sqlparser::ast::SelectItem;
use sqlparser::tokenizer::Token;

use super::{Action, Assignments, Clause, CopyInto, Cursor, Insert, Merge, Statement, Target};
use crate::failure::{Result, UNSUPPORTED, fail};

impl Cursor {
    pub(super) fn copy(&mut self) -> Result<CopyInto> {
        let table = self.after("INTO", Self::name)?;
        let (projection, path) = self.after("FROM", Self::copy_source)?;
        let format = self.after("FILEFORMAT", |cursor| cursor.assigned(Self::identifier))?;
        if !format.eq_ignore_ascii_case("PARQUET") {
            fail!(UNSUPPORTED, "COPY INTO reads only FILEFORMAT = PARQUET, not {format}.");
        }
        let validate = self.optional("VALIDATE", |cursor| {
            if !matches!(cursor.peek(), Token::Number(..)) {
                cursor.take("ALL");
                return Ok(usize::MAX);
            }
            let rows = cursor.number()?;
            cursor.expect("ROWS").map(|()| rows)
        })?;
        let files = self.optional("FILES", |c| c.assigned(|c| c.bracketed_list(Self::string)))?;
        let pattern = match files {
            None => self.optional("PATTERN", |cursor| cursor.assigned(Self::string))?,
            Some(_) => None,
        };
        let format_options = self.optional("FORMAT_OPTIONS", Self::options)?.unwrap_or_default();
        let copy_options = self.optional("COPY_OPTIONS", Self::options)?.unwrap_or_default();
        Ok(CopyInto {
            table,
            projection,
            path,
            validate,
            files,
            pattern,
            format_options,
            copy_options,
        })
    }

    pub(super) fn insert(&mut self) -> Result<Insert> {
        let overwrite = self.take("OVERWRITE");
        if !overwrite {
            self.expect("INTO")?;
        }
        self.take("TABLE");
        let table = self.name()?;
        let has_columns = self.peek() == &Token::LParen && !self.at_query();
        let columns = has_columns.then(|| self.bracketed_list(Self::identifier)).transpose()?;
        let by_name = !has_columns && self.take("BY NAME");
        Ok(Insert { table, overwrite, columns, by_name, source: self.query()? })
    }

    pub(super) fn update(&mut self) -> Result<Statement> {
        let target = self.target("SET")?;
        let assignments = self.after("SET", Self::assignments)?;
        let condition = self.optional("WHERE", Self::expression)?;
        Ok(Statement::Update { target, assignments, condition })
    }

    pub(super) fn delete(&mut self) -> Result<Statement> {
        let target = self.after("FROM", |cursor| cursor.target("WHERE"))?;
        Ok(Statement::Delete { target, condition: self.optional("WHERE", Self::expression)? })
    }

    pub(super) fn merge(&mut self) -> Result<Merge> {
        let evolve = self.take("WITH SCHEMA EVOLUTION");
        let target = self.after("INTO", |cursor| cursor.target("USING"))?;
        let source = self.after("USING", |cursor| Ok(cursor.parser.parse_table_factor()?))?;
        let on = self.after("ON", Self::expression)?;
        let matched = self.clauses("MATCHED", |c| c.take("WHEN MATCHED"), Self::change_action)?;
        let by_source = "WHEN NOT MATCHED BY SOURCE";
        let by_target = |cursor: &mut Self| {
            cursor.take("WHEN NOT MATCHED BY TARGET")
                || (!cursor.at(by_source) && cursor.take("WHEN NOT MATCHED"))
        };
        let not_matched = self.clauses("NOT_MATCHED_BY_TARGET", by_target, Self::insert_action)?;
        let not_matched_by_source =
            self.clauses("NOT_MATCHED_BY_SOURCE", |c| c.take(by_source), Self::change_action)?;
        if matched.len() + not_matched.len() + not_matched_by_source.len() == 0 {
            return Err(self.unexpected("WHEN"));
        }
        if not_matched_by_source.iter().any(|clause| matches!(clause.action, Action::AssignAll)) {
            fail!("PARSE_SYNTAX_ERROR", "{by_source} has no source row for UPDATE SET *.");
        }
        Ok(Merge { evolve, target, source, on, matched, not_matched, not_matched_by_source })
    }

    fn copy_source(&mut self) -> Result<(Option<Vec<SelectItem>>, String)> {
        if self.peek() != &Token::LParen {
            return Ok((None, self.string()?));
        }
        self.bracketed(|cursor| {
            let items =
                cursor.after("SELECT", |c| c.list(|c| Ok(c.parser.parse_select_item()?)))?;
            Ok((Some(items), cursor.after("FROM", Self::string)?))
        })
    }

    fn assigned<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect_token(&Token::Eq)?;
        read(self)
    }

    fn target(&mut self, next_word: &str) -> Result<Target> {
        let table = self.name()?;
        let aliased =
            self.take("AS") || (matches!(self.peek(), Token::Word(_)) && !self.at(next_word));
        let alias =
            if aliased { self.identifier()? } else { table.last().cloned().unwrap_or_default() };
        Ok(Target { table, alias: alias.to_lowercase() })
    }

    fn assignments(&mut self) -> Result<Assignments> {
        self.list(|cursor| Ok((cursor.name()?, cursor.assigned(Self::expression)?)))
    }

    fn clauses(
        &mut self,
        kind: &str,
        opens: impl Fn(&mut Self) -> bool,
        action: fn(&mut Self) -> Result<Action>,
    ) -> Result<Vec<Clause>> {
        let mut clauses: Vec<Clause> = Vec::new();
        while opens(self) {
            if clauses.last().is_some_and(|clause| clause.condition.is_none()) {
                let class = format!("NON_LAST_{kind}_CLAUSE_OMIT_CONDITION");
                fail!(class, "Only the last clause of a kind can omit the condition.");
            }
            let condition = self.optional("AND", Self::expression)?;
            clauses.push(Clause { condition, action: self.after("THEN", action)? });
        }
        Ok(clauses)
    }

    fn change_action(&mut self) -> Result<Action> {
        if self.take("DELETE") {
            return Ok(Action::Delete);
        }
        self.expect("UPDATE SET")?;
        if self.take_token(&Token::Mul) {
            return Ok(Action::AssignAll);
        }
        self.assignments().map(Action::Assign)
    }

    fn insert_action(&mut self) -> Result<Action> {
        self.expect("INSERT")?;
        if self.take_token(&Token::Mul) {
            return Ok(Action::AssignAll);
        }
        let columns = self.bracketed_list(Self::name)?;
        let values = self.after("VALUES", |cursor| cursor.bracketed_list(Self::expression))?;
        if columns.len() != values.len() {
            fail!("PARSE_SYNTAX_ERROR", "The number of inserted values does not match the fields.");
        }
        Ok(Action::Assign(columns.into_iter().zip(values).collect()))
    }
}
