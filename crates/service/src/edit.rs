//! Changing or deleting one row.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use bricksink_catalog::Table;
use bricksink_record::{Decoder, Layout, Records, Rules};
use bricksink_schema::Schema;
use bricksink_sink::{Context, Error, ErrorKind, Result};
use bricksink_sql::{
    Compute, Statement, prevent_substitution, quote_identifier, quote_path, quote_table,
};
use clap::Args;

use crate::cells::Cells;
use crate::config::suggestion;
use crate::options::parse::pair;
use crate::workspace::{OrStop, Purpose, Workspace};
use crate::{ConnectionOptions, ConversionOptions, PartialName};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The settings of [`edit`].
#[derive(Debug, Clone, Args)]
#[expect(missing_docs, reason = "the groups document themselves")]
pub struct EditOptions {
    /// The table
    #[arg(long, value_name = "C.S.T")]
    pub table: PartialName,
    /// A value by which the row is found (repeatable)
    #[arg(long, value_name = "COL=VALUE", value_parser = pair, required = true)]
    pub key: Vec<(String, String)>,
    /// A new value (repeatable)
    #[arg(long, value_name = "COL=VALUE", value_parser = pair)]
    pub set: Vec<(String, String)>,
    /// A column to make NULL (repeatable)
    #[arg(long, value_name = "COL")]
    pub set_null: Vec<String>,
    /// Delete the row
    #[arg(long, conflicts_with_all = ["set", "set_null"])]
    pub delete: bool,
    #[command(flatten)]
    pub conversion: ConversionOptions,
    #[command(flatten)]
    pub connection: ConnectionOptions,
}

/// Changes or deletes the one row that has the key.
///
/// # Errors
///
/// Nothing is changed if a value does not convert, or the key matches no row or several.
pub async fn edit(options: &EditOptions) -> Result<()> {
    if options.key.is_empty()
        || options.delete != (options.set.is_empty() && options.set_null.is_empty())
    {
        return Err(Error::new(
            ErrorKind::Settings,
            "give a --key, and either --set, --set-null or --delete",
        ));
    }
    let workspace = Workspace::for_purpose(&options.connection, Purpose::Edit)?;
    let name = workspace.table(&options.table)?;
    let table = workspace.catalog().table(&name).await.or_stop("could not edit the row")?;
    let rules = options.conversion.over(Rules::default());
    let given = |(column, value): &(String, String)| (column.clone(), Some(value.clone()));

    let key = convert(&table, options.key.iter().map(given).collect(), &rules, true)?;
    let matches = Vec::from_iter(
        key.iter().map(|(column, value)| format!("{} = {value}", quote_path(["t", column]))),
    )
    .join(" AND ");
    let action = if options.delete {
        "DELETE".to_owned()
    } else {
        let values = options
            .set
            .iter()
            .map(given)
            .chain(options.set_null.iter().map(|it| (it.clone(), None)));
        let values = convert(&table, values.collect(), &rules, false)?;
        format!(
            "UPDATE SET {}",
            Vec::from_iter(
                values
                    .iter()
                    .map(|(column, value)| format!("{} = {value}", quote_identifier(column)))
            )
            .join(", ")
        )
    };

    let (compute, quoted) = (workspace.compute().await?, quote_table(&name));
    let count = format!("SELECT count(*) AS matched FROM {quoted} AS t WHERE {matches}");
    require_one_row(&*compute, &count).await?;
    // The statement counts again, so that a row added meanwhile cannot be changed too.
    let merge = format!(
        "MERGE INTO {quoted} AS t USING ({count}) AS s ON {matches} AND s.matched = 1 WHEN MATCHED THEN {action}"
    );
    let result = compute.execute(&Statement::new(prevent_substitution(&merge)), TIME_LIMIT).await;
    let is_in_doubt = result
        .as_ref()
        .is_err_and(|error| error.disposition() == bricksink_http::Disposition::OutcomeUnknown);
    let result = result.or_stop(if is_in_doubt {
        "could not tell whether the row was edited"
    } else {
        "could not edit the row"
    })?;
    if result.count("num_affected_rows") == Some(0) {
        return Err(Error::new(
            ErrorKind::Refused,
            "the rows with that key changed meanwhile, so nothing was edited",
        ));
    }
    Ok(())
}

async fn require_one_row(compute: &dyn Compute, count: &str) -> Result<()> {
    let counted = compute
        .execute(&Statement::new(prevent_substitution(count)).with_repeatable(true), TIME_LIMIT)
        .await;
    let problem = match counted.or_stop("could not look for the row")?.count("matched") {
        Some(1) => return Ok(()),
        Some(0) => "no row has that key".to_owned(),
        Some(rows) => {
            format!("{rows} rows have that key, so nothing was changed; give further --key columns")
        }
        None => "the server did not say how many rows have that key".to_owned(),
    };
    Err(Error::new(ErrorKind::Refused, problem))
}

/// Each column's name, with the SQL for what the conversion rules make of its text.
fn convert(
    table: &Table,
    values: Vec<(String, Option<String>)>,
    rules: &Rules,
    is_key: bool,
) -> Result<Vec<(String, String)>> {
    const WRONG: &str = "the values are wrong";
    let field = |(name, _): &(String, _)| {
        let field = table.schema.field(name).ok_or_else(|| {
            let suggestion = suggestion(name, table.schema.fields().iter().map(|it| it.name()));
            Error::new(
                ErrorKind::Settings,
                format!("{} has no column {name}{suggestion}", table.name),
            )
        })?;
        Ok(field.clone().with_fill(None).with_nullable(field.is_nullable() && !is_key))
    };
    let schema = Schema::new(values.iter().map(field).collect::<Result<_>>()?)
        .or_fail(ErrorKind::Settings, WRONG)?;
    let texts = values
        .into_iter()
        .map(|(name, text)| (name, Arc::new(StringArray::from(vec![text])) as ArrayRef));
    let record =
        Records::Arrow(RecordBatch::try_from_iter(texts).or_fail(ErrorKind::Settings, WRONG)?);
    let decoded = Decoder::new(&schema, &Layout::Arrow, rules)
        .and_then(|mut decoder| decoder.decode(&record));
    let decoded = decoded.or_fail(ErrorKind::Settings, WRONG)?;
    if let Some(reject) = decoded.rejects.first() {
        let what = if is_key { "the key is wrong" } else { "a value is wrong" };
        return Err(Error::new(ErrorKind::Settings, format!("{what}: {}", reject.reason)));
    }
    if let Some(field) = decoded.fields.ignored().keys().next() {
        return Err(Error::new(
            ErrorKind::Settings,
            format!("{} has no field {field}", table.name),
        ));
    }
    Ok(Cells::of_batch(&decoded.batch, &schema)
        .map(|(name, cells)| (name.to_owned(), cells.sql(0)))
        .collect())
}
