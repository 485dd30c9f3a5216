use std::process::Stdio;

use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{ENCODINGS, assert_at_least_once, inject, resent, stream, via_zerobus};
use crate::support::{Ran, Site, TABLE, id_lines, until};

async fn site_with_input() -> Site {
    let site = Site::with_table("id INT").await;
    site.write("in.jsonl", id_lines(1000..1600));
    site
}

/// About seven batches, each of one message.
fn in_batches<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [&["in.jsonl", "--batch-bytes", "1KB"], options].concat()
}

/// A load was killed with its third message stored and not acknowledged.
async fn site_after_a_kill(options: &[&str]) -> Site {
    let site = site_with_input().await;
    let rules = json!([
        {"on": "ingest", "nth": 3, "do": "lose_reply"},
        {"on": "open_stream", "nth": 2, "times": 0, "do": "throttle"},
    ]);
    inject(&site, json!({"rules": rules}));
    let mut child = site.load_command(&via_zerobus(&in_batches(options))).spawn().unwrap();
    until(async || site.workspace.injected_faults().len() >= 2).await;
    child.kill().await.unwrap();
    assert!((1..600).contains(&site.ids().await.len()));
    inject(&site, json!({}));
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn rotations_and_broken_connections_lose_nothing() {
    let at_least_once = ENCODINGS.map(|encoding| ["--encoding", encoding]);
    for options in at_least_once.into_iter().chain([["--exactly-once", "--streams=2"]]) {
        let site = site_with_input().await;
        let fault = |nth, fault| json!({"on": "ingest", "nth": nth, "do": fault});
        inject(
            &site,
            json!({"rules": [fault(2, "rotate"), fault(4, "lose_reply"), fault(8, "throttle")]}),
        );
        let ran = stream(&site, &in_batches(&options)).await.expect(0).counts([600, 0, 0]);
        assert_eq!(resent(&ran) == 0, options[0] == "--exactly-once");
        assert_at_least_once(&site, 1000..1600, resent(&ran)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_kill_the_same_command_finishes_the_load() {
    // The second run may even have other options: what the first began is settled on its terms.
    let runs: [(&[&str], &[&str]); 3] = [
        (&["--exactly-once"], &["--exactly-once"]),
        (&["--exactly-once"], &["--encoding=arrow"]),
        (&[], &[]),
    ];
    for (first, second) in runs {
        let site = site_after_a_kill(first).await;
        let ran = stream(&site, &in_batches(second)).await.expect(0);
        assert_eq!(resent(&ran) == 0, !first.is_empty());
        assert_at_least_once(&site, 1000..1600, resent(&ran)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forgotten_persistent_stream_stops_the_load_until_copies_are_allowed() {
    let site = site_after_a_kill(&["--exactly-once"]).await;
    let forgotten = json!({"rules": [{"on": "open_stream", "do": "unavailable", "status": 404}]});
    let stored = site.ids().await;
    inject(&site, forgotten.clone());
    stream(&site, &in_batches(&["--exactly-once"])).await.expect(1).says("no longer knows");
    assert_eq!(site.ids().await, stored);

    inject(&site, forgotten);
    let ran = stream(&site, &in_batches(&[])).await.expect(0);
    assert_at_least_once(&site, 1000..1600, resent(&ran)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_server_is_connected_to_anew_or_given_up_on() {
    let site = Site::with_table("id INT").await;
    let silence = json!({"rules": [{"on": "ingest", "do": "slow", "ms": 600_000}]});
    site.write("in.jsonl", id_lines(0..3));
    inject(&site, silence.clone());
    let impatient = stream(&site, &["in.jsonl", "--flush-timeout", "200ms"]).await;
    impatient.expect(1).counts([0, 0, 3]).says("did not acknowledge");

    inject(&site, silence);
    let ran = stream(&site, &["in.jsonl", "--ack-timeout", "2s"]).await.expect(0);
    assert_at_least_once(&site, 0..3, resent(&ran.counts([3, 0, 0]))).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_leave_on_every_stream_before_any_is_acknowledged() {
    let site = site_with_input().await;
    let rules = json!([
        {"on": "open_stream", "do": "slow", "ms": 1, "times": 0},
        {"on": "ingest", "do": "slow", "ms": 600_000, "times": 0},
    ]);
    inject(&site, json!({"rules": rules}));
    let options = in_batches(&["--streams=3", "--ack-timeout=10m"]);
    let _child = site.load_command(&via_zerobus(&options)).spawn().unwrap();
    // Three streams and at least seven messages.
    until(async || site.workspace.injected_faults().len() >= 10).await;
    assert_eq!(site.ids().await, [] as [i64; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_leaves_stdin_in_the_spool_or_is_waited_out() {
    let site = Site::with_table("id INT").await;
    let refuse_streams =
        |times| json!({"rules": [{"on": "open_stream", "times": times, "do": "unavailable"}]});
    inject(&site, refuse_streams(0));
    site.load_stdin(id_lines(0..3), &via_zerobus(&[])).await.expect(4).counts([0, 0, 3]);

    inject(&site, refuse_streams(4));
    let patient = via_zerobus(&["--store-and-forward", "--retry-interval", "10ms"]);
    site.load_stdin(id_lines(3..5), &patient).await.expect(0).counts([5, 0, 0]);
    assert_eq!(site.ids().await, [0, 1, 2, 3, 4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_record_leaves_at_once_and_a_reopened_stream_picks_up_new_columns() {
    let site = Site::with_table("id INT").await;
    inject(&site, json!({"rules": [{"on": "ingest", "do": "rotate"}]}));
    let mut child = site.load_command(&via_zerobus(&["-"])).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(id_lines([1]).as_bytes()).await.unwrap();
    until(async || site.ids().await == [1]).await;

    site.sql(&format!("ALTER TABLE {TABLE} ADD COLUMNS (added STRING)")).await;
    stdin.write_all(b"{\"id\": 2, \"added\": \"x\"}\n").await.unwrap();
    drop(stdin);
    assert_eq!(resent(&Ran::of(child).await.expect(0).counts([2, 0, 0])), 0);
    assert_eq!(
        site.rows().await,
        [json!({"id": 1, "added": null}), json!({"id": 2, "added": "x"})]
    );
}
