use std::process::Stdio;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin};

use crate::support::{Ran, Site, TABLE, files_under, id_lines, signal, until};

fn stream(site: &Site, flags: &[&str]) -> (Child, ChildStdin) {
    let mut child =
        site.load_command(&[&["-"], flags].concat()).stdin(Stdio::piped()).spawn().unwrap();
    let stdin = child.stdin.take().unwrap();
    (child, stdin)
}

async fn spooled(site: &Site) -> u64 {
    let pipelines = site.run(&["spool", "status", "--json"]).await.expect(0).json_lines();
    pipelines.iter().map(|status| status["records"].as_u64().unwrap()).sum()
}

/// Leaves `input` in the spool.
async fn strand(site: &Site, input: &str, flags: &[&str]) -> Ran {
    site.workspace.start_outage();
    let ran = site.load_stdin(input, flags).await.expect(4);
    site.workspace.end_outage();
    ran
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_ends_the_run_and_the_next_delivers_under_the_first_ones_settings() {
    let site = Site::with_table("id BIGINT, day DATE").await;
    site.sql(&format!("INSERT INTO {TABLE} VALUES (1, NULL)")).await;
    let flags = ["--format", "csv", "--date-format", "%d/%m/%Y", "--mode", "merge", "--key", "id"];

    let ran = strand(&site, "day;id\n01/02/2024;1\n", &flags)
        .await
        .says("1 accepted record")
        .counts([0, 0, 1]);
    assert_eq!(ran.summary()["accepted"], 1);

    site.write("in.jsonl", id_lines([2]));
    site.load(&["in.jsonl"]).await.expect(0).counts([2, 0, 0]);
    assert_eq!(
        site.rows().await,
        [json!({"id": 1, "day": "2024-02-01"}), json!({"id": 2, "day": null})]
    );
    assert_eq!(spooled(&site).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn store_and_forward_starts_and_takes_input_during_an_outage() {
    let site = Site::with_table("id BIGINT").await;
    site.workspace.start_outage();
    let (child, mut stdin) = stream(&site, &["--store-and-forward", "--retry-interval", "100ms"]);
    for (ids, total) in [(0..10, 10), (10..25, 25)] {
        stdin.write_all(id_lines(ids).as_bytes()).await.unwrap();
        until(async || spooled(&site).await == total).await;
    }
    drop(stdin);
    site.workspace.end_outage();

    Ran::of(child).await.expect(0).counts([25, 0, 0]);
    assert_eq!(site.ids().await, Vec::from_iter(0..25));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_stream_is_flushed_by_the_interval_and_by_a_signal() {
    let site = Site::with_table("id BIGINT").await;
    let (_timed, mut first) = stream(&site, &["--flush-interval", "100ms", "--pipeline", "timed"]);
    first.write_all(id_lines([1]).as_bytes()).await.unwrap();
    until(async || site.ids().await == [1] && spooled(&site).await == 0).await;

    let (child, mut second) = stream(&site, &["--flush-interval", "1h"]);
    second.write_all(id_lines([2]).as_bytes()).await.unwrap();
    until(async || spooled(&site).await == 1).await;
    signal(&child, "TERM").await;
    Ran::of(child).await.expect(0).counts([1, 0, 0]);
    assert_eq!(site.ids().await, [1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn input_larger_than_the_cap_flows_through() {
    let site = Site::with_table("id BIGINT").await;
    site.load_stdin(id_lines(0..20_000), &["--spool-cap", "100KB", "--batch-size", "100000"])
        .await
        .expect(0)
        .counts([20_000, 0, 0]);
    assert_eq!(site.ids().await, Vec::from_iter(0..20_000));
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_at_the_cap_is_counted() {
    let site = Site::with_table("id BIGINT").await;
    let summary =
        strand(&site, &id_lines(0..20_000), &["--spool-cap", "64KB", "--when-full", "drop"])
            .await
            .summary();
    assert!(summary["read"] == 20_000 && summary["dropped"].as_u64() > Some(10_000), "{summary}");
    site.load_stdin("", &[]).await.expect(0).counts([summary["pending"].as_u64().unwrap(), 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn files_and_stdin_are_read_in_the_order_given() {
    let site = Site::with_table("id BIGINT, a STRING, b STRING, c STRING").await;
    site.write("first.jsonl", r#"{"id":1,"a":"first","b":"first","c":"first"}"#);
    site.write("last.jsonl", r#"{"id":1,"c":"last"}"#);
    let mut command =
        site.load_command(&["first.jsonl", "-", "last.jsonl", "--mode", "merge", "--key", "id"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(br#"{"id":1,"b":"stdin","c":"stdin"}"#).await.unwrap();
    Ran::of(child).await.expect(0);
    assert_eq!(site.rows().await, [json!({"id": 1, "a": "first", "b": "stdin", "c": "last"})]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_can_be_exported_and_cleared() {
    let site = Site::with_table("id BIGINT").await;
    strand(&site, "id\n1\n2\n", &["--format", "csv"]).await;
    assert_eq!(site.run(&["spool", "export"]).await.expect(0).stdout, "id\n1\n2\n");

    site.run(&["spool", "export", "--out", "kept.csv", "--clear"]).await.expect(0);
    site.load(&["kept.csv"]).await.expect(0).counts([2, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn damage_is_reported_and_the_rest_is_delivered() {
    let site = Site::with_table("id BIGINT").await;
    strand(&site, &id_lines(10_000..15_000), &[]).await;
    site.run(&["spool", "verify"]).await.expect(0);
    let segment = files_under(&site.path("state"))
        .into_iter()
        .max_by_key(|file| file.metadata().unwrap().len())
        .unwrap();
    let mut bytes = std::fs::read(&segment).unwrap();
    bytes[30_000] ^= 1;
    std::fs::write(&segment, bytes).unwrap();

    site.run(&["spool", "verify"]).await.expect(1).says("spool repair");
    site.run(&["spool", "repair"]).await.expect(0);
    site.run(&["spool", "verify"]).await.expect(0);
    site.load_stdin("", &[]).await.says("damage").summary();

    let ids = site.ids().await;
    assert!((3900..5000).contains(&ids.len()) && ids[0] == 10_000 && ids.last() == Some(&14_999));
}
