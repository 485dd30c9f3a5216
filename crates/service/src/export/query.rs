//! The query of an export, and the columns that it gives.

use std::time::Duration;

use bricksink_schema::{DataType, Field, Schema, TableName};
use bricksink_sink::{Context, Error, ErrorKind, Result};
use bricksink_sql::{
    Column, Compute, Statement, apply_to_variants, prevent_substitution, quote_identifier,
    quote_table, without_terminator,
};

use super::NOT_RUN;
use crate::SchemaName;
use crate::cells::loosened;
use crate::workspace::{OrStop, Workspace};

pub(super) struct Query {
    /// Gives each VARIANT as its JSON text, the one form that every way of reading keeps.
    pub(super) text: String,
    pub(super) columns: Schema,
    pub(super) time_limit: Duration,
    default_schema: Option<SchemaName>,
}

pub(super) fn text(table: Option<&TableName>, query: Option<&str>) -> Result<String> {
    match (table, query.map(without_terminator)) {
        (_, Some(query)) if !query.trim().is_empty() => Ok(prevent_substitution(&query)),
        (Some(table), None) => Ok(format!("SELECT * FROM {}", quote_table(table))),
        _ => Err(Error::new(ErrorKind::Settings, "say what to export, with --table or --query")),
    }
}

impl Query {
    /// Asking for no rows gives the columns. It also proves that the text is a query, and so keeps
    /// an export from changing anything.
    pub(super) async fn plan(
        workspace: &Workspace,
        compute: &dyn Compute,
        text: String,
        time_limit: Duration,
    ) -> Result<Self> {
        let default_schema = workspace.connection.default_schema.clone().map(|(schema, _)| schema);
        // The line break ends any comment that ends the query.
        let from = format!("FROM ({text}\n) AS q");
        let probe =
            in_schema(Statement::new(format!("SELECT * {from} LIMIT 0")), default_schema.as_ref());
        let result =
            compute.execute(&probe.with_repeatable(true), time_limit).await.or_stop(NOT_RUN)?;
        let columns = Schema::new(result.columns.iter().map(field_of).collect::<Result<_>>()?);
        let columns = columns.or_fail(
            ErrorKind::Settings,
            "each column of the result needs a name of its own, given with AS",
        )?;

        let has_variant = columns
            .fields()
            .iter()
            .any(|it| it.data_type().contains(&|it| *it == DataType::Variant));
        let selected = columns.fields().iter().map(|field| {
            let name = quote_identifier(field.name());
            format!("{} AS {name}", apply_to_variants("to_json", name.clone(), field.data_type()))
        });
        let text = if has_variant {
            format!("SELECT {} {from}", Vec::from_iter(selected).join(", "))
        } else {
            text
        };
        Ok(Self { text, columns, time_limit, default_schema })
    }

    pub(super) fn statement(&self, text: String) -> Statement {
        in_schema(Statement::new(text), self.default_schema.as_ref())
    }
}

fn in_schema(statement: Statement, default: Option<&SchemaName>) -> Statement {
    default
        .into_iter()
        .fold(statement, |statement, it| statement.with_default_schema(&it.catalog, &it.schema))
}

fn field_of(Column { name, type_text }: &Column) -> Result<Field> {
    // The type of a bare NULL.
    let text = if ["void", "null"].contains(&&*type_text.to_ascii_lowercase()) {
        "STRING"
    } else {
        type_text
    };
    let advice =
        format_args!("the column {name} cannot be exported; use --query, and CAST it to STRING");
    let data_type: DataType = text.parse().or_fail(ErrorKind::Settings, advice)?;
    Ok(Field::new(name, loosened(&data_type, &DataType::Variant)))
}
