use serde_json::json;

use super::{ENCODINGS, assert_at_least_once, forbid, inject, resent, stream};
use crate::support::{Site, TABLE, id_lines};

const BAD_IDS: [i64; 4] = [0, 77, 78, 299];

/// 300 records in a few batches, of which the table refuses [`BAD_IDS`] and conversion one more.
async fn site_with_bad_records() -> Site {
    let site = Site::with_table("id INT").await;
    forbid(&site, "id IN (0, 77, 78, 299)").await;
    site.write("in.jsonl", id_lines(0..50) + "broken\n" + &id_lines(50..300));
    site
}

fn good_ids() -> impl Iterator<Item = i64> {
    (0..300).filter(|id| !BAD_IDS.contains(id))
}

async fn refused_records(site: &Site) -> String {
    let letters =
        site.letters().await.into_iter().filter(|letter| letter["code"] == "refused_by_server");
    letters.map(|letter| format!("{}\n", letter["record"].as_str().unwrap())).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_record_costs_only_itself() {
    for (encoding, fate) in ENCODINGS.into_iter().zip(["stored", "lost", "acknowledged"]) {
        let site = site_with_bad_records().await;
        inject(&site, json!({"unacknowledged": fate}));
        let ran =
            stream(&site, &["in.jsonl", "--encoding", encoding, "--batch-bytes", "1KB"]).await;
        let resent = resent(&ran.expect(3).counts([296, 5, 0]));
        // The first refusal can find everything in doubt, and the later ones a quarter in all.
        assert!(resent <= 300 + 300 / 4, "{resent}");
        assert_at_least_once(&site, good_ids(), resent).await;
        assert_eq!(refused_records(&site).await, id_lines(BAD_IDS), "{encoding}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn finding_it_doubles_nothing_on_persistent_streams() {
    for (fate, streams) in [("stored", "1"), ("lost", "3")] {
        let site = site_with_bad_records().await;
        inject(&site, json!({"unacknowledged": fate}));
        let ran = stream(
            &site,
            &["in.jsonl", "--exactly-once", "--streams", streams, "--batch-bytes", "1KB"],
        )
        .await;
        assert_eq!(resent(&ran.expect(3).counts([296, 5, 0])), 0);
        assert_at_least_once(&site, good_ids(), 0).await;
        assert_eq!(refused_records(&site).await, id_lines(BAD_IDS));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn when_nothing_is_accepted_no_record_is_blamed() {
    let site = Site::with_table("id INT").await;
    site.write("in.jsonl", id_lines(0..5));
    site.write("other.jsonl", id_lines([9]));
    inject(&site, json!({"refuse_rate": 1.0}));
    stream(&site, &["in.jsonl"]).await.expect(1).counts([0, 0, 5]).says("accepts nothing");
    assert_eq!(refused_records(&site).await, "");

    // The refused input does not hold up other input, and can be given up on.
    inject(&site, json!({}));
    forbid(&site, "id < 5").await;
    stream(&site, &["other.jsonl"]).await.expect(0).counts([1, 0, 0]);
    stream(&site, &["in.jsonl", "--reject-refused"]).await.expect(3).counts([0, 5, 0]);
    site.run(&["dlq", "replay"]).await.expect(3);
    assert_eq!(refused_records(&site).await, id_lines(0..5));

    site.sql(&format!("ALTER TABLE {TABLE} DROP CONSTRAINT rule")).await;
    assert_eq!(site.statements("COPY"), [] as [String; 0]);
    site.run(&["dlq", "replay", "--via", "copy"]).await.expect(0);
    assert_eq!(site.ids().await, [0, 1, 2, 3, 4, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_table_is_read_again_before_any_record_is_blamed() {
    let site = Site::with_table("id INT").await;
    site.write("in.jsonl", r#"{"id": 1, "added": "x"}"#);
    let alter = format!("ALTER TABLE {TABLE} ADD COLUMNS (added STRING)");
    inject(
        &site,
        json!({"rules": [{"on": "ingest", "do": "sql", "sql": alter}, {"on": "ingest", "do": "refuse"}]}),
    );
    stream(&site, &["in.jsonl"]).await.expect(0).counts([1, 0, 0]).says("have changed");
    assert_eq!(site.rows().await, [json!({"id": 1, "added": "x"})]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_table_or_grant_rejects_nothing() {
    let site = Site::new().await;
    site.write("in.jsonl", id_lines(0..3));
    stream(&site, &["in.jsonl"]).await.expect(1).says("there is no table");

    site.sql(&format!("CREATE TABLE {TABLE} (id INT)")).await;
    let revoke = "REVOKE MODIFY ON CATALOG main FROM `bricksink-local`";
    inject(&site, json!({"rules": [{"on": "ingest", "do": "sql", "sql": revoke}]}));
    stream(&site, &["in.jsonl"]).await.expect(1).counts([0, 0, 3]).says("MODIFY");

    site.sql("GRANT MODIFY ON CATALOG main TO `bricksink-local`").await;
    stream(&site, &["in.jsonl"]).await.expect(0).counts([3, 0, 0]);
    assert_eq!(site.ids().await, [0, 1, 2]);
}
