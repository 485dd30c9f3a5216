use std::process::Stdio;

use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::{Ran, Site, TABLE, id_lines, json_lines, until};

#[tokio::test(flavor = "multi_thread")]
async fn inference_reads_all_of_the_input_and_loses_nothing() {
    let site = Site::new().await;
    let early =
        json!({"id": 1, "zip": 10115, "day": "2024-01-05", "at": "2024-01-05T10:00:00Z", "n": 1});
    let late = r#"{"id": 2, "zip": "007", "n": 0.12345678901234567891, "late": true}"#;
    site.write("in.jsonl", format!("{early}\n").repeat(60_000) + late);

    site.load(&["in.jsonl", "--create", "--cluster-by", "day", "--property", "team=data"])
        .await
        .expect(0)
        .counts([60_001, 0, 0]);

    let created = &site.statements("CREATE")[0];
    for part in [
        "id BIGINT",
        "zip STRING",
        "day DATE",
        "at TIMESTAMP",
        "n DECIMAL",
        "late BOOLEAN",
        "CLUSTER BY (`day`)",
        "'team' = 'data'",
    ] {
        assert!(created.contains(part), "{part} is not in {created}");
    }
    let last =
        site.sql(&format!("SELECT zip, CAST(n AS STRING) AS n FROM {TABLE} WHERE id = 2")).await;
    assert_eq!(last, [json!({"zip": "007", "n": "0.12345678901234567891"})]);
    assert!(site.statements("ALTER").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn awkward_names_and_values_arrive_unchanged() {
    let site = Site::new().await;
    let text = r#"it's "q" `b` \n ${x}"#;
    let mut record =
        json!({"id": 1, "unit price (€)": text, "a`b": 1, "it's": 2, "${x}": 3, "a.b": {"c d": 4}});
    site.write("in.jsonl", record.to_string());
    site.load(&["in.jsonl", "--create"]).await.expect(0);
    assert_eq!(site.rows().await, [record.clone()]);

    (record["${x}"], record["new, too"]) = (json!(5), json!(6));
    site.write("in.jsonl", record.to_string());
    site.load(&["in.jsonl", "--create", "--mode", "merge", "--key", "unit price (€)"])
        .await
        .expect(0);
    assert_eq!(site.rows().await, [record]);
}

#[tokio::test(flavor = "multi_thread")]
async fn new_fields_are_ignored_rejected_or_added() {
    let site = Site::with_table("id BIGINT, geo STRUCT<lat: DOUBLE>").await;
    let records =
        [json!({"id": 1}), json!({"id": 2, "geo": {"lat": 1.5, "city": "Oslo"}, "two words": "x"})];
    site.write("in.jsonl", json_lines(&records));
    let load = async |action| {
        site.load(&["in.jsonl", "--mode", "replace", "--allow-rejects", "--new-fields", action])
            .await
    };

    load("ignore").await.expect(0).says("two words");
    load("reject").await.expect(3).counts([1, 1, 0]);
    assert!(site.statements("ALTER").is_empty());
    load("add").await.expect(0);
    assert_eq!(site.rows().await[1], records[1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_makes_its_table_and_adds_columns_as_they_come() {
    let site = Site::new().await;
    let mut child = site
        .load_command(&["-", "--create", "--flush-immediately"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(id_lines([1]).as_bytes()).await.unwrap();
    until(async || !site.statements("COPY").is_empty()).await;
    stdin.write_all(b"{\"id\": 2, \"name\": \"Bob\"}\n").await.unwrap();
    drop(stdin);

    Ran::of(child).await.expect(0).counts([2, 0, 0]);
    assert_eq!(
        site.rows().await,
        [json!({"id": 1, "name": null}), json!({"id": 2, "name": "Bob"})]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_create_and_add_at_once_all_succeed() {
    let site = Site::new().await;
    let children = (0..4).map(|n| {
        let name = format!("w{n}");
        site.write(&name, json!({"id": n, "shared": n, &name: n}).to_string());
        site.load_command(&[&name, "--create", "--pipeline", &name]).spawn().unwrap()
    });
    for child in children.collect::<Vec<_>>() {
        Ran::of(child).await.expect(0).counts([1, 0, 0]);
    }
    for (n, row) in site.rows().await.iter().enumerate() {
        assert_eq!((&row["shared"], &row[format!("w{n}")]), (&json!(n), &json!(n)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_changes_under_a_running_load_is_followed() {
    let site = Site::with_table("id BIGINT").await;
    let mut child =
        site.load_command(&["-", "--batch-size", "2"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(id_lines([1, 2]).as_bytes()).await.unwrap();
    until(async || site.ids().await.len() == 2).await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD COLUMNS (n INT)")).await;
    // The last look-up must be old enough to be repeated.
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    stdin.write_all(b"{\"id\":3,\"n\":3}\n{\"id\":4,\"n\":\"x\"}\n").await.unwrap();
    drop(stdin);

    Ran::of(child).await.expect(3).counts([3, 1, 0]);
    assert_eq!(site.rows().await[2], json!({"id": 3, "n": 3}));
    assert_eq!(site.letters().await[0]["line"], 4);
}
