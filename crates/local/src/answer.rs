//! The result of SQL that is run as the administrator.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalog::ADMIN;
use crate::data::text::{self, Leaves};
use crate::failure::Result;
use crate::sql::Session;
use crate::state::State;

/// The rows that a statement returned.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Answer {
    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Each row's cells as JSON text, which keeps every digit of a number in a VARIANT.
    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    /// Each row as the text of a JSON object, with its members in the order of the columns.
    pub fn json_lines(&self) -> impl Iterator<Item = String> {
        self.rows.iter().map(|row| {
            let members = self.columns.iter().zip(row);
            let members = members.map(|(name, cell)| format!("{}:{cell}", text::quote(name)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        })
    }

    pub(crate) async fn compute(state: Arc<State>, sql: String) -> Result<Self> {
        let computed = tokio::task::spawn_blocking(move || {
            let result = Session::new(&state, ADMIN).execute(&sql)?;
            let row = |row| {
                let cells = result.row(row);
                cells
                    .map(|(value, field)| text::json(&value, &field.data_type, Leaves::Exact))
                    .collect()
            };
            let rows = (0..result.count).map(row).collect::<Result<_>>()?;
            Ok(Self { columns: result.fields.into_iter().map(|field| field.name).collect(), rows })
        });
        computed.await?
    }
}
