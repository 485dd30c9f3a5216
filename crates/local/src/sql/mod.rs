//! Databricks SQL: `parse` reads it, `query` computes on DataFusion, and `run` changes things.

pub(crate) mod parse;
mod query;
pub(crate) mod run;

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::catalog::{Kind, Securable};
use crate::data::{Rows, Type};
use crate::delta::Snapshot;
use crate::failure::Result;
use crate::state::State;

/// Values for `:name` markers, as text or NULL, with their types.
pub(crate) type Parameters = HashMap<String, (Option<String>, Type)>;

/// The Spark settings of a cluster's execution context.
pub(crate) type Settings = Mutex<HashMap<String, String>>;

/// All that one statement runs with. Its methods block, so use them from `spawn_blocking`.
pub(crate) struct Session<'a> {
    pub(crate) state: &'a State,
    pub(crate) user: &'a str,
    pub(crate) catalog: String,
    pub(crate) schema: String,
    pub(crate) parameters: Parameters,
    /// `None` on a warehouse, where Spark settings cannot be changed.
    pub(crate) settings: Option<&'a Settings>,
    /// Called at the last moment at which the statement can still leave no trace.
    pub(crate) before_commit: &'a dyn Fn() -> Result<()>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(state: &'a State, user: &'a str) -> Self {
        Self {
            state,
            user,
            catalog: "main".to_owned(),
            schema: "default".to_owned(),
            parameters: Parameters::new(),
            settings: None,
            before_commit: &|| Ok(()),
        }
    }

    pub(crate) fn execute(&self, text: &str) -> Result<Rows> {
        run::statement(self, parse::parse_statement(text, &self.parameters)?)
    }

    /// Completes a name with the session's catalog and schema.
    fn resolve(&self, kind: Kind, name: &[String]) -> Result<Securable> {
        let defaults = [&self.catalog, &self.schema].into_iter();
        let parts = defaults.take(kind.depth().saturating_sub(name.len())).chain(name);
        Securable::new(kind, &parts.collect::<Vec<_>>())
    }

    fn snapshot(&self, name: &[String], privileges: &[&str]) -> Result<Snapshot> {
        self.state.snapshot(self.user, &self.resolve(Kind::Table, name)?, privileges)
    }
}
