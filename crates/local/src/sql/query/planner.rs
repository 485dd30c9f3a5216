//! The calls into DataFusion, for syntax that is already translated.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, Result as PlanResult, TableReference};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    AggregateUDF, ExprSchemable, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::prelude::SessionConfig;
use datafusion::sql::planner::{NullOrdering, ParserOptions, PlannerContext, SqlToRel};
use sqlparser::ast::{Expr, Query, Statement};
use tokio::runtime::Handle;

use super::operators::SparkOperators;
use crate::data::{Column, Field, Origin, Rows, arrays};
use crate::failure::{Result, failure};

static ENGINE: LazyLock<SessionState> = LazyLock::new(|| {
    // One partition keeps rows in the order in which they were written.
    let config = SessionConfig::new().with_target_partitions(1);
    SessionStateBuilder::new().with_config(config).with_default_features().build()
});

static PLANNERS: LazyLock<Vec<Arc<dyn ExprPlanner>>> = LazyLock::new(|| {
    let own: Arc<dyn ExprPlanner> = Arc::new(SparkOperators);
    [own].into_iter().chain(ENGINE.expr_planners().iter().cloned()).collect()
});

/// The tables and functions that a translated statement names.
#[derive(Default, Clone)]
pub(super) struct Context {
    pub(super) tables: HashMap<String, Arc<dyn TableSource>>,
    pub(super) routines: HashMap<String, Arc<ScalarUDF>>,
}

/// The rows on which an expression is computed.
pub(crate) struct Scope {
    schema: Arc<DFSchema>,
    batch: RecordBatch,
}

impl Scope {
    pub(crate) fn new(rows: &Rows) -> Result<Self> {
        Self::joined(&[("", rows)])
    }

    /// `count` rows without columns.
    pub(crate) fn empty(count: usize) -> Result<Self> {
        Self::new(&Rows { count, ..Rows::default() })
    }

    /// Equally long rows side by side, each under an alias in lower case.
    pub(crate) fn joined(sides: &[(&str, &Rows)]) -> Result<Self> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (alias, rows) in sides {
            let alias = (!alias.is_empty()).then(|| TableReference::bare(*alias));
            let schema = arrays::folded_schema(&rows.fields);
            fields.extend(schema.fields().iter().map(|field| (alias.clone(), field.clone())));
            arrays.extend(rows.arrays.iter().cloned());
        }
        let schema = Arc::new(DFSchema::new_with_metadata(fields, HashMap::new())?);
        let count =
            RecordBatchOptions::new().with_row_count(sides.first().map(|side| side.1.count));
        let batch = RecordBatch::try_new_with_options(schema.inner().clone(), arrays, &count)?;
        Ok(Self { schema, batch })
    }
}

impl Context {
    pub(super) fn run(&self, query: Box<Query>) -> Result<Rows> {
        let plan = self.planner().sql_statement_to_plan(Statement::Query(query))?;
        let (schema, batches) = Handle::current().block_on(async {
            let plan = ENGINE.create_physical_plan(&plan).await?;
            let schema = plan.schema();
            datafusion::physical_plan::collect(plan, ENGINE.task_ctx())
                .await
                .map(|all| (schema, all))
        })?;
        let fields = schema.fields().iter().map(|field| Field::from_arrow(field, Origin::Query));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let parts = batches.iter().map(|batch| {
            let arrays = batch.columns().iter().map(|array| Ok(Column::from_arrow(array)?.array));
            let arrays = arrays.collect::<Result<_>>()?;
            Ok(Rows { fields: Vec::new(), arrays, count: batch.num_rows() })
        });
        Rows::concat(&fields, &parts.collect::<Result<Vec<_>>>()?)
    }

    pub(super) fn evaluate(
        &self,
        expression: Expr,
        Scope { schema, batch }: &Scope,
    ) -> Result<Column> {
        let planned = self.planner().sql_to_expr(expression, schema, &mut PlannerContext::new())?;
        // Asking for the type reports a name that is ambiguous.
        planned.get_type(schema)?;
        let simplifier =
            ExprSimplifier::new(SimplifyContext::builder().with_schema(schema.clone()).build());
        let planned = simplifier.simplify(simplifier.coerce(planned, schema)?)?;
        let computed = ENGINE.create_physical_expr(planned, schema)?.evaluate(batch)?;
        Column::from_arrow(&computed.into_array(batch.num_rows())?)
    }

    fn planner(&self) -> SqlToRel<'_, Self> {
        let options = ParserOptions::new()
            .with_enable_ident_normalization(false)
            .with_parse_float_as_decimal(true)
            .with_map_string_types_to_utf8view(false)
            .with_default_null_ordering(NullOrdering::NullsMin);
        SqlToRel::new_with_options(self, options)
    }
}

impl ContextProvider for Context {
    fn get_table_source(&self, name: TableReference) -> PlanResult<Arc<dyn TableSource>> {
        let missing =
            || failure!("TABLE_OR_VIEW_NOT_FOUND", "Table '{name}' does not exist.").into();
        self.tables.get(name.table()).cloned().ok_or_else(missing)
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &PLANNERS
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.routines.get(name).or_else(|| ENGINE.scalar_functions().get(name)).cloned()
    }

    fn get_higher_order_meta(&self, _name: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        ENGINE.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        ENGINE.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        ENGINE.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
