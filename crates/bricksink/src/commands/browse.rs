//! `bricksink ls`, and `bricksink describe` for a table.

use std::io::{self, BufWriter, Write};

use bricksink_schema::{Field, Fill};
use bricksink_service::put::names_parquet_file;
use bricksink_service::{ConnectionOptions, ListOptions, Listed, PartialName, avro_schema};
use bricksink_sink::{Error, ErrorKind};
use clap::ValueEnum;

use crate::exit::Exit;
use crate::terminal::{print_json, print_table, printable};

#[derive(Debug, Clone, Copy, Default, ValueEnum)]
pub(crate) enum SchemaFormat {
    /// A line for each column
    #[default]
    Table,
    /// The columns in DDL, as --columns and --schema take them
    Ddl,
    /// An Avro schema
    Avro,
}

pub(super) async fn list(options: &ListOptions, as_json: bool) -> anyhow::Result<Exit> {
    let (found, mut out) = (bricksink_service::list(options).await?, BufWriter::new(io::stdout()));
    if as_json {
        found.iter().try_for_each(|item| print_json(&mut out, item))?;
    } else if found.is_empty() {
        tracing::info!("there is nothing here that you may see");
    } else {
        let more: &[_] = match found.iter().any(|item| item.bytes.is_some()) {
            true => &["BYTES", "MODIFIED"],
            false if options.warehouses || options.clusters => &["ID", "STATE"],
            false => &[],
        };
        print_table(&mut out, &[&["KIND", "NAME"], more].concat(), found.into_iter().map(cells))?;
    }
    out.flush()?;
    Ok(Exit::Success)
}

fn cells(item: Listed) -> Vec<String> {
    let modified = item.modified.map(|time| format!("{time:.0}"));
    let more = [item.bytes.map(|bytes| bytes.to_string()), modified, item.id, item.state];
    [item.kind, item.name].into_iter().chain(more.into_iter().flatten()).collect()
}

pub(super) async fn describe(
    name: &str,
    connection: &ConnectionOptions,
    format: SchemaFormat,
) -> anyhow::Result<Exit> {
    if names_parquet_file(name) {
        return super::put::describe(name, connection, format).await;
    }
    let name: PartialName =
        name.parse().map_err(|why: String| Error::new(ErrorKind::Settings, why))?;
    let table = bricksink_service::describe(&name, connection).await?;
    let (fields, mut out) = (table.schema.fields(), io::stdout().lock());
    match format {
        SchemaFormat::Ddl => {
            writeln!(out, "{}", Vec::from_iter(fields.iter().map(Field::to_string)).join(",\n"))?
        }
        SchemaFormat::Avro => writeln!(out, "{:#}", avro_schema(&table)?)?,
        SchemaFormat::Table => {
            let format =
                table.format.as_ref().map(|format| format!(", {format}")).unwrap_or_default();
            writeln!(
                out,
                "{}",
                printable(&format!("{} ({}{format})", table.name, table.table_type))
            )?;
            print_table(
                &mut out,
                &["COLUMN", "TYPE", "NULL", "FILLED BY", "COMMENT"],
                fields.iter().map(column),
            )?;
            for check in table.constraints() {
                writeln!(
                    out,
                    "{}",
                    printable(&format!("CONSTRAINT {} CHECK ({})", check.name, check.expression))
                )?;
            }
        }
    }
    Ok(Exit::Success)
}

fn column(field: &Field) -> Vec<String> {
    let fill = match field.fill() {
        None => String::new(),
        Some(Fill::Default(sql)) => format!("DEFAULT {sql}"),
        Some(Fill::Generated(sql)) => format!("GENERATED AS ({sql})"),
        Some(_) => "IDENTITY".to_owned(),
    };
    let (null, comment) =
        (if field.is_nullable() { "yes" } else { "no" }, field.comment().unwrap_or_default());
    vec![
        field.name().to_owned(),
        field.data_type().to_string(),
        null.to_owned(),
        fill,
        comment.to_owned(),
    ]
}
