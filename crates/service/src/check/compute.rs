//! The warehouse or cluster.

use std::time::Duration;

use bricksink_sql::Statement;

use super::Checker;
use crate::workspace::Engine;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const RETENTION_CHECK: &str = "spark.databricks.delta.retentionDurationCheck.enabled";

impl Checker<'_> {
    /// Starting compute costs money, so only compute that runs is tried.
    pub(super) async fn compute(&mut self) -> Option<Engine> {
        let engine = self.report.require("compute", self.workspace.engine().await)?;
        let state = match &engine {
            Engine::Warehouse(warehouse) => warehouse.info().await.map(|info| info.state),
            Engine::Cluster(cluster) => cluster.info().await.map(|info| info.state),
        };
        let compute = engine.compute();
        match self.report.require("compute", state)?.as_str() {
            "RUNNING" | "RESIZING" => {
                let ran = compute
                    .execute(&Statement::new("SELECT 1").with_repeatable(true), TIME_LIMIT)
                    .await;
                self.report.require("compute", ran)?;
                self.report.ok("compute", format_args!("{compute} ran a query"));
            }
            state @ ("DELETED" | "DELETING" | "ERROR" | "UNKNOWN") => {
                self.report.failed("compute", format_args!("{compute} is {state}"));
            }
            state => self.report.unknown(
                "compute",
                format_args!("{compute} is {state}; a load starts it, and a check does not"),
            ),
        }
        Some(engine)
    }

    /// Whether VACUUM may remove the files of an external temporary table at once.
    pub(super) async fn retention(&mut self, engine: Option<&Engine>) {
        const SUBJECT: &str = "retention check";
        let remedy = match engine {
            Some(Engine::Cluster(cluster)) => {
                let setting = cluster
                    .info()
                    .await
                    .ok()
                    .and_then(|mut info| info.spark_conf.remove(RETENTION_CHECK));
                if setting.is_some_and(|value| value.eq_ignore_ascii_case("false")) {
                    return self
                        .report
                        .ok(SUBJECT, format_args!("{RETENTION_CHECK} is false on {cluster}"));
                }
                format!("set {RETENTION_CHECK} to false in the cluster's Spark configuration")
            }
            _ => "a warehouse has no setting for it, so use --temporary-table or a cluster"
                .to_owned(),
        };
        let why = "only making a table shows whether its delta.deletedFileRetentionDuration may be 0 hours";
        self.report.unknown(SUBJECT, format_args!("{why}. If VACUUM is refused, {remedy}"));
    }
}
