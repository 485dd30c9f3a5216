//! `load --via zerobus`.

mod encodings;
mod library;
mod recovery;
mod refusals;
mod settings;

use bricksink_local::Faults;
use serde_json::Value;

use crate::support::{Ran, Site, TABLE};

const ENCODINGS: [&str; 3] = ["protobuf", "json", "arrow"];

fn via_zerobus<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [&["--via", "zerobus"], arguments].concat()
}

async fn stream(site: &Site, arguments: &[&str]) -> Ran {
    site.load(&via_zerobus(arguments)).await
}

fn inject(site: &Site, script: Value) {
    site.workspace.set_faults(Faults::from_json(script).unwrap());
}

async fn forbid(site: &Site, condition: &str) {
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT rule CHECK (NOT ({condition}))")).await;
}

/// Checks that the table has exactly these ids, with no more extra copies than `resent`.
async fn assert_at_least_once(site: &Site, expected: impl IntoIterator<Item = i64>, resent: u64) {
    let mut ids = site.ids().await;
    let rows = ids.len();
    ids.dedup();
    assert_eq!(ids, Vec::from_iter(expected));
    assert!((rows - ids.len()) as u64 <= resent, "{rows} rows, {} ids, {resent} resent", ids.len());
}

fn resent(ran: &Ran) -> u64 {
    ran.summary()["resent"].as_u64().unwrap()
}
