//! What a FROM clause can name: tables, files in volumes, `range` and rows in memory.

use std::fmt;
use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session as PlanSession, TableProvider};
use datafusion::common::Result as PlanResult;
use datafusion::datasource::{MemTable, TableType, provider_as_source};
use datafusion::logical_expr::Expr as PlanExpr;
use datafusion::physical_plan::ExecutionPlan;
use sqlparser::ast::{FunctionArg, FunctionArgExpr, Ident, TableAlias, TableFactor};

use super::calls::literal_text;
use super::parquet_files::{self, ParquetSource, ReadOptions};
use super::translate::{Translator, folded_name, parts};
use crate::data::{Field, Rows, Type, arrays, position_of};
use crate::failure::{Result, UNSUPPORTED, fail, failure};
use crate::sql::parse::Options;

/// Reads the given columns, in parts.
type Read = dyn Fn(&[Field]) -> Result<Vec<Rows>> + Send + Sync;

/// A table for DataFusion that reads only the columns that a query uses.
struct Source {
    fields: Vec<Field>,
    read: Box<Read>,
}

impl Translator<'_> {
    /// Resolves a table factor, and points it at the result under a generated name.
    pub(super) fn source(&mut self, factor: &mut TableFactor) -> Result<()> {
        let (name, alias, arguments) = match factor {
            TableFactor::Table { name, alias, args, version: None, .. } => {
                (name, alias, args.take())
            }
            TableFactor::Derived { alias, .. } | TableFactor::NestedJoin { alias, .. } => {
                alias.iter_mut().for_each(|alias| self.fold_alias(alias));
                return Ok(());
            }
            other => fail!(UNSUPPORTED, "FROM {other} is not supported."),
        };
        let path = parts(name);
        let last = path.last().map(|last| last.to_lowercase()).unwrap_or_default();
        let (name_only, columns) = (Ident::new(&last), Vec::new());
        self.fold_alias(alias.get_or_insert(TableAlias {
            explicit: true,
            name: name_only,
            columns,
            at: None,
        }));
        let bound = self.bound.iter().find(|(name, _)| *name == last);
        let source = match (&path[..], arguments, bound) {
            ([_], Some(arguments), _) => self.table_function(&last, &arguments.args)?,
            ([_], _, Some((_, rows))) => Source::memory(Rows::clone(rows)),
            ([_], ..) if self.common_tables.contains(&last) => {
                *name = folded_name(&last);
                return Ok(());
            }
            ([format, path], ..)
                if format.eq_ignore_ascii_case("parquet") && path.contains('/') =>
            {
                self.files(path, ReadOptions::default(), "PATH_NOT_FOUND")?
            }
            _ => {
                let snapshot = self.session.snapshot(&path, &["SELECT"])?;
                let fields = snapshot.columns().to_vec();
                let read = move |columns: &[Field]| {
                    snapshot.files.iter().map(|file| snapshot.read_file(file, columns)).collect()
                };
                Source { fields, read: Box::new(read) }
            }
        };
        source.fields.iter().for_each(|field| self.remember_spelling(&field.name));
        let generated = format!("source {}", self.context.tables.len());
        *name = folded_name(&generated);
        self.context.tables.insert(generated, provider_as_source(Arc::new(source)));
        Ok(())
    }

    fn table_function(&self, name: &str, arguments: &[FunctionArg]) -> Result<Source> {
        let (mut values, mut options) = (Vec::new(), Options::new());
        for argument in arguments {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    values.push(literal_text(value)?)
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    options.push((name.value.clone(), literal_text(value)?));
                }
                other => fail!(UNSUPPORTED, "The argument {other} is not supported."),
            }
        }
        let bounds: Result<Vec<i64>, _> = values.iter().map(|value| value.parse()).collect();
        match (name, &values[..], bounds.as_deref()) {
            ("read_files", [path], _) => {
                let options = ReadOptions::for_read_files(&options)?;
                self.files(path, options, "CF_PATH_DOES_NOT_EXIST_FOR_READ_FILES")
            }
            ("range", _, Ok(&[end])) => Ok(Source::range(0, end)),
            ("range", _, Ok(&[start, end])) => Ok(Source::range(start, end)),
            _ => {
                fail!("UNRESOLVABLE_TABLE_VALUED_FUNCTION", "Cannot resolve this call of `{name}`.")
            }
        }
    }

    fn files(&self, path: &str, options: ReadOptions, missing_class: &str) -> Result<Source> {
        let files = parquet_files::list(self.session, path, &options)?
            .ok_or_else(|| failure!(missing_class, "Path does not exist: {path}."))?;
        let Some(source) = ParquetSource::infer(&files, options)? else {
            fail!("UNABLE_TO_INFER_SCHEMA", "No Parquet file was found in {path}.");
        };
        let fields = source.fields.clone();
        let read =
            move |columns: &[Field]| files.iter().map(|it| source.read(it, columns)).collect();
        Ok(Source { fields, read: Box::new(read) })
    }
}

impl Source {
    fn memory(rows: Rows) -> Self {
        let fields = rows.fields.clone();
        let read = move |columns: &[Field]| {
            let places =
                columns.iter().filter_map(|column| position_of(&rows.fields, &column.name));
            let arrays = places.map(|place| rows.arrays[place].clone()).collect();
            Ok(vec![Rows { fields: columns.to_vec(), arrays, count: rows.count }])
        };
        Self { fields, read: Box::new(read) }
    }

    fn range(start: i64, end: i64) -> Self {
        let ids = Int64Array::from_iter_values(start..end);
        let (fields, count) = (vec![Field::new("id", Type::Long)], ids.len());
        Self::memory(Rows { fields, arrays: vec![Arc::new(ids)], count })
    }
}

#[async_trait]
impl TableProvider for Source {
    fn schema(&self) -> SchemaRef {
        arrays::folded_schema(&self.fields)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn PlanSession,
        projection: Option<&Vec<usize>>,
        _filters: &[PlanExpr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let columns = match projection {
            Some(places) => places.iter().map(|place| self.fields[*place].clone()).collect(),
            None => self.fields.clone(),
        };
        let schema = arrays::folded_schema(&columns);
        let parts = (self.read)(&columns)?;
        let batches = parts.iter().map(|rows| rows.batch(schema.clone())).collect::<Result<_>>()?;
        MemTable::try_new(schema, vec![batches])?.scan(session, None, &[], limit).await
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("fields", &self.fields).finish_non_exhaustive()
    }
}
