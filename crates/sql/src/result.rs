use serde::Deserialize;

use crate::{Error, StatementId};

/// The cells of one row, as text; `None` is NULL.
pub type Row = Vec<Option<String>>;

/// What a statement that succeeded gave back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultSet {
    /// The statement.
    pub id: StatementId,
    /// The columns, in order.
    pub columns: Vec<Column>,
    /// The first rows; `None` if the server no longer has the result, as after an hour.
    pub first: Option<Chunk>,
    /// How many rows all chunks hold, if the server said.
    pub total_rows: Option<u64>,
    /// Whether the server left rows out.
    pub is_truncated: bool,
}

/// A column of a result.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type in DDL.
    #[serde(default)]
    pub type_text: String,
}

/// Some rows of a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Chunk {
    /// The rows.
    #[serde(default, rename = "data_array")]
    pub rows: Vec<Row>,
    /// What to pass to [`Compute::chunk`](crate::Compute::chunk) for more rows.
    #[serde(rename = "next_chunk_index")]
    pub next: Option<u32>,
}

impl ResultSet {
    /// A figure that a write reports, such as `num_affected_rows`. `None` if the result is gone or
    /// has no such column.
    pub fn count(&self, column: &str) -> Option<u64> {
        let index = self.columns.iter().position(|it| it.name == column)?;
        self.first.as_ref()?.rows.first()?.get(index)?.as_ref()?.parse().ok()
    }

    pub(crate) fn require_whole(&self) -> Result<(), Error> {
        match (self.is_truncated, &self.first) {
            (true, _) => {
                Err(Error::incomplete(&self.id, "was cut short by the server; ask for fewer rows"))
            }
            (_, None) => Err(Error::incomplete(&self.id, "is no longer kept")),
            _ => Ok(()),
        }
    }
}
