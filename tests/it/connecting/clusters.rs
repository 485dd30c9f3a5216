//! Loads on an all-purpose cluster.

use serde_json::json;

use super::site_with_input;
use crate::support::{Ran, Site, TABLE, id_lines, json_lines};

const MERGE: &[&str] = &["--mode", "merge", "--key", "id"];

/// Any use of the warehouse would fail.
async fn load(site: &Site, more: &[&str]) -> Ran {
    let arguments = [&["in.jsonl", "--cluster", site.workspace.cluster_id()], more].concat();
    Ran::of(site.load_command(&arguments).env("DATABRICKS_WAREHOUSE_ID", "none").spawn().unwrap())
        .await
}

#[tokio::test]
async fn a_stopped_cluster_is_started_and_runs_every_mode() {
    let site = Site::new().await;
    let write = |records: serde_json::Value| {
        site.write("in.jsonl", json_lines(records.as_array().unwrap()))
    };
    site.workspace.stop_cluster();
    write(json!([{"id": 1, "a": "x"}, {"id": 2, "a": "y"}]));
    load(&site, &["--create"]).await.expect(0).counts([2, 0, 0]).says("starting up");

    write(json!([{"id": 2, "b": true}, {"id": 3, "a": "$z"}]));
    load(&site, &[MERGE, &["--new-fields", "add"]].concat()).await.expect(0).counts([2, 0, 0]);
    write(json!([{"id": 1}]));
    load(&site, &["--mode", "delete", "--key", "id", "--temporary-table"]).await.expect(0);
    assert_eq!(
        site.rows().await,
        [json!({"id": 2, "a": "y", "b": true}), json!({"id": 3, "a": "$z", "b": null})]
    );

    load(&site, &["--mode", "replace"]).await.expect(0);
    assert_eq!(site.ids().await, [1]);
    assert_eq!((site.workspace.open_contexts(), site.leftovers()), (0, vec![]));
}

#[tokio::test]
async fn a_command_that_finished_with_an_error_is_a_failure() {
    let site = site_with_input().await;
    site.sql("REVOKE MODIFY ON CATALOG main FROM `bricksink-local`").await;
    load(&site, &[]).await.expect(1).counts([0, 0, 1]).says("does not have MODIFY");
    assert_eq!(site.workspace.open_contexts(), 0);

    site.sql("GRANT MODIFY ON CATALOG main TO `bricksink-local`").await;
    load(&site, &[]).await.expect(0).counts([1, 0, 0]);
    assert_eq!(site.ids().await, [1]);
}

#[tokio::test]
async fn a_command_in_doubt_lands_once() {
    let site = Site::with_table("id INT").await;
    let faults = [
        ("submit", "lose_reply"),
        ("statement", "close_result"),
        ("statement", "fail_after_commit"),
    ];
    for (id, (call, fault)) in (1..).zip(faults) {
        site.write("in.jsonl", id_lines([id]));
        site.faults(json!([{"on": call, "matching": "COPY INTO", "do": fault}]));
        load(&site, &["--force"]).await.expect(0).counts([1, 0, 0]);
        assert_eq!(site.workspace.injected_faults().len(), 1);
    }
    assert_eq!(site.ids().await, [1, 2, 3]);
}

#[tokio::test]
async fn a_killed_load_is_settled_even_after_the_cluster_has_stopped() {
    for mode in [&[][..], MERGE] {
        let site = site_with_input().await;
        let arguments = [&["in.jsonl", "--cluster", site.workspace.cluster_id()], mode].concat();
        site.kill_load_at("hold_after_commit", " INTO ", &arguments).await;
        site.workspace.stop_cluster();
        site.faults(json!([]));
        load(&site, mode).await.expect(0);
        assert_eq!(site.ids().await, [1]);
    }
}

#[tokio::test]
async fn more_refused_rows_than_a_command_can_list_are_all_found() {
    let site = Site::with_table("id INT").await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT even CHECK (id % 2 = 0)")).await;
    site.write("in.jsonl", id_lines(0..4200));
    load(&site, &[]).await.expect(3).counts([2100, 2100, 0]);
    assert_eq!(site.ids().await, Vec::from_iter((0..4200).step_by(2)));
}
