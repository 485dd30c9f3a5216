//! A whole state folder of format 1, which every later release must be able to finish.
//!
//! Its first run loaded id 1 and rejected a record. The second was killed while `COPY INTO` held
//! ids 2 and 3 and another reject. The third spooled a CSV merge, under an outage. In the pipeline
//! `changes`, a merge that sets id 1 and deletes id 2 was killed in the same way.

use std::path::Path;

use bricksink_sink::{PipelineKey, StateFolder};
use serde_json::json;

use crate::support::{Site, TABLE, files_under};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/it/stored/format-1");

fn copy(from: &Path, to: &Path) {
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_state_folder_of_format_1_is_finished() {
    let (fixture, folder) = (Path::new(FIXTURE), tempfile::tempdir().unwrap());
    copy(&fixture.join("workspace"), &folder.path().join("workspace"));
    let site = Site::in_folder(folder).await;
    // A pipeline's folder is named after its host, and the workspace has a new port.
    let (_, host) =
        site.workspace.env().into_iter().find(|(name, _)| name == "DATABRICKS_HOST").unwrap();
    for stored in StateFolder::new(fixture.join("state")).pipelines().unwrap() {
        let key = PipelineKey { host: host.clone(), ..stored.key().clone() };
        let moved = StateFolder::new(site.path("state")).pipeline(key.clone());
        copy(stored.path(), moved.path());
        std::fs::write(moved.path().join("pipeline.json"), json!(key).to_string()).unwrap();
    }

    site.load(&[]).await.expect(3).counts([3, 1, 0]);
    site.load(&["--pipeline", "changes"]).await.expect(0).counts([2, 0, 0]);

    let rows = site.sql(&format!("SELECT * FROM {TABLE} ORDER BY id")).await;
    assert_eq!(rows, [json!({"id": 1, "n": 11}), json!({"id": 3, "n": 33})]);
    let records = Vec::from_iter(site.letters().await.into_iter().map(|it| it["record"].clone()));
    assert_eq!(records, [r#"{"id":"first"}"#, r#"{"id":"second"}"#]);
    assert!(site.leftovers().is_empty());
}
