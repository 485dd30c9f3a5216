//! Fields that say where a record came through.

use bricksink_sink::Result;
use glob::Pattern;

use crate::wrong;

const PREFIX: &str = "bricksink_";
const NAMES: [&str; 6] = ["host", "input", "output", "pipeline", "route", "worker"];

/// A field's name and value.
pub(crate) type SystemField = (String, String);

/// Every system field, for records of one input.
pub(crate) fn all(input: &str, output: &str, pipeline: &str, route: &str) -> Vec<SystemField> {
    let (host, worker) = (hostname::get().unwrap_or_default(), std::process::id().to_string());
    let values = [&*host.to_string_lossy(), input, output, pipeline, route, &worker];
    NAMES
        .iter()
        .zip(values)
        .map(|(name, value)| (format!("{PREFIX}{name}"), value.into()))
        .collect()
}

/// The fields that any of the patterns names, with or without their prefix.
pub(crate) fn chosen(fields: &[SystemField], patterns: &[String]) -> Vec<SystemField> {
    let is_chosen = |(name, _): &&SystemField| patterns.iter().any(|it| matches(it, name));
    fields.iter().filter(is_chosen).cloned().collect()
}

pub(crate) fn check(patterns: &[String]) -> Result<()> {
    let is_useful = |pattern| NAMES.iter().any(|name| matches(pattern, &format!("{PREFIX}{name}")));
    match patterns.iter().find(|pattern| !is_useful(pattern)) {
        Some(pattern) => Err(wrong(format!(
            "{pattern:?} matches no system field; they are {}",
            NAMES.join(", ")
        ))),
        None => Ok(()),
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    Pattern::new(&pattern.trim().to_lowercase())
        .is_ok_and(|pattern| pattern.matches(name) || pattern.matches(&name[PREFIX.len()..]))
}
