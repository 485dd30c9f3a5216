use serde_json::json;

use crate::support::{Site, TABLE, id_lines, json_lines};

const MERGE: [&str; 5] = ["in.jsonl", "--mode", "merge", "--key", "id"];

async fn people() -> Site {
    let site = Site::with_table("id BIGINT, name STRING NOT NULL, age INT").await;
    site.sql(&format!("INSERT INTO {TABLE} VALUES (1, 'Ada', 36), (2, 'Bob', 50)")).await;
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_folds_repeated_keys_into_one_statement() {
    let site = people().await;
    let feed = [
        json!({"id": 1, "name": "Ada L."}),
        json!({"id": 3, "name": "Cy", "age": 1}),
        json!({"id": 2, "op": "D"}),
        json!({"id": 1, "age": null}),
        json!({"id": null, "name": "nobody"}),
        json!({"id": 3, "age": 2}),
    ];
    site.write("in.jsonl", json_lines(&feed));

    let ran = site
        .load(&[&MERGE[..], &["--delete-when", "op=D"]].concat())
        .await
        .expect(3)
        .counts([3, 1, 0]);

    assert_eq!(
        (&ran.summary()["superseded"], &ran.summary()["ignored_fields"]),
        (&json!(2), &json!({}))
    );
    assert_eq!(
        site.rows().await,
        [json!({"id": 1, "name": "Ada L.", "age": null}), json!({"id": 3, "name": "Cy", "age": 2})]
    );
    let merges = site.statements("MERGE");
    assert!(
        merges.len() == 1 && merges[0].contains("`t`.`id` >= 1 AND `t`.`id` <= 3"),
        "{merges:?}"
    );
    assert!(site.statements("CREATE").len() <= 1 && site.leftovers().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn when_a_keys_last_record_is_refused_the_earlier_ones_apply() {
    let site = people().await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT alive CHECK (age < 150)")).await;
    let feed = [37, 38, 999].map(|age| json!({"id": 1, "age": age}));
    site.write("in.jsonl", json_lines(&[&feed[..], &[json!({"id": 9, "age": 1})]].concat()));

    site.load(&MERGE).await.expect(3);

    assert_eq!(site.rows().await[0]["age"], 38);
    let letters: Vec<_> =
        site.letters().await.iter().map(|l| json!([l["line"], l["code"], l["column"]])).collect();
    assert_eq!(letters, [json!([3, "constraint", null]), json!([4, "not_null", "name"])]);
}

#[tokio::test(flavor = "multi_thread")]
async fn keyed_modes_never_skip_a_file() {
    let site = people().await;
    site.write("in.jsonl", id_lines([2, 7]));
    for _ in 0..2 {
        site.load(&["in.jsonl", "--mode", "delete", "--key", "id"])
            .await
            .expect(0)
            .counts([2, 0, 0]);
        assert_eq!(site.ids().await, [1]);
        site.sql(&format!("INSERT INTO {TABLE} VALUES (2, 'Bob', 50)")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_of_every_type_match_including_dates_before_1582() {
    let keys = [
        ("DATE", json!("1500-03-01"), json!("9999-12-31")),
        ("TIMESTAMP", json!("1500-03-01T00:00:00.000001Z"), json!("2024-01-05T10:00:00Z")),
        ("TIMESTAMP_NTZ", json!("1969-12-31T23:59:59.5"), json!("2024-01-05T10:00:00")),
        ("DECIMAL(9,3)", json!("-0.050"), json!("12.345")),
        ("BIGINT", json!(i64::MIN), json!(i64::MAX)),
        ("STRING", json!("${x} `a` \\"), json!("it's")),
        ("BINARY", json!("a"), json!("b")),
        ("BOOLEAN", json!(false), json!(true)),
    ];
    let site = Site::new().await;
    for (n, (key_type, least, greatest)) in keys.into_iter().enumerate() {
        let table = format!("main.default.k{n}");
        site.sql(&format!("CREATE TABLE {table} (id {key_type}, n INT)")).await;
        let mut seen = Vec::new();
        for (mode, n) in [(&[][..], 1), (&MERGE[1..], 2)] {
            site.write(
                "in.jsonl",
                json_lines(&[json!({"id": least, "n": n}), json!({"id": greatest, "n": n})]),
            );
            site.run(&[&["load", "in.jsonl", "--table", &table], mode].concat()).await.expect(0);
            seen.push(site.sql(&format!("SELECT id FROM {table} WHERE n = {n} ORDER BY id")).await);
        }
        assert_eq!((&seen[0], seen[0].len()), (&seen[1], 2), "{key_type}");
        assert_eq!(site.sql(&format!("SELECT n FROM {table}")).await.len(), 2, "{key_type}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn replaying_changes_over_newer_rows_needs_a_sequence_or_an_override() {
    let site = people().await;
    site.write("in.jsonl", r#"{"id": 9, "age": 1}"#);
    site.load(&MERGE).await.expect(3);
    site.sql(&format!("INSERT INTO {TABLE} VALUES (9, 'Ida', 2)")).await;

    site.run(&["dlq", "replay"]).await.expect(2).says("--overwrite-newer");
    assert_eq!(site.rows().await[2]["age"], 2);
    site.run(&["dlq", "replay", "--overwrite-newer"]).await.expect(0);
    assert_eq!(site.rows().await[2], json!({"id": 9, "name": "Ida", "age": 1}));
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_that_cannot_work_are_refused_before_stdin_is_read() {
    let site = Site::with_table("id BIGINT, score DOUBLE, tags ARRAY<STRING>").await;
    let cases: [(&[&str], &str); 5] = [
        (&["--mode", "merge", "--key", "nope"], "no column nope"),
        (&["--mode", "merge", "--key", "score"], "not exact"),
        (&["--mode", "update", "--key", "id", "--sequence", "tags"], "no order"),
        (&["--key", "id"], "no meaning"),
        (&["--mode", "delete", "--key", "id", "--delete-when", "a=b"], "no meaning"),
    ];
    for (flags, words) in cases {
        site.load_stdin(id_lines([1]), flags).await.expect(2).says(words);
    }
    site.load_stdin("", &[]).await.expect(0).counts([0, 0, 0]);
}
