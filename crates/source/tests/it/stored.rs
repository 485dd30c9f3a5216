//! What version 1 left in users' journals and spools must keep its meaning.

use std::path::Path;
use std::sync::Arc;

use bricksink_disk::OsDisk;
use bricksink_record::Layout;
use bricksink_source::{Intake, Span, WhenFull};
use bricksink_spool::{Limits, Spool};
use serde_json::Value;

use crate::run::{Run, Site, file_history, lines, objects, records};

fn fixture(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1").join(name)
}

/// The fixture's paths start with `DIR`, which stands for the site's folder.
fn journalled(site: &Site) -> Value {
    let dir = site.dir.path().canonicalize().unwrap();
    let text = std::fs::read_to_string(fixture("journalled.json")).unwrap();
    serde_json::from_str(&text.replace("DIR", dir.to_str().unwrap())).unwrap()
}

#[cfg(unix)]
#[test]
fn version_1_marks_and_spans_still_know_their_file() {
    let mut site = Site::new();
    let stored = journalled(&site);
    site.marks = serde_json::from_value(stored["marks"].clone()).unwrap();
    site.append("a.jsonl", lines(1..100)).stop_reason();
    assert_eq!(site.append("a.jsonl", lines(0..102)).records(), objects(100..102));
    let span: Span = serde_json::from_value(stored["span"].clone()).unwrap();
    let chunk = bricksink_source::History::reread(&file_history(), &span).unwrap().unwrap();
    assert_eq!(records(&chunk).len(), 100);
}

#[test]
fn version_1_spooled_records_keep_their_input() {
    let site = Site::new();
    for entry in std::fs::read_dir(fixture("spool")).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), site.dir.path().join(entry.file_name())).unwrap();
    }
    let spool = Spool::open(Arc::new(OsDisk), site.dir.path(), Limits::default()).unwrap();
    let intake = Intake::new(spool, WhenFull::Block);
    intake.close();
    let run = Run::whole(intake.source());
    assert_eq!(run.records(), ["1,a", "{\"id\":2}"]);
    let input = &run.chunks[0].span.input;
    assert_eq!(
        (&input.layout, input.intent.as_str()),
        (&Layout::csv(["id", "name"]), Some("merge"))
    );
}

#[test]
fn a_version_1_claim_keeps_its_name_and_position() {
    let span: Span =
        serde_json::from_slice(&std::fs::read(fixture("claimed.json")).unwrap()).unwrap();
    let claim = span.claim().unwrap();
    assert_eq!((claim.name.as_str(), claim.is_inherited), ("0123456789abcdef0123", true));
    assert_eq!(claim.position["to"], 105);
}
