use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Ran, Site, TABLE, files_under, id_lines, signal};

const IDS: [i64; 3] = [1, 2, 3];

async fn site() -> Site {
    let site = Site::with_table("id BIGINT").await;
    site.write("in.jsonl", id_lines(IDS) + "oops\n");
    site
}

async fn assert_loaded_once(site: &Site) {
    assert_eq!((site.ids().await, site.letters().await.len()), (IDS.to_vec(), 1));
    assert_eq!(site.leftovers(), [] as [std::path::PathBuf; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn passing_faults_are_met_under_the_same_names() {
    let scripts = [
        json!([{"on": "upload", "do": "lose_reply", "times": 2}]),
        json!([{"on": "upload", "do": "drop", "times": 4}]),
        json!([{"on": "submit", "do": "lose_reply"}]),
        json!([{"on": "submit", "do": "late", "ms": 1500}]),
        json!([{"on": "poll", "do": "cut_reply", "times": 4}]),
        json!([{"on": "statement", "do": "fail_after_commit"}]),
        json!([{"on": "statement", "do": "close_result"}]),
        json!([{"on": "statement", "do": "conflict", "times": 4}]),
        json!([{"on": "statement", "do": "wake", "ms": 500}]),
        json!([{"on": "submit", "do": "throttle", "times": 5, "ms": 0}]),
        json!([{"on": "upload", "do": "expire_token", "status": 403}, {"on": "submit", "do": "expire_token"}]),
    ];
    let runs = scripts.map(|script| {
        tokio::spawn(async move {
            let site = site().await;
            site.faults(script.clone());
            site.load(&["in.jsonl"]).await.expect(3).counts([3, 1, 0]);
            assert!(!site.workspace.injected_faults().is_empty(), "{script}");
            assert_eq!(BTreeSet::from_iter(site.statements("COPY")).len(), 1, "{script}");
            assert_loaded_once(&site).await;
        })
    });
    for run in runs {
        run.await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flush_gets_three_attempts_and_the_next_run_finishes_it() {
    let site = site().await;
    site.faults(json!([{"on": "statement", "do": "fail", "times": 3}]));
    site.load(&["in.jsonl"])
        .await
        .expect(1)
        .says("again in 1s")
        .says("again in 2s")
        .counts([0, 0, 4]);
    assert_eq!((site.statements("COPY").len(), site.letters().await.len()), (3, 0));

    site.load(&["in.jsonl"]).await.expect(3).counts([3, 1, 0]);
    assert_eq!(BTreeSet::from_iter(site.statements("COPY")).len(), 1);
    assert_loaded_once(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_past_its_time_is_cancelled_and_followed() {
    let site = site().await;
    site.faults(json!([{"on": "statement", "do": "hold_before_commit"}]));
    site.load(&["in.jsonl", "--statement-timeout", "200ms"])
        .await
        .expect(1)
        .says("cancelled")
        .counts([0, 0, 4]);
    site.load(&["in.jsonl"]).await.expect(3);
    assert_loaded_once(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_withdrawn_grant_is_named_and_rejects_nothing() {
    let site = site().await;
    site.sql("REVOKE MODIFY ON CATALOG main FROM `bricksink-local`").await;
    site.load(&["in.jsonl", "--store-and-forward"])
        .await
        .expect(1)
        .says("MODIFY")
        .counts([0, 0, 4]);

    site.sql(&format!("GRANT MODIFY ON TABLE {TABLE} TO `bricksink-local`")).await;
    site.load(&["in.jsonl"]).await.expect(3);
    assert_loaded_once(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_runs_statement_is_followed_to_its_end() {
    for hold in ["hold_before_commit", "hold_after_commit"] {
        let site = site().await;
        site.kill_load_at(hold, "COPY", &["in.jsonl"]).await;
        assert!(site.run(&["state", "show"]).await.stdout.contains("UNFINISHED"));

        let second = site.load_command(&["in.jsonl"]).spawn().unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        site.workspace.release();
        Ran::of(second).await.expect(3).counts([3, 1, 0]);
        assert_loaded_once(&site).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forced_load_that_is_killed_in_its_last_batch_is_not_repeated() {
    let site = site().await;
    site.kill_load_at("hold_after_commit", "COPY", &["in.jsonl", "--force"]).await;
    site.workspace.release();
    site.load(&["in.jsonl", "--force"]).await.expect(3).counts([3, 1, 0]);
    assert_loaded_once(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_whose_input_was_replaced_is_settled_from_its_staged_files() {
    let site = Site::with_table("id BIGINT").await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT sane CHECK (id <> 1001)")).await;
    site.write("in.jsonl", id_lines(1000..2000));
    site.faults(json!([{"on": "submit", "do": "forbid", "times": 0}]));
    site.load(&["in.jsonl", "--batch-bytes", "1KB"]).await.expect(1);
    site.faults(json!([]));
    site.write("in.jsonl", id_lines([5]));

    let ran = site.load(&["in.jsonl"]).await.expect(3).says("never");

    let (ids, letters) = (site.ids().await, site.letters().await);
    let first_unread = ids.last().unwrap() + 1;
    assert_eq!(ids, Vec::from_iter([5, 1000].into_iter().chain(1002..first_unread)));
    assert!(first_unread < 2000);
    ran.says(&format!("line {}", first_unread - 999));
    assert_eq!((letters.len(), &letters[0]["record"]), (1, &json!("{\"id\":1001}")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_that_loads_nothing_is_no_success_unless_an_attempt_was_in_doubt() {
    let site = site().await;
    site.faults(json!([{"on": "statement", "do": "conflict", "times": 1}, {"on": "submit", "nth": 2, "do": "forbid", "times": 0}]));
    site.load(&["in.jsonl"]).await.expect(1);
    site.faults(json!([]));
    site.sql(&site.statements("COPY")[0]).await;

    for _ in 0..2 {
        site.load(&["in.jsonl"]).await.expect(1).says("reports 0 rows").counts([0, 0, 4]);
    }
    site.run(&["state", "forget", "--unfinished", "--table", TABLE])
        .await
        .expect(0)
        .says("given up: 1");
    site.load_stdin("", &[]).await.expect(0).counts([0, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn our_own_leftovers_are_removed_and_another_writers_are_not() {
    let site = site().await;
    let theirs = site.staging_volume().join("bricksink/0123456789ab/batch/part-00000.parquet");
    std::fs::create_dir_all(theirs.parent().unwrap()).unwrap();
    std::fs::write(&theirs, "theirs").unwrap();
    site.faults(json!([{"on": "delete", "do": "forbid", "times": 0}]));
    site.load(&["in.jsonl"]).await.expect(3).says("next run");
    assert_eq!(files_under(&site.staging_volume()).len(), 2);

    site.faults(json!([]));
    site.load(&["in.jsonl"]).await.expect(0);
    assert_eq!(site.leftovers(), [theirs]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signal_waits_for_the_deadline_and_a_second_one_does_not() {
    for (signals, deadline) in [(&["TERM"][..], "300ms"), (&["INT", "TERM"], "1h")] {
        let site = site().await;
        site.faults(json!([{"on": "statement", "do": "hold_before_commit"}]));
        let child =
            site.load_command(&["in.jsonl", "--shutdown-timeout", deadline]).spawn().unwrap();
        site.workspace.wait_until_held().await;
        for name in signals {
            signal(&child, name).await;
        }
        Ran::of(child).await.expect(1).counts([0, 0, 4]);

        site.workspace.release();
        site.load(&["in.jsonl"]).await.expect(3);
        assert_loaded_once(&site).await;
    }
}
