use serde_json::{Value, json};

use super::{ENCODINGS, inject, stream, via_zerobus};
use crate::support::{Site, TABLE, id_lines, json_lines};

const EVERY_TYPE: &str = "id INT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT, \
    single FLOAT, real DOUBLE, price DECIMAL(10,2), wide DECIMAL(38,0), text STRING, code VARCHAR(3), \
    fixed CHAR(2), blob BINARY, day DATE, instant TIMESTAMP, wall TIMESTAMP_NTZ, any VARIANT, \
    tags ARRAY<STRING>, counts MAP<INT, DECIMAL(4,1)>, \
    nested STRUCT<day: DATE, items: ARRAY<STRUCT<n: BIGINT, v: VARIANT>>>";

const EVERY_VALUE: &str = r#"
{"id": 1, "flag": "yes", "tiny": -128, "small": "+7", "big": -9223372036854775808, "single": 0.1, "real": 1e-300, "price": "1.005", "wide": -99999999999999999999999999999999999999, "text": "a\"\\\n\u0000é😀", "code": "abc", "fixed": "xy", "blob": "bytes", "day": "0001-01-01", "instant": "2024-01-05T10:00:00.123456+02:00", "wall": "1969-12-31 23:59:59.5", "any": {"a": [1, 1.10, 12345678901234567890, "x", null], "b": {}}, "tags": ["", "b"], "counts": {"-1": -0.5}, "nested": {"day": "5 Jan 2024", "items": [{"n": 1, "v": "text"}, {}]}}
{"id": 2, "flag": false, "tiny": 0, "single": -0.0, "real": 0, "price": 0, "text": "", "blob": "", "any": 7, "tags": [], "counts": {}, "nested": {"items": []}}
{"id": 3, "tags": [], "counts": {}, "unknown": true}
"#;

/// Empties the table, loads the file with these options, and gives the rows.
async fn rows_after(site: &Site, options: &[&str], counts: [u64; 3]) -> Vec<Value> {
    site.sql(&format!("DELETE FROM {TABLE}")).await;
    site.load(&[&["in.jsonl", "--force"], options].concat()).await.counts(counts);
    site.rows().await
}

#[tokio::test(flavor = "multi_thread")]
async fn every_type_gives_the_same_table_through_copy_and_each_encoding() {
    let site = Site::with_table(EVERY_TYPE).await;
    site.write("in.jsonl", EVERY_VALUE);
    let copied = rows_after(&site, &[], [3, 0, 0]).await;
    assert_eq!(copied[0]["text"], "a\"\\\n\0é😀");
    for encoding in ENCODINGS {
        let streamed =
            rows_after(&site, &["--via", "zerobus", "--encoding", encoding], [3, 0, 0]).await;
        assert_eq!(streamed, copied, "{encoding}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_protobuf_turns_a_null_list_or_map_into_an_empty_one() {
    let site = Site::with_table("id INT, list ARRAY<INT>, pairs MAP<STRING, INT>").await;
    site.write("in.jsonl", id_lines([1]));
    for encoding in ENCODINGS {
        let expected = match encoding {
            "protobuf" => json!({"id": 1, "list": [], "pairs": {}}),
            _ => json!({"id": 1, "list": null, "pairs": null}),
        };
        let options = via_zerobus(&["--encoding", encoding]);
        assert_eq!(rows_after(&site, &options, [1, 0, 0]).await, [expected]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_are_cut_at_the_limits_and_a_record_over_them_is_rejected() {
    let site = Site::with_table("id INT, text STRING").await;
    let of_mebibytes = |id, size: usize| json!({"id": id, "text": "x".repeat(size << 20)});
    let large = json_lines(&[of_mebibytes(-3, 6), of_mebibytes(-2, 10), of_mebibytes(-1, 6)]);
    site.write("large.jsonl", large);
    stream(&site, &["large.jsonl"]).await.expect(3).counts([2, 1, 0]);
    let letter = &site.letters().await[0];
    assert_eq!((&letter["line"], &letter["code"]), (&json!(2), &json!("too_large")));

    site.write("many.jsonl", id_lines(0..20_001));
    inject(&site, json!({"rules": [{"on": "ingest", "do": "slow", "ms": 1, "times": 0}]}));
    stream(&site, &["many.jsonl"]).await.expect(0).counts([20_001, 0, 0]);
    assert!(site.workspace.injected_faults().len() >= 3, "each message meets the fault");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_one_encoding_cannot_carry_is_replayed_through_another() {
    let site = Site::with_table("id INT, list ARRAY<INT>").await;
    let records = [json!({"id": 1, "list": [1]}), json!({"id": 2, "list": [1, null]})];
    site.write("in.jsonl", json_lines(&records));
    stream(&site, &["in.jsonl"]).await.expect(3).counts([1, 1, 0]);
    let letter = &site.letters().await[0];
    assert_eq!((&letter["line"], &letter["column"]), (&json!(2), &json!("list[1]")));
    assert!(letter["reason"].as_str().unwrap().contains("--encoding arrow"), "{letter}");

    site.run(&["dlq", "replay", "--encoding", "arrow"]).await.expect(0);
    assert_eq!(site.rows().await, records);
    assert_eq!(site.statements("COPY"), [] as [String; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn passthrough_converts_nothing() {
    let site = Site::with_table("id INT, day DATE").await;
    let lines = [
        r#"{"id": 1, "day": 1}"#,
        r#"{"id": 2, "day": "2024-01-05"}"#,
        r#"{"id": "#,
        "[3]",
        r#"{"id": 4}"#,
    ];
    site.write("in.jsonl", lines.join("\n"));
    stream(&site, &["in.jsonl", "--passthrough", "--exactly-once"])
        .await
        .expect(3)
        .counts([2, 3, 0]);

    assert_eq!(
        site.rows().await,
        [json!({"id": 1, "day": "1970-01-02"}), json!({"id": 4, "day": null})]
    );
    let mut letters: Vec<_> =
        site.letters().await.iter().map(|it| json!([it["line"], it["code"]])).collect();
    letters.sort_by_key(Value::to_string);
    assert_eq!(
        letters,
        [
            json!([2, "refused_by_server"]),
            json!([3, "malformed_json"]),
            json!([4, "not_an_object"])
        ]
    );

    // Only JSON can pass through.
    site.write("in.csv", "id,day\n5,2024-01-05\n");
    stream(&site, &["in.csv", "--passthrough"]).await.expect(0).counts([1, 0, 0]);
    assert_eq!(site.rows().await[2], json!({"id": 5, "day": "2024-01-05"}));
}

#[tokio::test(flavor = "multi_thread")]
async fn waiting_records_pass_through_or_not_as_when_they_were_read() {
    let site = Site::with_table("id INT, instant TIMESTAMP").await;
    // The same moment, in the server's microseconds and in the conversion's milliseconds.
    let cases: [(&[&str], &str, &[&str]); 2] = [
        (&["--passthrough"], r#"{"id": 1, "instant": 200000000000000}"#, &[]),
        (&[], r#"{"id": 2, "instant": 200000000000}"#, &["--passthrough"]),
    ];
    for (first, record, second) in cases {
        inject(&site, json!({"rules": [{"on": "open_stream", "times": 0, "do": "unavailable"}]}));
        site.load_stdin(record, &via_zerobus(first)).await.expect(4);
        inject(&site, json!({}));
        site.load_stdin("", &via_zerobus(second)).await.expect(0).counts([1, 0, 0]);
    }
    let rows = site.rows().await;
    assert!(rows[0]["instant"].as_str().unwrap().starts_with("1976-05-03"), "{rows:?}");
    assert_eq!(rows[0]["instant"], rows[1]["instant"]);
}
