//! What would stop the pipelines of a config file.

use std::path::Path;

use bricksink_sink::Result;

use super::plan::{Plan, Selection, Target};
use crate::{CheckLine, Config, Verdict, check_load};

/// Checks the whole file and then, unless `offline`, what each chosen pipeline needs of its source
/// and of its workspace, as [`check_load`] does.
///
/// # Errors
///
/// With the line, if the file itself is wrong.
pub async fn check_pipelines(
    file: &Path,
    selection: &Selection,
    offline: bool,
) -> Result<Vec<CheckLine>> {
    let (chosen, left_out) = Plan::read(&Config::read(file)?, None)?.choose(selection)?;
    let line =
        |verdict, subject: String, detail| CheckLine { verdict, subject, detail, grant: None };
    let mut lines = Vec::new();
    if chosen.is_empty() {
        lines.push(line(
            Verdict::Failed,
            file.display().to_string(),
            "it has no pipeline to run".to_owned(),
        ));
    }
    for pipeline in chosen {
        let (name, source, target) =
            (&pipeline.name, &pipeline.source.endless, &pipeline.sink.target);
        let course = format!("from {} to {}", source.describe(), target.describe());
        lines.push(line(Verdict::Ok, format!("pipeline {name}"), course));
        if offline {
            continue;
        }
        lines.push(match source.check().await {
            Ok(found) => line(Verdict::Ok, format!("{name}: source"), found),
            Err(error) => line(Verdict::Failed, format!("{name}: source"), error.with_causes()),
        });
        let needs = match target {
            Target::Table(options) => check_load(options).await,
            Target::Files(options) => crate::check_put(options).await,
        };
        lines.extend(
            needs
                .into_iter()
                .map(|it| CheckLine { subject: format!("{name}: {}", it.subject), ..it }),
        );
    }
    let off = |(name, why)| line(Verdict::Ok, format!("pipeline {name}"), format!("off: {why}"));
    lines.extend(left_out.into_iter().map(off));
    Ok(lines)
}
