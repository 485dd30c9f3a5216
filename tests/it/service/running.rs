//! Pipelines side by side, through failures and stops.

use serde_json::json;

use super::{FILES_TO_TABLE, Service, http_to_table, post};
use crate::support::{Site, files_under, id_lines};

#[tokio::test]
async fn the_example_runs() {
    let site = Site::new().await;
    let example = include_str!("../../../docs/pipelines.toml")
        .replace(":8080", ":0")
        .replace("\"2s\"", "\"50ms\"");
    let example = example.replace("max_file_idle = \"50ms\"", "");
    let mut service = Service::start(&site, &example, &[]).await;
    post(
        &service.source().await,
        r#"{"id": 1, "ts": "2027-01-04T10:00:00Z", "page": "/", "card": "4111"}"#,
    )
    .await;
    site.write("orders/monday.csv", "id,total\n1,9.90\n");
    service.reaches("orders", "delivered", 1).await;
    service.reaches("order_archive", "read", 1).await;
    service.stop(0).await;

    let clicks = site
        .sql("SELECT id, region, year(clicked_at) AS y FROM clicks WHERE loaded_at IS NOT NULL")
        .await;
    assert_eq!(clicks, [json!({"id": 1, "region": "eu", "y": 2027})]);
    assert_eq!(site.sql("SELECT * FROM orders").await, [json!({"id": 1, "total": "9.90"})]);
    assert_eq!(files_under(&site.staging_volume().join("archive")).len(), 1);
}

#[tokio::test]
async fn a_failing_pipeline_stops_no_other_and_recovers() {
    let site = Site::with_table("id BIGINT").await;
    let second = "[sinks.late]\ntype = \"table\"\ntable = \"main.default.late\"\n[pipelines.late]\nsource = \"in\"\nsink = \"late\"";
    site.write("in/a.jsonl", id_lines(0..3));
    let service = Service::start(&site, &format!("{FILES_TO_TABLE}{second}"), &[]).await;
    service.reaches("late", "state", "failed").await;
    service.reaches("main", "delivered", 3).await;
    assert_eq!(service.get("/healthz").await.0, 503);
    assert_eq!(service.get("/livez").await.0, 200);

    site.sql("CREATE TABLE main.default.late (id BIGINT)").await;
    service.reaches("late", "delivered", 3).await;
    assert_eq!(service.get("/healthz").await.0, 200);
    let log = service.stop(0).await;
    assert!(log.contains("[late] error: ") && log.contains("starting again in 1s"), "{log}");
    assert_eq!(site.ids().await, [0, 1, 2]);
}

#[tokio::test]
async fn http_takes_records_while_its_table_is_missing() {
    let site = Site::new().await;
    let mut service = Service::start(&site, &http_to_table(), &[]).await;
    service.reaches("main", "state", "failed").await;
    // Each restart binds anew, which with port 0 is elsewhere.
    crate::support::until(async || {
        let sent = super::client()
            .post(service.source().await)
            .header("Idempotency-Key", "k")
            .body(id_lines(0..2));
        sent.send().await.is_ok_and(|response| response.status().is_success())
    })
    .await;
    service.stop(4).await;

    site.sql("CREATE TABLE main.default.t (id BIGINT)").await;
    let service = Service::start(&site, &http_to_table(), &[]).await;
    service.reaches("main", "delivered", 2).await;
    service.stop(0).await;
    assert_eq!(site.ids().await, [0, 1]);
}

#[tokio::test]
async fn a_stop_delivers_what_was_accepted() {
    let site = Site::with_table("id BIGINT").await;
    let mut service = Service::start(&site, &http_to_table().replace("20ms", "1h"), &[]).await;
    post(&service.source().await, id_lines(0..5)).await;
    service.stop(0).await;
    assert_eq!(site.ids().await, [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_run_of_bad_records_does_not_block_a_pipeline() {
    let site = Site::with_table("id BIGINT").await;
    site.write("in/a.jsonl", "{\"id\":\"x\"}\n".repeat(1200) + &id_lines([7]));
    let service = Service::start(&site, FILES_TO_TABLE, &[]).await;
    service.reaches("main", "delivered", 1).await;
    assert_eq!(service.pipeline("main").await["rejected"], 1200);
}

#[tokio::test]
async fn a_new_table_gets_its_columns_from_the_first_edited_records() {
    let site = Site::new().await;
    let config = http_to_table().replace("[pipelines", "create = true\n[pipelines")
        + "remove = [\"secret\"]\nadd = { v = 2 }";
    let mut service = Service::start(&site, &config, &[]).await;
    post(&service.source().await, r#"{"id": 1, "secret": "s"}"#).await;
    service.reaches("main", "delivered", 1).await;
    assert_eq!(site.rows().await, [json!({"id": 1, "v": 2})]);
}

#[tokio::test]
async fn load_follows_until_it_is_stopped() {
    let site = Site::with_table("id BIGINT").await;
    site.write("in/a.jsonl", id_lines(0..2));
    let child = site.load_command(&["in", "--follow", "--flush-immediately"]).spawn().unwrap();
    crate::support::until(async || site.ids().await == [0, 1]).await;
    crate::support::signal(&child, "TERM").await;
    crate::support::Ran::of(child).await.expect(0).counts([2, 0, 0]);
}
