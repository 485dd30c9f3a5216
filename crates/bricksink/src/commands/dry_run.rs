//! `bricksink load --dry-run`.

use std::io::{self, Write};

use bricksink_service::LoadOptions;
use bricksink_sink_table::DryRun;

use crate::exit::Exit;
use crate::terminal::{counted, print_json, print_table, printable, shortened};

/// Exits as the load would, as far as conversion decides that.
pub(super) async fn run(options: &LoadOptions, as_json: bool) -> anyhow::Result<Exit> {
    let report = bricksink_service::dry_run(options).await?;
    if as_json { print_json(&mut io::stdout(), &report) } else { show(&report) }?;
    let (read, rejected) = (counted(report.read, "record"), report.rejected);
    tracing::info!("{read} read, of which {rejected} would be rejected; nothing was written");
    anyhow::ensure!(report.broken_files.is_empty(), "{}", report.broken_files.join("\n"));
    Ok(if rejected > 0 { Exit::FinishedWithRejects } else { Exit::Success })
}

fn show(report: &DryRun) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let columns = report.mapping.iter().map(|column| {
        let note =
            if report.unfilled_columns.contains(&column.column) { " (in no record)" } else { "" };
        vec![
            column.column.clone(),
            shortened(&column.data_type, 60),
            format!("{}{note}", column.from),
        ]
    });
    print_table(&mut out, &["COLUMN", "TYPE", "FROM"], columns)?;
    if !report.ignored_fields.is_empty() {
        writeln!(out)?;
        let fields = report
            .ignored_fields
            .iter()
            .map(|(field, count)| vec![field.clone(), count.to_string()]);
        print_table(&mut out, &["FIELD LEFT OUT", "COUNT"], fields)?;
    }
    writeln!(out, "\nFirst rows:")?;
    report
        .sample
        .iter()
        .try_for_each(|row| writeln!(out, "{}", printable(&shortened(row.get(), 2000))))?;
    writeln!(out, "\nStatements:")?;
    report.statements.iter().try_for_each(|sql| writeln!(out, "{};", printable(sql)))?;
    if !report.rejects.is_empty() {
        writeln!(out)?;
        let rejects = report.rejects.iter().map(|group| {
            let (column, place) = (
                group.column.clone().unwrap_or_default(),
                format!("{}:{}", group.source, group.line),
            );
            vec![
                group.count.to_string(),
                group.code.to_owned(),
                column,
                place,
                shortened(&group.reason, 160),
            ]
        });
        print_table(&mut out, &["REJECTS", "CODE", "COLUMN", "FIRST AT", "REASON"], rejects)?;
    }
    Ok(())
}
