//! A table as it was at one look-up, with what a load derives from it.

use bricksink_catalog::{Constraint, Table, TableType};
use bricksink_parquet::{Encoder, Settings};
use bricksink_schema::{Field, Fill, Schema};
use bricksink_sink::{Error, ErrorKind, Result};

use super::Columns;
use crate::change::Guards;
use crate::{Intent, Mode, staging};

pub(crate) struct View {
    pub(crate) id: String,
    pub(crate) columns: Columns,
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) encoder: Encoder,
}

impl View {
    pub(crate) fn of_table(table: &Table, intent: &Intent) -> Result<Self> {
        if !table.is_delta()
            || !matches!(table.table_type, TableType::Managed | TableType::External)
        {
            let kind = table.format.as_ref().filter(|_| !table.is_delta());
            let kind = kind.map_or_else(|| format!("{:?}", table.table_type), Clone::clone);
            let (name, mode) = (&table.name, intent.mode);
            let message =
                format!("--mode {mode} needs a Delta table, and {name} is of the kind {kind}");
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let view = Self::of_schema(&table.schema, intent)?;
        Ok(Self { id: table.id.clone(), constraints: table.constraints(), ..view })
    }

    /// A view of a table that is not there, or not yet.
    pub(crate) fn of_schema(schema: &Schema, intent: &Intent) -> Result<Self> {
        let columns = Columns::new(schema, intent)?;
        // Changes are folded into new files, and only those are uploaded.
        let settings =
            if intent.mode.has_keys() { Settings::scratch() } else { Settings::staging() };
        let encoder = staging::encoder(columns.arrow.clone(), &settings)?;
        Ok(Self { id: String::new(), columns, constraints: Vec::new(), encoder })
    }
}

/// What limits the folding of changes to these columns.
pub(crate) fn guards(columns: &Columns, constraints: &[Constraint], mode: Mode) -> Guards {
    let is_in_check =
        |field: &Field| constraints.iter().any(|check| mentions(&check.expression, field));
    // The expression of a generated column can fail, and its value can be checked.
    let feeds_generated = |field: &Field| {
        let mut fills = columns.table.fields().iter().filter_map(Field::fill);
        fills.any(|fill| matches!(fill, Fill::Generated(expression) if mentions(expression, field)))
    };
    let positions = |test: &dyn Fn(&Field) -> bool| {
        let candidates = (0..columns.data.len()).filter(|column| !columns.keys.contains(column));
        candidates.filter(|column| test(&columns.data[*column])).collect()
    };
    Guards {
        checked: positions(&|field| is_in_check(field) || feeds_generated(field)),
        required: positions(&|field| mode == Mode::Merge && !field.is_nullable()),
        reinsert_differs: mode == Mode::Merge
            && columns.unstaged().any(|field| !field.is_generated()),
    }
}

/// Whether a SQL expression may refer to a column. A wrong yes costs only time.
pub(crate) fn mentions(expression: &str, column: &Field) -> bool {
    let (expression, name) =
        (expression.to_lowercase(), column.name().to_lowercase().replace('`', "``"));
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    expression.match_indices(&name).any(|(at, _)| {
        !expression[..at].ends_with(is_word) && !expression[at + name.len()..].starts_with(is_word)
    })
}
