//! Faults by script and by seed.

use bricksink_local::{ErrorKind, Faults};
use reqwest::Method;
use serde_json::json;

use super::{Local, VOLUME, assert_failed_with};

const TABLE: &str = "CREATE TABLE t (x INT)";
const INSERT: &str = "INSERT INTO t VALUES (1)";

#[tokio::test]
async fn a_fault_strikes_the_nth_call_before_or_after_its_effect() {
    let local = Local::with(&[]).await;
    let cases = [
        ("throttle", Some(429), false),
        ("unavailable", Some(503), false),
        ("forbid", Some(403), false),
        ("expire_token", Some(401), false),
        ("drop", None, false),
        ("lose_reply", None, true),
        ("fail_reply", Some(503), true),
        ("slow", Some(204), true),
    ];
    for (fault, status, stored) in cases {
        local.inject(json!([{"on": "upload", "nth": 2, "do": fault, "ms": 1}]));
        assert_eq!(local.upload("first", "x").send().await.unwrap().status(), 204);
        let reply = local.upload(fault, "x").send().await;
        assert_eq!(reply.ok().map(|reply| reply.status().as_u16()), status, "{fault}");
        assert_eq!(local.workspace.volume_path(VOLUME).join(fault).exists(), stored, "{fault}");
        assert_eq!(local.upload("third", "x").send().await.unwrap().status(), 204);
        assert_eq!(local.workspace.injected_faults(), [format!("upload {fault}")]);
    }
    local.inject(json!([{"on": "submit", "matching": "SELECT", "do": "cut_reply"}]));
    let cut = local.submission("SELECT 1", json!({})).send().await.unwrap();
    assert!(cut.status() == 200 && cut.bytes().await.is_err());
}

#[tokio::test]
async fn a_cancel_stops_a_statement_only_before_its_commit() {
    for (hold, state, rows) in [
        ("hold_before_commit", "CANCELED", json!([])),
        ("hold_after_commit", "SUCCEEDED", json!([1])),
    ] {
        let local = Local::with(&[TABLE]).await;
        local.inject(json!([{"on": "statement", "do": hold}]));
        let path = local.submit(INSERT).await;
        local.workspace.wait_until_held().await;
        assert_eq!(local.get(&path).await["status"]["state"], "RUNNING");
        assert_eq!(local.status(Method::POST, &format!("{path}/cancel")).await, 200);
        local.workspace.release();
        assert_eq!(local.outcome(&path).await["state"], state);
        assert_eq!(local.column("SELECT x FROM t").await, rows);
    }
}

#[tokio::test]
async fn a_statement_can_fail_with_or_without_its_commit() {
    let local = Local::with(&[TABLE]).await;
    for (fault, class, rows) in [
        ("conflict", "DELTA_CONCURRENT_APPEND", json!([])),
        ("fail_after_commit", "INTERNAL_ERROR", json!([1])),
    ] {
        local.inject(json!([{"on": "statement", "do": fault}]));
        assert_failed_with(&local.execute(INSERT, json!({})).await["status"], class);
        assert_eq!(local.column("SELECT x FROM t").await, rows);
    }
}

#[tokio::test]
async fn a_late_statement_runs_after_its_submit_failed() {
    let local = Local::with(&[TABLE]).await;
    local.inject(json!([{"on": "submit", "do": "late"}]));
    assert!(local.submission(INSERT, json!({})).send().await.is_err());
    local.workspace.wait_until_held().await;
    assert!(local.workspace.statements().is_empty());
    local.workspace.release();
    while local.column("SELECT x FROM t").await != json!([1]) {}
    assert_eq!(local.workspace.statements(), [INSERT]);
}

#[tokio::test]
async fn statements_wait_for_a_waking_warehouse() {
    let local = Local::with(&[]).await;
    local.inject(json!([{"on": "statement", "do": "wake", "ms": 600_000}]));
    let path = local.submit("SELECT 1").await;
    local.workspace.wait_until_held().await;
    assert_eq!(local.get(&path).await["status"]["state"], "PENDING");
    assert_eq!(local.get("/api/2.0/sql/warehouses").await["warehouses"][0]["state"], "STARTING");
}

#[tokio::test]
async fn rules_start_and_end_outages_and_run_sql() {
    let local = Local::with(&[]).await;
    local.inject(json!([
        {"on": "upload", "nth": 2, "do": "start_outage"},
        {"on": "any", "nth": 4, "do": "end_outage"},
        {"on": "upload", "nth": 5, "do": "sql", "sql": "REVOKE WRITE VOLUME ON CATALOG main FROM `bricksink-local`"},
    ]));
    for expected in [Some(204), None, None, Some(204), Some(403)] {
        let reply = local.upload("f", "x").send().await;
        assert_eq!(reply.ok().map(|reply| reply.status().as_u16()), expected);
    }
}

#[tokio::test]
async fn a_seed_always_draws_the_same_faults() {
    let local = Local::with(&[]).await;
    let draw = async |seed| {
        local.workspace.set_faults(Faults::seeded(seed, 0.3));
        for _ in 0..40 {
            let _ = local.upload("f", "x").send().await;
        }
        local.workspace.injected_faults()
    };
    let first = draw(1).await;
    assert!((4..25).contains(&first.len()), "{first:?}");
    assert_eq!(draw(1).await, first);
    assert_ne!(draw(2).await, first);
}

#[test]
fn a_script_that_could_not_act_is_refused() {
    for rule in [
        json!({"on": "upload", "do": "conflict"}),
        json!({"on": "upload", "do": "drop", "nht": 2}),
        json!({"on": "upload", "do": "drop", "nth": 0}),
        json!({"on": "upload", "do": "sql"}),
    ] {
        assert_eq!(
            Faults::from_json(json!({"rules": [rule]})).unwrap_err().kind(),
            ErrorKind::Faults
        );
    }
}
