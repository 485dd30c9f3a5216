//! A partition that moves at the worst moments.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::{Fleet, table_sink};
use crate::support::{TABLE, files_under, signal};

/// Makes a process deliver this many records in one statement.
fn all_at_once(records: u32) -> String {
    table_sink(&format!("batch_size = {records}")).replace("300ms", "10m")
}

fn lines(letters: &[Value]) -> Vec<&Value> {
    letters.iter().map(|letter| &letter["line"]).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_landed_batch_is_not_doubled_by_heirs_that_share_its_partitions() {
    let fleet = Fleet::to_table(4, "id BIGINT", "").await;
    fleet.kafka.produce_ids(0..100);
    fleet.site.faults(json!([{"on": "statement", "matching": "COPY", "do": "hold_after_commit"}]));
    let mut first = fleet.start("a");
    fleet.until_held().await;
    first.kill().await.unwrap();
    assert_eq!(fleet.kafka.committed_count(), 0);
    assert!(!fleet.site.ids().await.is_empty());

    fleet.kafka.produce_ids(100..200);
    let heirs = [fleet.start("b"), fleet.start("c")];
    fleet.until_committed(200).await;
    for heir in heirs {
        fleet.stop(heir).await;
    }

    assert_eq!(fleet.site.ids().await, Vec::from_iter(0..200));
    assert_eq!(files_under(&fleet.site.staging_volume()), Vec::<std::path::PathBuf>::new());
}

/// Its statement loses to the heir's, so it uploads its files and loads them again.
#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_wakes_late_doubles_nothing() {
    let fleet = Fleet::to_table(2, "id BIGINT", "").await;
    fleet.kafka.produce_ids(0..10);
    fleet.configure("", &all_at_once(10));
    fleet.site.faults(json!([{"on": "statement", "matching": "COPY", "do": "hold_before_commit"}]));
    let sleeper = fleet.start("a");
    fleet.until_held().await;
    signal(&sleeper, "STOP").await;

    fleet.kafka.produce_ids(10..20);
    fleet.configure("", &table_sink(""));
    let heir = fleet.start("b");
    fleet.until_committed(20).await;
    fleet.stop(heir).await;
    let before = fleet.site.statements("COPY").len();
    fleet.site.workspace.release();
    signal(&sleeper, "CONT").await;
    fleet.until(async || fleet.site.statements("COPY").len() > before).await;
    fleet.kafka.produce_ids(20..30);
    fleet.until_committed(30).await;
    fleet.stop(sleeper).await;

    assert_eq!(fleet.site.ids().await, Vec::from_iter(0..30));
}

async fn refused_rows_reach_the_heirs_queue(columns: &str, check: &str) {
    let fleet = Fleet::to_table(1, columns, "").await;
    fleet.site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT c CHECK ({check})")).await;
    fleet.kafka.produce_ids(0..8);
    fleet.configure("", &all_at_once(8));
    // Only the COPY that lands reads from the shared folder and gets as far as a commit.
    fleet.site.faults(json!([{"on": "statement", "matching": "bricksink/shared", "times": 2, "do": "hold_after_commit"}]));
    let mut first = fleet.start("a");
    fleet.until_held().await;
    first.kill().await.unwrap();
    let good = [0, 1, 2, 4, 5, 7];
    assert_eq!(fleet.site.ids().await, good);

    let heir = fleet.start("b");
    fleet.until_committed(8).await;
    fleet.stop(heir).await;

    assert_eq!(fleet.site.ids().await, good);
    let letters = fleet.letters("b").await;
    assert_eq!(lines(&letters), [3, 6]);
    assert_eq!(letters[0]["record"], "{\"id\":3}");
    assert_eq!(letters[0]["source"], format!("kafka:{}/0", fleet.kafka.topic));
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_break_a_check_are_neither_lost_nor_cause_doubles() {
    refused_rows_reach_the_heirs_queue("id BIGINT", "id <> 3 AND id <> 6").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_do_rows_that_only_halving_finds() {
    let columns = "serial BIGINT GENERATED ALWAYS AS IDENTITY, id BIGINT";
    refused_rows_reach_the_heirs_queue(columns, "serial > 0 AND id <> 3 AND id <> 6").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_changes_under_a_lost_reply_gets_each_row_once() {
    let fleet = Fleet::to_table(3, "id BIGINT, old STRING", "").await;
    fleet
        .site
        .sql(&format!(
            "ALTER TABLE {TABLE} SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
        ))
        .await;
    fleet.kafka.produce_ids(0..30);
    fleet.site.faults(json!([
        {"on": "statement", "matching": "COPY", "do": "fail_after_commit"},
        {"on": "submit", "matching": "COPY", "nth": 2, "do": "sql", "sql": format!("ALTER TABLE {TABLE} DROP COLUMN old")},
    ]));

    let process = fleet.start("a");
    fleet.until_committed(30).await;
    fleet.stop(process).await;

    assert!(fleet.logs().contains("converted again"), "{}", fleet.logs());
    assert_eq!(fleet.site.ids().await, Vec::from_iter(0..30));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_that_is_created_again_is_loaded_again() {
    let mut fleet = Fleet::to_table(1, "id BIGINT", "").await;
    for _ in 0..2 {
        // The same names, offsets and even records, and the same state folder.
        fleet.kafka = Cluster::mock(1);
        fleet.configure("", &all_at_once(3));
        fleet.kafka.produce_ids(0..3);
        let process = fleet.start("a");
        fleet.until_committed(3).await;
        fleet.stop(process).await;
    }
    assert_eq!(fleet.site.ids().await, [0, 0, 1, 1, 2, 2]);
}

fn change(fleet: &Fleet, value: u32) {
    fleet.kafka.produce([(0, Some(json!({"id": 1, "value": value}).to_string()))]);
}

/// The first process is interrupted with a merge that it has yet to send. It comes back after
/// another has merged a newer value.
async fn an_old_merge_is_not_sent_late(is_killed: bool) {
    let fleet =
        Fleet::to_table(1, "id BIGINT, value INT", "mode = \"merge\"\nkey = [\"id\"]").await;
    change(&fleet, 1);
    fleet.site.faults(json!([{"on": "upload", "do": "slow", "ms": 3000}]));
    let mut first = fleet.start("a");
    fleet.until(async || !fleet.site.workspace.injected_faults().is_empty()).await;
    signal(&first, if is_killed { "KILL" } else { "STOP" }).await;

    change(&fleet, 2);
    let heir = fleet.start("b");
    fleet.until_committed(2).await;
    fleet.stop(heir).await;
    if is_killed {
        first = fleet.start("a");
    } else {
        signal(&first, "CONT").await;
    }
    fleet.kafka.produce([(0, Some(r#"{"id": 2, "value": 0}"#))]);
    fleet.until_committed(3).await;
    fleet.stop(first).await;

    assert_eq!(
        fleet.site.rows().await,
        [json!({"id": 1, "value": 2}), json!({"id": 2, "value": 0})]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restarted_process_does_not_undo_newer_changes() {
    an_old_merge_is_not_sent_late(true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_woken_process_does_not_undo_newer_changes() {
    an_old_merge_is_not_sent_late(false).await;
}
