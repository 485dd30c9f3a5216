//! What a load would do, found without writing anything.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use bricksink_record::{FieldUse, Layout, Records, originals};
use bricksink_schema::{Field, Fill};
use bricksink_sink::{Batching, Context, ErrorKind, Result, blocking, place_of, without_indexes};
use bricksink_source::{Chunk, Input, Source};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Chunks;
use crate::change::Shape;
use crate::convert::{Converted, Converter};
use crate::sql::{self, Values};
use crate::staging::StagedFile;
use crate::table::View;
use crate::{Mode, TableDestination};

const SAMPLE_ROWS: usize = 5;

/// What a load would do.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// How many records were read.
    pub read: u64,
    /// How many of them conversion rejects. The table's constraints may refuse more.
    pub rejected: u64,
    /// Each of the table's columns.
    pub mapping: Vec<ColumnSource>,
    /// The first rows, as JSON objects.
    pub sample: Vec<Box<RawValue>>,
    /// The DDL, then the statement for a batch.
    pub statements: Vec<String>,
    /// The rejects, the most common first.
    pub rejects: Vec<RejectGroup>,
    /// Fields that no column takes, and how often each came.
    pub ignored_fields: BTreeMap<String, u64>,
    /// Columns that no record supplied.
    pub unfilled_columns: Vec<String>,
    /// What is wrong with each file that could not be read to its end.
    pub broken_files: Vec<String>,
}

/// Where a column's values come from.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnSource {
    /// The column's name.
    pub column: String,
    /// Its type, in DDL.
    #[serde(rename = "type")]
    pub data_type: String,
    /// The field that fills it, or what else does.
    pub from: String,
}

/// The rejects that share a code and a column.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RejectGroup {
    /// How many there are.
    pub count: u64,
    /// Their code.
    pub code: &'static str,
    /// Their column.
    pub column: Option<String>,
    /// The input of the first.
    pub source: String,
    /// Its line.
    pub line: u64,
    /// Its reason.
    pub reason: String,
}

impl TableDestination {
    /// Converts all of `source` for the live table, or the one that would be made, and writes nothing.
    pub async fn dry_run(&self, source: impl Source + 'static) -> Result<DryRun> {
        let evolution = self.evolution().await?;
        let view = Arc::new(View::of_schema(&evolution.schema, &self.intent)?);
        let destination = self.clone();
        blocking(move || {
            let mut survey = Survey {
                report: DryRun { statements: evolution.statements, ..DryRun::default() },
                ..Survey::default()
            };
            let mut chunks =
                Chunks::new(source, Batching::chunk_records_for(&view.columns.decoded))?;
            let mut planned: Option<(Arc<Input>, Converter)> = None;
            while let Some(chunk) = chunks.next()? {
                let input = &chunk.span.input;
                let converter = match planned
                    .take()
                    .filter(|(known, _)| known.layout == input.layout)
                {
                    Some(known) => known,
                    None => (Arc::clone(input), Converter::new(&view, input, &destination.run_id)?),
                };
                survey.add(&view, &chunk, planned.insert(converter).1.convert(&chunk)?)?;
            }
            Ok(DryRun { broken_files: chunks.broken_files, ..survey.finish(&view, &destination) })
        })
        .await
    }
}

#[derive(Default)]
struct Survey {
    report: DryRun,
    fields: FieldUse,
    rejects: BTreeMap<(&'static str, Option<String>), RejectGroup>,
    /// The positions of the flag columns that were true in some row.
    raised_flags: BTreeSet<usize>,
}

impl Survey {
    fn add(&mut self, view: &View, chunk: &Chunk, converted: Converted) -> Result<()> {
        let Converted { rows, rejects, fields } = converted;
        self.report.read += chunk.span.records;
        self.report.rejected += rejects.len() as u64;
        self.fields.merge(&fields);
        let data = view.columns.data.len();
        let is_raised = |position: &usize| rows.column(*position).as_boolean().true_count() > 0;
        self.raised_flags.extend((data..rows.num_columns()).filter(is_raised));

        let first = rows.slice(0, rows.num_rows().min(SAMPLE_ROWS - self.report.sample.len()));
        let first = first
            .project(&Vec::from_iter(0..data))
            .or_fail(ErrorKind::Input, "could not show the rows")?;
        for row in originals(&Layout::Arrow, &Records::Arrow(first)) {
            let row = serde_json::from_slice(&row.bytes)
                .or_fail(ErrorKind::Input, "could not show the rows")?;
            self.report.sample.push(row);
        }
        for reject in rejects {
            let (code, column) =
                (reject.code.as_str(), reject.column.as_deref().map(without_indexes));
            let group = self.rejects.entry((code, column.clone())).or_insert_with(|| {
                let original =
                    originals(&chunk.span.input.layout, &chunk.records).nth(reject.index);
                let (source, line) = original
                    .map(|original| place_of(chunk, reject.index, &original))
                    .unwrap_or_default();
                RejectGroup {
                    count: 0,
                    code,
                    column,
                    source: source.to_owned(),
                    line,
                    reason: reject.reason,
                }
            });
            group.count += 1;
        }
        Ok(())
    }

    fn finish(mut self, view: &View, destination: &TableDestination) -> DryRun {
        let columns = &view.columns;
        self.report.statements.extend(self.statement(view, destination));
        let mut rejects: Vec<_> = self.rejects.into_values().collect();
        rejects.sort_by_key(|group| std::cmp::Reverse(group.count));
        let mapping = columns.table.fields().iter().map(|field| ColumnSource {
            column: field.name().to_owned(),
            data_type: field.data_type().to_string(),
            from: source_of(field, view, destination),
        });
        DryRun {
            mapping: mapping.collect(),
            rejects,
            ignored_fields: self.fields.ignored().clone(),
            unfilled_columns: self.fields.unfilled(&columns.decoded),
            ..self.report
        }
    }

    /// The statement for a batch, with stand-ins for the names that are chosen then.
    fn statement(&self, view: &View, destination: &TableDestination) -> Option<String> {
        let (columns, table) = (&view.columns, &destination.server.table);
        let is_raised =
            |position: Option<usize>| position.is_some_and(|p| self.raised_flags.contains(&p));
        let has_gaps = |column: &usize| {
            destination.intent.ignore_nulls || is_raised(columns.flag_position(*column))
        };
        let shape = columns.mode.has_keys().then(|| Shape {
            deletes: is_raised(columns.arrow.fields().len().checked_sub(1))
                || columns.mode == Mode::Delete,
            gaps: columns.flagged.iter().copied().filter(has_gaps).collect(),
            ..Shape::default()
        });
        let values = Values { columns, intent: &destination.intent, shape: shape.as_ref() };
        let folder = format!(
            "/Volumes/{}/bricksink/WRITER/BATCH",
            destination.volume.full_name().replace('.', "/")
        );
        if columns.mode != Mode::Append {
            return sql::write_from(table, values, &sql::read_folder(&folder));
        }
        let file = StagedFile { name: "part-00000.parquet".to_owned(), rows: 0, staged_as: None };
        Some(sql::copy_into(table, values, (&folder, &[file]), &destination.copy_options))
    }
}

fn source_of(field: &Field, view: &View, destination: &TableDestination) -> String {
    let rule = destination.intent.columns.iter().find(|rule| rule.is_for(field.name()));
    let path = rule.and_then(|rule| rule.source()).unwrap_or(field.name());
    match (view.columns.position_of(field), field.fill()) {
        (Some(column), _) if column >= view.columns.decoded.fields().len() => {
            "(the tracker)".to_owned()
        }
        (Some(_), Some(Fill::Default(default))) => format!("{path} (if absent, {default})"),
        (Some(_), _) => path.to_owned(),
        (None, Some(_)) => "(filled by the table)".to_owned(),
        (None, None) => "(left out)".to_owned(),
    }
}
