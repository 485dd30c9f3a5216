//! What this version stores must open in every later one.

use std::path::{Path, PathBuf};

use bricksink_sink_files::{Intent, OutputFormat, PageVersion};
use serde_json::json;

use super::{TO, landed, partitions, put};
use crate::support::{Site, files_under};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("it/put/format-1").join(name)
}

/// Makes a pipeline, and gives the only folder in `parent`, whose name is not ours to choose.
async fn new_pipeline(site: &Site, parent: &str) -> PathBuf {
    put(site, &["--staging-dir=stage"]).await.expect(0);
    std::fs::read_dir(site.path(parent)).unwrap().next().unwrap().unwrap().path()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_staging_folder_of_format_1_is_uploaded() {
    let site = Site::new().await;
    let folder = new_pipeline(&site, "stage").await;
    for file in files_under(&fixture("staging")) {
        std::fs::copy(&file, folder.join(file.strip_prefix(fixture("staging")).unwrap())).unwrap();
    }
    put(&site, &["--staging-dir=stage"]).await.expect(0).counts([2003, 0, 0]);

    let names = [
        "k=big/bricksink-20270104-102923-4af9d5967435.json.gz",
        "k=rows/bricksink-20270104-102923-98ca053abfd4.parquet",
        "k=small/bricksink-20270104-102923-ad07e273201e.json.gz",
        "k=typed/bricksink-20270104-102923-46117a026ae7.parquet",
    ];
    let files = landed(&site);
    assert_eq!(Vec::from_iter(files.keys()), names);
    let rows = async |name| site.sql(&format!("SELECT * FROM parquet.`{TO}/{name}`")).await;
    assert_eq!(rows(names[1]).await, [json!({"id": 3, "k": "rows", "bricksink_route": "put"})]);
    assert_eq!(rows(names[3]).await[0]["id"], 4);
    assert_eq!(
        super::text(&files[names[0]]),
        format!("# events\n{}", "{\"id\":1,\"k\":\"big\"}\n".repeat(2000))
    );
    assert_eq!(super::text(&files[names[2]]), "# events\n{\"id\":2,\"k\":\"small\"}\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_file_of_format_1_is_replayed() {
    let site = Site::new().await;
    let tickets = new_pipeline(&site, "state").await.join("failed-uploads");
    std::fs::create_dir(&tickets).unwrap();
    std::fs::copy(fixture("ticket.json"), tickets.join("20270104-102923-0123456789ab.json"))
        .unwrap();
    site.write("failed/k=late/bricksink-20270104-102923-0123456789ab.json", "{\"id\":5}\n");
    site.run(&["dlq", "replay", "--json"]).await.expect(0).counts([1, 0, 0]);
    assert_eq!(partitions(&site), json!({"k=late": [5]}));
}

#[test]
fn an_intent_of_format_1_is_read() {
    let intent: Intent =
        serde_json::from_slice(&std::fs::read(fixture("intent.json")).unwrap()).unwrap();
    assert_eq!(
        (intent.partition.to_string(), intent.time_field.steps().len()),
        ("{_time:%Y}/k={k}".into(), 2)
    );
    assert_eq!(
        (intent.format, intent.parquet.page_version),
        (OutputFormat::Parquet, Some(PageVersion::V1))
    );
    assert_eq!(intent.columns.unwrap().fields()[0].name(), "id");
}
