//! Offsets wait for delivery on every route.

use serde_json::json;

use super::cluster::Cluster;
use super::{Fleet, table_sink};
use crate::support::{Site, TABLE, files_under};

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_commits_nothing_and_rejects_are_kept_once() {
    let fleet = Fleet::to_table(1, "id BIGINT", "").await;
    fleet.kafka.produce(
        [Some("{\n\"id\": 1\n}"), Some("{\"id\":"), None, Some("{\"id\":2}")]
            .map(|value| (0, value)),
    );
    fleet.site.faults(json!([{"on": "upload", "do": "start_outage"}]));
    let process = fleet.start("a");
    fleet.until(async || fleet.logs().contains("trying again every")).await;
    assert_eq!(fleet.kafka.committed_count(), 0);

    fleet.site.workspace.end_outage();
    fleet.until_committed(4).await;
    fleet.stop(process).await;

    assert_eq!(fleet.site.ids().await, [1, 2]);
    let letters = fleet.letters("a").await;
    let found = letters
        .iter()
        .map(|letter| (letter["line"].as_u64().unwrap(), letter["record"].as_str().unwrap()));
    assert_eq!(Vec::from_iter(found), [(1, "{\"id\":"), (2, "")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_is_created_from_the_first_messages_and_loses_none() {
    let fleet = Fleet { site: Site::new().await, kafka: Cluster::new(2) };
    fleet.configure("", &table_sink("create = true"));
    fleet.kafka.produce_ids(0..50);

    let process = fleet.start("a");
    fleet.until_committed(50).await;
    fleet.stop(process).await;

    assert_eq!(fleet.site.ids().await, Vec::from_iter(0..50));
}

#[tokio::test(flavor = "multi_thread")]
async fn zerobus_gets_every_record_through_a_kill() {
    let fleet = Fleet::to_table(3, "id BIGINT", "").await;
    fleet.configure("", &format!("type = \"zerobus\"\ntable = \"{TABLE}\""));
    fleet.kafka.produce_ids(0..300);
    let mut first = fleet.start("a");
    fleet.until_committed(300).await;
    fleet.kafka.produce_ids(300..600);
    first.kill().await.unwrap();

    let heir = fleet.start("b");
    fleet.until_committed(600).await;
    fleet.stop(heir).await;

    let mut ids = fleet.site.ids().await;
    ids.dedup();
    assert_eq!(ids, Vec::from_iter(0..600));
}

#[tokio::test(flavor = "multi_thread")]
async fn records_in_an_open_file_are_not_committed_until_it_is_uploaded() {
    let fleet = Fleet { site: Site::new().await, kafka: Cluster::new(2) };
    let keys = "max_file_age = \"1s\"\ncompression = \"none\"";
    fleet.configure(
        "",
        &format!("type = \"files\"\nto = \"/Volumes/main/default/staging/out\"\n{keys}"),
    );
    fleet.kafka.produce_ids(0..20);
    fleet.site.faults(json!([{"on": "upload", "times": 0, "do": "unavailable", "ms": 100}]));
    let process = fleet.start("a");
    fleet.until(async || fleet.site.workspace.injected_faults().len() > 2).await;
    assert_eq!(fleet.kafka.committed_count(), 0);

    fleet.site.faults(json!([]));
    fleet.until_committed(20).await;
    fleet.stop(process).await;

    let files = files_under(&fleet.site.staging_volume());
    assert_eq!(
        files
            .iter()
            .map(|file| std::fs::read_to_string(file).unwrap().lines().count())
            .sum::<usize>(),
        20
    );
}
