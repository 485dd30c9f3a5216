//! The table as it was when the sink opened.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bricksink_catalog::{Catalog, Table, TableType};
use bricksink_schema::{Field, Schema, TableName};
use bricksink_sink::{Error, ErrorKind, Result};
use bricksink_zerobus::Zerobus;

use crate::encode::Plan;
use crate::{Encoding, failure};

pub(crate) struct Target {
    pub(crate) name: TableName,
    pub(crate) plan: Plan,
    catalog: Catalog,
    /// `None` if records pass through to a table with a type that we do not know.
    table: Option<Table>,
}

/// The columns that the user gave. Clones share whether the table has matched them.
#[derive(Debug, Clone)]
pub(crate) struct GivenSchema {
    schema: Schema,
    lower_case_names: HashSet<String>,
    has_matched: Arc<AtomicBool>,
}

impl GivenSchema {
    pub(crate) fn new(schema: Schema) -> Self {
        let lower_case_names = schema.fields().iter().map(|it| it.name().to_lowercase()).collect();
        Self { schema, lower_case_names, has_matched: Arc::default() }
    }

    /// The table must match at first. After that it may gain columns, which are left alone.
    fn check(&self, name: &TableName, table: &Schema) -> Result<()> {
        let has_matched = self.has_matched.load(Ordering::Relaxed);
        let compared = table.fields().iter().filter(|it| !has_matched || self.has(it));
        let compared = Schema::new(compared.cloned().collect());
        let diff = self.schema.diff(compared.as_ref().unwrap_or(table));
        if !diff.is_empty() {
            return Err(failure::settings(format!(
                "the given schema does not fit {name}:\n{diff}"
            )));
        }
        self.has_matched.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn has(&self, column: &Field) -> bool {
        self.lower_case_names.contains(&column.name().to_lowercase())
    }
}

impl Target {
    pub(crate) async fn look_up(
        client: &Zerobus,
        encoding: Encoding,
        given: Option<&GivenSchema>,
    ) -> Result<Self> {
        let (name, catalog) = (client.table().clone(), Catalog::new(client.workspace().clone()));
        let table = match catalog.table(&name).await {
            Ok(table) => table,
            Err(error)
                if error.kind() == bricksink_catalog::ErrorKind::UnsupportedSchema
                    && encoding == Encoding::Passthrough =>
            {
                return Ok(Self { name, plan: Plan::Passthrough(None), catalog, table: None });
            }
            Err(error) => return Err(failure::of_catalog(&name, error)),
        };
        if table.table_type != TableType::Managed || !table.is_delta() {
            let message =
                format!("Zerobus needs a managed Delta table, and {name} is none; use --via copy");
            return Err(Error::new(ErrorKind::Refused, message));
        }
        given.map_or(Ok(()), |given| given.check(&name, &table.schema))?;
        let is_wanted = |column: &Field| given.is_none_or(|given| given.has(column));
        let plan = Plan::new(encoding, &table.schema, &is_wanted)?;
        Ok(Self { name, plan, catalog, table: Some(table) })
    }

    pub(crate) fn warn_of_defaults(&self) {
        let columns = self.schema().map(Schema::fields).unwrap_or_default().iter();
        let defaulted = columns.filter(|column| column.default().is_some() && column.is_nullable());
        let names = defaulted.map(Field::name).collect::<Vec<_>>().join(", ");
        if !names.is_empty() {
            tracing::warn!("Zerobus applies no DEFAULT, so a missing field is NULL in: {names}");
        }
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.table.as_ref().map(|table| table.id.as_str())
    }

    pub(crate) fn schema(&self) -> Option<&Schema> {
        self.table.as_ref().map(|table| &table.schema)
    }

    /// Fails with [`ErrorKind::Reconnect`] if the table has other columns now, or was made anew.
    pub(crate) async fn check_unchanged(&self) -> Result<()> {
        let Some(known) = &self.table else { return Ok(()) };
        let now = self.catalog.table(&self.name).await;
        let now = now.map_err(|error| failure::of_catalog(&self.name, error))?;
        if now.id == known.id && now.schema == known.schema {
            return Ok(());
        }
        Err(failure::table_changed(&self.name))
    }
}
