use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;

use super::{TO, arguments, landed, partitions, put, staged, stream};
use crate::support::{Ran, Site, files_under, id_lines, until};

async fn until_it_says(child: &mut Child, words: &str) {
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    until(async || lines.next_line().await.unwrap().expect(words).contains(words)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn lost_replies_make_no_second_copy() {
    for fault in ["lose_reply", "cut_reply", "fail_reply", "drop"] {
        let site = Site::new().await;
        site.write("a.jsonl", id_lines(1..=2));
        site.faults(json!([{"on": "upload", "times": 2, "do": fault}]));
        put(&site, &["a.jsonl", "--partition={id}"]).await.expect(0).counts([2, 0, 0]);
        assert_eq!(partitions(&site), json!({"1": [1], "2": [2]}), "{fault}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_upload_rejects_nothing_and_a_later_run_sends_it_as_it_was_meant() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=3));
    site.faults(json!([{"on": "upload", "times": 0, "do": "forbid"}]));
    put(&site, &["a.jsonl", "--partition=first"]).await.expect(1).counts([0, 0, 3]);
    site.faults(json!([]));
    std::fs::remove_file(site.path("a.jsonl")).unwrap();
    put(&site, &["--partition=second", "--output-format=parquet"])
        .await
        .expect(0)
        .counts([3, 0, 0]);
    assert_eq!(partitions(&site), json!({"first": [1, 2, 3]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_waited_out() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=3));
    site.faults(json!([{"on": "upload", "times": 0, "do": "drop"}]));
    let flags = ["a.jsonl", "--partition=", "--store-and-forward", "--retry-interval=50ms"];
    let mut child = site.command(&arguments(&flags)).spawn().unwrap();
    until_it_says(&mut child, "trying again every").await;
    site.faults(json!([]));
    Ran::of(child).await.expect(0).counts([3, 0, 0]);
    assert_eq!(partitions(&site), json!({"": [1, 2, 3]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_with_one_file_uploaded_and_another_open_doubles_nothing() {
    let site = Site::new().await;
    // The upload lands, and its reply is too late for the run to note it.
    site.faults(json!([{"on": "upload", "do": "slow", "ms": 60_000}]));
    let (mut child, mut stdin) =
        stream(&site, &["--partition={id}", "--max-open-files=1", "--max-file-idle=1h"]);
    stdin.write_all(id_lines([1, 2]).as_bytes()).await.unwrap();
    until(async || !landed(&site).is_empty()).await;
    child.kill().await.unwrap();
    assert_eq!(partitions(&site), json!({"1": [1]}));

    put(&site, &[]).await.expect(0).counts([2, 0, 0]);
    assert_eq!(partitions(&site), json!({"1": [1], "2": [2]}));
    assert!(staged(&site, "state").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_keeps_failing_is_set_aside_and_replayed() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines([1, 2, 2, 3]));
    site.faults(json!([{"on": "upload", "matching": "/id-2/", "times": 3, "do": "forbid"}]));
    let flags = [
        "--dead-letter-files",
        "--max-upload-attempts=3",
        "--dead-letter-dir=failed",
        "--retry-interval=10ms",
    ];
    put(&site, &[&["a.jsonl", "--partition=id-{id}"], &flags[..]].concat())
        .await
        .expect(3)
        .counts([2, 2, 0]);
    let [kept] = files_under(&site.path("failed/id-2")).try_into().unwrap();
    assert_eq!(site.letters().await[0]["code"], "upload_failed");
    assert!(site.run(&["dlq", "list"]).await.expect(0).stdout.contains(kept.to_str().unwrap()));

    site.run(&["dlq", "replay", "--json", "--code=other"]).await.expect(0).counts([0, 0, 0]);
    site.run(&["dlq", "replay", "--json", "--to", TO]).await.expect(0).counts([2, 0, 0]);
    site.run(&["dlq", "replay", "--json"]).await.expect(0).counts([0, 0, 0]);
    assert_eq!(partitions(&site), json!({"id-1": [1], "id-2": [2, 2], "id-3": [3]}));
    assert!(!kept.exists() && site.letters().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_file_can_be_purged() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines([1]));
    site.faults(json!([{"on": "upload", "do": "forbid"}]));
    put(&site, &["a.jsonl", "--dead-letter-files", "--max-upload-attempts=1"]).await.expect(3);
    site.run(&["dlq", "purge", "--to", TO]).await.expect(0).says("1 failed file");
    assert!(staged(&site, "state").is_empty() && site.letters().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_that_could_not_upload_is_finished_by_the_next() {
    let site = Site::new().await;
    site.write("a.jsonl", "{\"id\":oops}\n");
    put(&site, &["a.jsonl", "--partition="]).await.expect(3);
    site.write("fixes.jsonl", site.run(&["dlq", "export"]).await.stdout.replace("oops", "1"));
    site.faults(json!([{"on": "upload", "do": "forbid"}]));
    site.run(&["dlq", "replay", "--json", "fixes.jsonl"]).await.expect(1).counts([0, 0, 1]);
    site.run(&["dlq", "replay", "--json"]).await.expect(0).counts([1, 0, 0]);
    assert_eq!(partitions(&site), json!({"": [1]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_disk_blocks_or_on_request_drops() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=3));
    site.write("b.jsonl", id_lines(4..=5));
    let mut child = site
        .command(&arguments(&["a.jsonl", "--partition=", "--min-free-disk=1000PB"]))
        .spawn()
        .unwrap();
    until_it_says(&mut child, "new records wait").await;
    child.kill().await.unwrap();
    put(&site, &["a.jsonl", "--partition="]).await.expect(0).counts([3, 0, 0]);

    let ran = put(&site, &["b.jsonl", "--min-free-disk=1000PB", "--when-full=drop"]).await;
    assert_eq!(ran.expect(0).says("are dropped").summary()["dropped"], 2);
    assert_eq!(partitions(&site), json!({"": [1, 2, 3]}));
    assert!(staged(&site, "state").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn uploads_that_fall_behind_block_or_on_request_drop() {
    for (action, words, ids) in
        [("block", "new records wait", json!([1, 2])), ("drop", "are dropped", json!([1]))]
    {
        let site = Site::new().await;
        site.faults(json!([{"on": "upload", "times": 0, "do": "drop"}]));
        let flags = "--partition= --max-file-size=1 --max-upload-backlog=1 --store-and-forward --retry-interval=50ms --when-full";
        let (mut child, mut stdin) =
            stream(&site, &Vec::from_iter(flags.split(' ').chain([action])));
        stdin.write_all(id_lines([1]).as_bytes()).await.unwrap();
        until(async || !site.workspace.injected_faults().is_empty()).await;
        stdin.write_all(id_lines([2]).as_bytes()).await.unwrap();
        drop(stdin);
        until_it_says(&mut child, words).await;
        site.faults(json!([]));
        assert_eq!(
            Ran::of(child).await.expect(0).summary()["dropped"],
            u64::from(action == "drop")
        );
        assert_eq!(partitions(&site), json!({"": ids}));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_staging_folder_that_vanished_is_reported() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=2));
    put(&site, &["a.jsonl", "--at-shutdown=leave", "--staging-dir=stage"]).await.expect(0);
    std::fs::rename(site.path("stage"), site.path("away")).unwrap();
    put(&site, &["--staging-dir=stage"]).await.expect(1).says("is gone");
    std::fs::rename(site.path("away"), site.path("stage")).unwrap();
    put(&site, &["--staging-dir=stage"]).await.expect(0).counts([2, 0, 0]);
}
