//! The text of every statement that a load sends. Names and values only ever go in quoted.

mod copy;
mod ddl;
mod key_range;
mod merge;
mod values;
mod violations;

use bricksink_schema::TableName;
use bricksink_sql::quote_literal;

pub use self::copy::CopyOptions;
pub(crate) use self::copy::{copy_into, validate_copy};
pub(crate) use self::ddl::{
    Properties, add_columns, create_table, create_table_as, properties_for, set_properties,
};
pub(crate) use self::values::Values;
pub(crate) use self::violations::{Rule, Violations};

/// The statement of any mode but append, over a query for the staged rows. `None` if the records
/// could not change anything.
pub(crate) fn write_from(table: &TableName, values: Values<'_>, source: &str) -> Option<String> {
    match values.shape {
        Some(_) => merge::merge(table, values, source),
        None => Some(copy::insert_overwrite(table, values, source)),
    }
}

/// A query for all rows of the Parquet files in a folder, exactly as they were written.
pub(crate) fn read_folder(folder: &str) -> String {
    format!(
        "SELECT * FROM read_files({}, format => 'parquet', schemaEvolutionMode => 'none', \
         datetimeRebaseMode => 'CORRECTED')",
        quote_literal(folder)
    )
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// The conjunction of the conditions, or `None` if there are none.
fn all(conditions: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    conditions.into_iter().flatten().reduce(|a, b| format!("{a} AND {b}"))
}
