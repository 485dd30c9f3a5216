//! A whole config file.

use std::path::Path;

use bricksink_sink::Result;

use super::{CheckLine, Report, check_connection};
use crate::run::{Selection, check_pipelines};
use crate::{Config, ConnectionOptions};

/// Checks a file's pipelines or, if it has only connections, each of those. With `offline`, only
/// the file itself is checked.
///
/// # Errors
///
/// With the line, if the file itself is wrong.
pub async fn check_config(
    file: &Path,
    selection: &Selection,
    offline: bool,
) -> Result<Vec<CheckLine>> {
    let config = Config::read(file)?;
    let connections = config.sections("connections")?;
    let has = |kind: &str| config.sections(kind).map(|sections| !sections.is_empty());
    if connections.is_empty() || has("pipelines")? || has("sources")? || has("sinks")? {
        return check_pipelines(file, selection, offline).await;
    }
    let mut report = Report::default();
    for section in connections {
        let name = section.name();
        report.ok(format_args!("connection {name}"), "its keys are sound");
        if !offline {
            let options =
                ConnectionOptions { connection: Some(name.to_owned()), ..Default::default() };
            let lines = check_connection(&options.with_config(config.clone())).await.into_iter();
            report.lines.extend(
                lines.map(|it| CheckLine { subject: format!("{name}: {}", it.subject), ..it }),
            );
        }
    }
    Ok(report.lines)
}
