//! Which crate may depend on which, so that each can be taken without the rest.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, Package};

use crate::workspace::Workspace;

/// Package names. A final `*` matches any ending.
type Names = &'static [&'static str];

const TOKIO: Names = &["tokio"];
const NETWORK: Names = &["hyper", "reqwest", "rustls", "socket2", "tonic"];
const ARROW: Names = &["arrow*"];
const PARQUET: Names = &["parquet"];
const TONIC: Names = &["tonic"];
const CLIENTS: Names = &[
    "bricksink-http",
    "bricksink-volumes",
    "bricksink-catalog",
    "bricksink-sql",
    "bricksink-zerobus",
];

/// These take minutes to build, so no other crate has them, even for its tests.
const LOCAL_ONLY: Names = &["bricksink-local", "datafusion*", "deltalake*"];

/// Crates, and what they must not pull in with their default features, however indirectly. A crate
/// may depend only on the rows above its own.
const ROWS: &[(Names, &[Names])] = &[
    // Model.
    (&["bricksink-schema"], &[TOKIO, NETWORK]),
    (&["bricksink-record"], &[TOKIO, NETWORK]),
    // Storage.
    (&["bricksink-parquet"], &[NETWORK]),
    (&["bricksink-disk"], &[TOKIO, ARROW, NETWORK]),
    (&["bricksink-dlq"], &[ARROW, NETWORK]),
    (&["bricksink-spool"], &[ARROW, NETWORK]),
    // Clients.
    (&["bricksink-http"], &[ARROW, TONIC]),
    (&["bricksink-volumes", "bricksink-catalog"], &[ARROW, TONIC]),
    (&["bricksink-sql"], &[ARROW, TONIC]),
    (&["bricksink-zerobus"], &[PARQUET, ARROW]),
    // Delivery.
    (&["bricksink-source"], &[CLIENTS]),
    (&["bricksink-source-http", "bricksink-source-kafka"], &[CLIENTS]),
    (&["bricksink-sink"], &[CLIENTS]),
    (&["bricksink-sink-table", "bricksink-sink-files"], &[TONIC]),
    (&["bricksink-sink-zerobus"], &[&["bricksink-sql", "bricksink-volumes"]]),
    // Programs. The local workspace shares no conversion or SQL with what it judges.
    (&["bricksink-service"], &[]),
    (&["bricksink"], &[]),
    (&["bricksink-local"], &[&["bricksink-record", "bricksink-sink*"], CLIENTS]),
];

pub(crate) fn check(workspace: &Workspace) -> Result<()> {
    let crates = workspace.root().join("crates");
    let mut problems = Vec::new();
    for package in workspace.metadata.workspace_packages() {
        if package.manifest_path.starts_with(&crates) {
            problems.extend(violations(&package.name, &Dependencies::of(workspace, package)?));
        }
    }
    ensure!(
        problems.is_empty(),
        "see the table in xtask/src/layers.rs\n  {}",
        problems.join("\n  ")
    );
    Ok(())
}

#[derive(Default)]
struct Dependencies {
    /// Named in the manifest, optional ones included.
    direct: BTreeSet<String>,
    development: BTreeSet<String>,
    /// All that a user of the crate compiles into their program.
    pulled_in: BTreeSet<String>,
}

impl Dependencies {
    fn of(workspace: &Workspace, package: &Package) -> Result<Self> {
        let mut found = Self::default();
        for dependency in &package.dependencies {
            let names = match dependency.kind {
                DependencyKind::Development => &mut found.development,
                _ => &mut found.direct,
            };
            names.insert(dependency.name.clone());
        }
        // Features must be those of this crate alone, not those of the whole workspace.
        let tree = workspace.cargo("tree").env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
        let tree = tree.args(["--edges", "normal", "--prefix", "none", "--package", &package.name]);
        let name = |line: &str| line.split(' ').next().map(str::to_owned);
        found.pulled_in = tree.read()?.lines().skip(1).filter_map(name).collect();
        Ok(found)
    }
}

fn violations(name: &str, dependencies: &Dependencies) -> Vec<String> {
    let row_of = |name: &str| ROWS.iter().position(|(crates, _)| crates.contains(&name));
    let Some(row) = row_of(name) else { return vec![format!("{name} has no row")] };
    let mut problems = Vec::new();
    for other in &dependencies.direct {
        if row_of(other).is_some_and(|other_row| other_row >= row) {
            problems.push(format!("{name} depends on {other}, which is not in a row above it"));
        }
    }
    for other in &dependencies.pulled_in {
        if ROWS[row].1.iter().any(|names| is_among(other, names)) {
            problems.push(format!("{name} must not pull in {other}"));
        }
    }
    for other in dependencies.pulled_in.union(&dependencies.development) {
        if is_among(other, LOCAL_ONLY) && !is_among(name, LOCAL_ONLY) {
            problems.push(format!("{name} uses {other}; tests that need it belong in tests/"));
        }
    }
    problems
}

fn is_among(name: &str, names: Names) -> bool {
    names.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(names: &[&str]) -> BTreeSet<String> {
        names.iter().map(|&name| name.to_owned()).collect()
    }

    #[test]
    fn an_edge_must_point_to_a_row_above() {
        let direct = set(&["bricksink-http", "bricksink-catalog", "serde"]);
        assert_eq!(
            violations("bricksink-volumes", &Dependencies { direct, ..Default::default() }),
            ["bricksink-volumes depends on bricksink-catalog, which is not in a row above it"]
        );
    }

    #[test]
    fn forbidden_packages_are_found_however_they_come_in() {
        let pulled_in = set(&["arrow-array", "serde"]);
        let development = set(&["bricksink-local", "tokio"]);
        assert_eq!(
            violations("bricksink-dlq", &Dependencies { pulled_in, development, direct: set(&[]) }),
            [
                "bricksink-dlq must not pull in arrow-array",
                "bricksink-dlq uses bricksink-local; tests that need it belong in tests/"
            ]
        );
    }

    #[test]
    fn a_new_crate_needs_a_row() {
        assert_eq!(
            violations("bricksink-new", &Dependencies::default()),
            ["bricksink-new has no row"]
        );
    }
}
