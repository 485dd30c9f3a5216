//! COPY INTO.

use sqlparser::ast::SelectItem;

use super::Writer;
use crate::data::cast::Cast;
use crate::data::{Field, Rows, Type, position_of};
use crate::failure::{Result, UNSUPPORTED, fail, failure};
use crate::sql::Session;
use crate::sql::parse::CopyInto;
use crate::sql::query::parquet_files::{self, ParquetSource, ReadOptions, SourceFile, flag};
use crate::sql::query::{Scope, output_name};

const MAX_FILES: usize = 1000;
const PREVIEW_ROWS: usize = 50;

pub(super) fn run(session: &Session, copy: &CopyInto) -> Result<Rows> {
    let (mut force, mut merge_schema) = (false, false);
    for (key, value) in &copy.copy_options {
        match key.to_lowercase().as_str() {
            "force" => force = flag(key, value)?,
            "mergeschema" => merge_schema = flag(key, value)?,
            _ => fail!("COPY_INTO_UNKNOWN_OPTION", "Unknown copy option '{key}'."),
        }
    }
    let options = ReadOptions::for_copy(&copy.format_options)?;
    let mut writer = Writer::open(session, &copy.table, "COPY INTO")?;
    let files = match &copy.files {
        Some(names) => named_files(session, &writer, &copy.path, names, &options)?,
        None => listed_files(session, copy, &options)?,
    };
    let Some(source) = ParquetSource::infer(&files, options)? else {
        fail!(
            "COPY_INTO_SOURCE_SCHEMA_INFERENCE_FAILED",
            "The source directory did not contain any parsable files of type PARQUET: {}.",
            copy.path
        );
    };
    let shape = project(session, copy, Rows::concat(&source.fields, &[])?)?;
    check_schema(&mut writer, &shape, merge_schema)?;

    let (mut loaded, mut corrupt) = (0, 0);
    let mut preview = Vec::new();
    for file in &files {
        if !force && writer.snapshot.table.mark(&mark(file))?.is_some() {
            continue;
        }
        let rows = match source.read(file, &source.fields) {
            Err(failure) if source.skips(&failure) => {
                corrupt += usize::from(file.on_disk.exists());
                continue;
            }
            read => read?,
        };
        let rows = rows.slice(0, rows.count.min(copy.validate.unwrap_or(usize::MAX) - loaded));
        let values = project(session, copy, rows)?;
        let rows = writer.complete(writer.supply(&values, Cast::StoreFilling)?, values.count)?;
        if copy.validate.is_some() {
            preview.push(rows.slice(0, rows.count.min(PREVIEW_ROWS.saturating_sub(loaded))));
        } else {
            writer.add(&rows)?;
            writer.change.marks.push((mark(file), 0));
        }
        loaded += rows.count;
    }
    if copy.validate.is_some() {
        return Rows::concat(writer.columns(), &preview);
    }
    writer.change.exclusive_marks = !force;
    writer.commit()?;
    Rows::counts(&[
        ("num_affected_rows", loaded),
        ("num_inserted_rows", loaded),
        ("num_skipped_corrupt_files", corrupt),
    ])
}

/// The key under which the table's log remembers a file, in the commit that adds its rows.
fn mark(file: &SourceFile) -> String {
    format!("copy-into:{}", file.path)
}

fn listed_files(
    session: &Session,
    copy: &CopyInto,
    options: &ReadOptions,
) -> Result<Vec<SourceFile>> {
    let folder = copy.path.trim_end_matches('/');
    let path = copy.pattern.as_ref().map_or(folder.to_owned(), |it| format!("{folder}/{it}"));
    parquet_files::list(session, &path, options)?
        .ok_or_else(|| failure!("PATH_NOT_FOUND", "Path does not exist: {path}."))
}

fn named_files(
    session: &Session,
    writer: &Writer,
    folder: &str,
    names: &[String],
    options: &ReadOptions,
) -> Result<Vec<SourceFile>> {
    if names.len() > MAX_FILES {
        fail!("COPY_INTO_TOO_MANY_FILES", "FILES takes at most {MAX_FILES} names.");
    }
    if parquet_files::locate(session, folder)?.is_some_and(|folder| !folder.on_disk.exists()) {
        fail!("PATH_NOT_FOUND", "Path does not exist: {folder}.");
    }
    let mut files = Vec::new();
    for name in names.iter().collect::<std::collections::BTreeSet<_>>() {
        let path = format!("{}/{name}", folder.trim_end_matches('/'));
        let Some(file) = parquet_files::locate(session, &path)? else { continue };
        if file.on_disk.is_file() {
            files.push(file);
        } else if !options.ignore_missing || writer.snapshot.table.mark(&mark(&file))?.is_some() {
            fail!(
                "FAILED_READ_FILE.FILE_NOT_EXIST",
                "Error while reading file {path}: it does not exist."
            );
        }
    }
    Ok(files)
}

fn project(session: &Session, copy: &CopyInto, rows: Rows) -> Result<Rows> {
    let Some(items) = &copy.projection else { return Ok(rows) };
    let scope = Scope::new(&rows)?;
    let mut projected = Rows { count: rows.count, ..Rows::default() };
    for item in items {
        match item {
            SelectItem::UnnamedExpr(expr) => {
                projected.push(&output_name(expr), session.evaluate(expr, &scope)?)
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                projected.push(&alias.value, session.evaluate(expr, &scope)?)
            }
            SelectItem::Wildcard(options) if options.opt_except.is_none() => {
                projected.fields.extend(rows.fields.iter().cloned());
                projected.arrays.extend(rows.arrays.iter().cloned());
            }
            other => fail!(UNSUPPORTED, "{other} is not supported in COPY INTO."),
        }
    }
    Ok(projected)
}

/// Demands the table's exact types, and adds the columns that `mergeSchema` allows.
fn check_schema(writer: &mut Writer, shape: &Rows, merge_schema: bool) -> Result<()> {
    for field in &shape.fields {
        let name = &field.name;
        match position_of(writer.columns(), name).map(|place| &writer.columns()[place]) {
            Some(column) if same_type(&field.data_type, &column.data_type) => {}
            Some(Field { data_type: stored, .. }) => fail!(
                "DELTA_FAILED_TO_MERGE_FIELDS",
                "Failed to merge fields '{name}' and '{name}': the table has {stored} and the data {}.",
                field.data_type
            ),
            None if merge_schema => writer.definition.add_columns(vec![field.clone()])?,
            None => fail!(
                "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE",
                "A schema mismatch was detected while copying into the Delta table, which has no \
                 column `{name}`. Set COPY_OPTIONS ('mergeSchema' = 'true') to add it."
            ),
        }
    }
    writer.require_values(&writer.supply(shape, Cast::StoreFilling)?)
}

fn same_type(given: &Type, stored: &Type) -> bool {
    match (given, stored) {
        (Type::Void, _) => true,
        (Type::Array(given), Type::Array(stored)) => same_type(given, stored),
        (Type::Map(key, value), Type::Map(stored_key, stored_value)) => {
            same_type(key, stored_key) && same_type(value, stored_value)
        }
        (Type::Struct(given), Type::Struct(stored)) => {
            let matches = |field: &Field| {
                position_of(stored, &field.name)
                    .is_some_and(|at| same_type(&field.data_type, &stored[at].data_type))
            };
            given.iter().all(matches)
        }
        _ => given == stored || (given.is_text() && stored.is_text()),
    }
}
