use serde_json::json;

use crate::support::{Site, TABLE, json_lines};

#[tokio::test(flavor = "multi_thread")]
async fn columns_are_mapped_left_out_and_added_by_flags_or_by_file() {
    let file = "[[column]]\nname = 'city'\nfrom = 'address.city'\n\n[[column]]\nname = 'secret'\nskip = true\n\n\
                [[column]]\nname = 'price'\nfrom = 'cost'\ntype = 'DECIMAL(6,2)'\n";
    let flags = [
        "--map",
        "city=address.city",
        "--skip",
        "secret",
        "--map",
        "price=cost",
        "--type",
        "price=DECIMAL(6,2)",
    ];
    for mapping in [&flags[..], &["--mapping", "mapping.toml"]] {
        let site = Site::with_table("id BIGINT, city STRING, secret STRING").await;
        site.write("mapping.toml", file);
        site.write(
            "in.jsonl",
            r#"{"id": 1, "city": "no", "address": {"city": "Oslo"}, "secret": "x", "cost": 1.005}"#,
        );

        site.load(&[&["in.jsonl"], mapping].concat()).await.expect(0);
        site.load(&[&["in.jsonl", "--force"], mapping].concat()).await.expect(0);

        let rows = site
            .sql(&format!(
                "SELECT DISTINCT id, city, secret, CAST(price AS STRING) AS price FROM {TABLE}"
            ))
            .await;
        assert_eq!(rows, [json!({"id": 1, "city": "Oslo", "secret": null, "price": "1.01"})]);
        assert_eq!(site.statements("ALTER").len(), 1);
        site.load(&["in.jsonl", "--type", "id=INT"]).await.expect(2).says("never changes");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tracker_says_where_each_row_came_from() {
    let site = Site::with_table("id BIGINT").await;
    site.write("in.jsonl", "{\"id\":1}\noops\n\n{\"id\":2}\n");
    site.load(&["in.jsonl", "--tracker", "origin"]).await.expect(3);

    let rows = site.rows().await;
    let origins: Vec<_> =
        rows.iter().map(|row| json!([row["origin"]["source"], row["origin"]["line"]])).collect();
    assert_eq!(origins, [json!(["in.jsonl", 1]), json!(["in.jsonl", 4])]);
    assert!(rows[0]["origin"]["run_id"].is_string() && rows[0]["origin"]["loaded_at"].is_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_table_fills_defaults_identities_and_generated_columns() {
    for mode in [&[][..], &["--mode", "merge", "--key", "id"], &["--mode", "replace"]] {
        let site = Site::new().await;
        site.sql(&format!(
            "CREATE TABLE {TABLE} (serial BIGINT GENERATED ALWAYS AS IDENTITY, id BIGINT, \
             next BIGINT GENERATED ALWAYS AS (id + 1), tier STRING DEFAULT 'basic', rank INT NOT NULL DEFAULT 5) \
             TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')"
        ))
        .await;
        let records = [
            json!({"id": 1, "serial": 77, "next": 0}),
            json!({"id": 2, "tier": null, "rank": 1}),
            json!({"id": 3, "rank": null}),
        ];
        site.write("in.jsonl", json_lines(&records));
        let allow = if mode.contains(&"replace") { &["--allow-rejects"][..] } else { &[] };

        site.load(&[&["in.jsonl"], mode, allow].concat()).await.expect(3).counts([2, 1, 0]);

        let rows = site
            .sql(&format!("SELECT next, tier, rank FROM {TABLE} WHERE serial <> 77 ORDER BY id"))
            .await;
        assert_eq!(
            rows,
            [
                json!({"next": 2, "tier": "basic", "rank": 5}),
                json!({"next": 3, "tier": null, "rank": 1})
            ]
        );
    }
}
