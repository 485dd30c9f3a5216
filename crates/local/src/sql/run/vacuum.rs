//! VACUUM, and SET, whose one effect here is on VACUUM's retention check.

use crate::clock::now_millis;
use crate::data::{Field, Rows, Type, Value};
use crate::delta::Definition;
use crate::failure::{Result, UNSUPPORTED, fail};
use crate::sql::Session;

const RETENTION_CHECK: &str = "spark.databricks.delta.retentionDurationCheck.enabled";
const RETENTION_PROPERTY: &str = "delta.deletedFileRetentionDuration";
const DEFAULT_RETENTION_HOURS: f64 = 168.0;

pub(super) fn run(
    session: &Session,
    table: &[String],
    hours: Option<f64>,
    dry_run: bool,
) -> Result<Rows> {
    let snapshot = session.snapshot(table, &["SELECT", "MODIFY"])?;
    let retention = retention_hours(&snapshot.definition)?;
    let setting =
        session.settings.and_then(|settings| settings.lock().get(RETENTION_CHECK).cloned());
    let hours = hours.unwrap_or(retention);
    if hours < retention && !setting.is_some_and(|value| value.eq_ignore_ascii_case("false")) {
        fail!(
            "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT",
            "The retention period is under the table's {retention} hours, and could delete the files \
             of a running writer."
        );
    }
    let unused = snapshot.table.unused_files(now_millis() - (hours * 3_600_000.0) as i64)?;
    (session.before_commit)()?;
    if !dry_run {
        unused.iter().try_for_each(std::fs::remove_file)?;
    }
    let paths = if dry_run { unused } else { vec![snapshot.table.root().to_owned()] };
    let rows = paths.iter().map(|path| vec![Value::Text(path.display().to_string())]);
    Rows::from_values(vec![Field::new("path", Type::String)], rows.collect())
}

pub(super) fn set(session: &Session, key: String, value: String) -> Result<()> {
    match session.settings {
        Some(settings) if key == RETENTION_CHECK => drop(settings.lock().insert(key, value)),
        None if key.starts_with("spark.") => {
            fail!("CONFIG_NOT_AVAILABLE", "Configuration {key} is not available.")
        }
        _ => fail!(UNSUPPORTED, "The setting {key} cannot be changed."),
    }
    Ok(())
}

fn retention_hours(table: &Definition) -> Result<f64> {
    let Some(interval) = table.properties.get(RETENTION_PROPERTY) else {
        return Ok(DEFAULT_RETENTION_HOURS);
    };
    let lower = interval.to_lowercase();
    let (count, unit) =
        lower.trim_start_matches("interval").trim().split_once(' ').unwrap_or_default();
    let units = [
        ("second", 1.0 / 3600.0),
        ("minute", 1.0 / 60.0),
        ("hour", 1.0),
        ("day", 24.0),
        ("week", 168.0),
    ];
    match (count.parse::<f64>(), units.iter().find(|(name, _)| *name == unit.trim_end_matches('s')))
    {
        (Ok(count), Some((_, hours))) => Ok(count * hours),
        _ => {
            fail!("DELTA_INVALID_INTERVAL", "{RETENTION_PROPERTY} '{interval}' is not an interval.")
        }
    }
}
