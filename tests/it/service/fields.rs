//! Removing, renaming and adding fields, on every route.

use std::io::Read;

use serde_json::json;

use super::{FILES_TO_TABLE, Service};
use crate::support::{Site, files_under, until};

const EDITS: &str = r#"
remove = ["secret"]
rename = { n = "id" }
add = { version = 3, code = "007" }
add_system = { origin = "pipeline" }
"#;
const COLUMNS: &str =
    "id BIGINT, price STRING, secret STRING, version INT, code STRING, origin STRING";

#[tokio::test]
async fn tables_get_edited_records_of_any_format() {
    for kind in ["table", "zerobus"] {
        let site = Site::with_table(COLUMNS).await;
        site.write(
            "in/a.jsonl",
            "{\"n\":1,\"price\":1.10,\"secret\":\"s\"}\n{\"n\":3,\"code\":\"mine\"}\n",
        );
        site.write("in/b.csv", "Secret;N;price\ns;2;1.10\n");
        let config = FILES_TO_TABLE.replace("\"table\"", &format!("\"{kind}\"")) + EDITS;
        let service = Service::start(&site, &config, &[]).await;
        service.reaches("main", "delivered", 2).await;
        service.stop(0).await;

        let row = |id| json!({"id": id, "price": "1.10", "secret": null, "version": 3, "code": "007", "origin": "main"});
        assert_eq!(site.rows().await, [row(1), row(2)]);
        let letters = site.letters().await;
        assert_eq!(
            (letters.len(), &letters[0]["code"], &letters[0]["line"]),
            (1, &json!("duplicate_field"), &json!(2))
        );
    }
}

#[tokio::test]
async fn files_get_edited_records() {
    let site = Site::new().await;
    site.write("in/a.jsonl", "{\"n\":1,\"price\":1.10,\"secret\":\"s\"}\n{\"secret\":\n");
    let sink = "type = \"files\"\nto = \"/Volumes/main/default/staging/out\"";
    let config =
        FILES_TO_TABLE.replace("type = \"table\"\ntable = \"main.default.t\"", sink) + EDITS;
    let service = Service::start(&site, &config, &[]).await;
    service.reaches("main", "rejected", 1).await;
    service.stop(0).await;

    let (file, mut text) =
        (files_under(&site.staging_volume().join("out")).remove(0), String::new());
    flate2::read::MultiGzDecoder::new(std::fs::File::open(file).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(
        text,
        "{\"id\":1,\"price\":1.10,\"version\":3,\"code\":\"007\",\"origin\":\"main\"}\n"
    );
}

#[tokio::test]
async fn a_dead_letter_keeps_its_bytes_and_is_edited_once_on_replay() {
    let site = Site::with_table(COLUMNS).await;
    site.sql("ALTER TABLE main.default.t ADD CONSTRAINT small CHECK (id < 5)").await;
    let refused = r#"{"n": 9, "secret": "s"}"#;
    site.write("in/a.jsonl", format!("{{\"n\":1}}\n{refused}\n"));
    let service = Service::start(&site, &format!("{FILES_TO_TABLE}{EDITS}"), &[]).await;
    service.reaches("main", "rejected", 1).await;
    service.stop(0).await;
    assert_eq!(site.letters().await[0]["record"], refused);

    site.sql("ALTER TABLE main.default.t DROP CONSTRAINT small").await;
    site.run(&["dlq", "replay"]).await.expect(0);
    let row = json!({"id": 9, "price": null, "secret": null, "version": 3, "code": "007", "origin": "main"});
    assert_eq!(site.rows().await[1], row);
}

#[tokio::test]
async fn a_stream_that_is_sent_again_after_a_kill_is_still_edited() {
    let site = Site::with_table(COLUMNS).await;
    site.write("in/a.csv", "secret,n\ns,1\n");
    site.faults(json!([{"on": "ingest", "do": "drop", "times": 0}]));
    let config = FILES_TO_TABLE.replace("\"table\"", "\"zerobus\"") + EDITS;
    let mut service = Service::start(&site, &config, &[]).await;
    until(async || !site.workspace.injected_faults().is_empty()).await;
    service.child.kill().await.unwrap();

    site.faults(json!([]));
    let service = Service::start(&site, &config, &[]).await;
    service.reaches("main", "delivered", 1).await;
    service.stop(0).await;
    assert_eq!(
        site.sql("SELECT DISTINCT id, secret FROM t").await,
        [json!({"id": 1, "secret": null})]
    );
}
