use serde_json::json;

use crate::support::{Site, TABLE, id_lines};

async fn constrained(columns: &str, check: &str) -> Site {
    let site = Site::with_table(columns).await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT sane CHECK ({check})")).await;
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn one_query_finds_every_refused_row() {
    let site = constrained("id BIGINT", "id % 10 <> 3").await;
    site.write("a.jsonl", format!("oops\n{}", id_lines(0..500)));
    site.write("b.csv", "id\n 503 \n504\n");

    site.load(&["a.jsonl", "b.csv"]).await.expect(3).counts([451, 52, 0]);

    assert_eq!((site.statements("COPY").len(), site.statements("SELECT").len()), (2, 1));
    assert_eq!(site.ids().await, Vec::from_iter((0..500).filter(|id| id % 10 != 3).chain([504])));
    let letters = site.letters().await;
    let shown = |n: usize| {
        json!([letters[n]["source"], letters[n]["line"], letters[n]["code"], letters[n]["record"]])
    };
    assert_eq!(shown(1), json!(["a.jsonl", 5, "constraint", "{\"id\":3}"]));
    assert_eq!(shown(51), json!(["b.csv", 2, "constraint", " 503 "]));
    assert!(letters[1]["reason"].as_str().unwrap().contains("sane"));
    assert!(site.leftovers().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_query_sees_nulls_defaults_and_generated_columns_as_the_table_does() {
    let columns = "id BIGINT, n INT DEFAULT 1, twice INT GENERATED ALWAYS AS (n * 2)";
    let site = Site::new().await;
    let defaults = "TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')";
    site.sql(&format!("CREATE TABLE {TABLE} ({columns}) {defaults}")).await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT small CHECK (twice < 10)")).await;
    site.write(
        "in.jsonl",
        "{\"id\":1}\n{\"id\":2,\"n\":null}\n{\"id\":3,\"n\":5}\n{\"id\":4,\"n\":4}\n",
    );

    site.load(&["in.jsonl"]).await.expect(3).counts([2, 2, 0]);

    assert_eq!(site.statements("COPY").len(), 2);
    assert_eq!(
        site.rows().await,
        [json!({"id": 1, "n": 1, "twice": 2}), json!({"id": 4, "n": 4, "twice": 8})]
    );
}

/// The query cannot know an identity column's value, so only halving can find these rows.
async fn with_opaque_constraint(check: &str) -> Site {
    constrained(
        "serial BIGINT GENERATED ALWAYS AS IDENTITY, id BIGINT",
        &format!("serial > 0 AND {check}"),
    )
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn halving_finds_rows_that_no_query_can() {
    let site = with_opaque_constraint("id <> 5 AND id <> 40").await;
    site.write("in.jsonl", id_lines(0..64));

    site.load(&["in.jsonl"]).await.expect(3).counts([62, 2, 0]);

    assert_eq!(site.ids().await, Vec::from_iter((0..64).filter(|id| ![5, 40].contains(id))));
    let lines: Vec<_> = site.letters().await.iter().map(|letter| letter["line"].clone()).collect();
    assert_eq!(lines, [6, 41]);
}

#[tokio::test(flavor = "multi_thread")]
async fn past_the_cap_on_halving_the_batch_stays_pending() {
    let site = with_opaque_constraint("id = 79").await;
    site.write("in.jsonl", id_lines(0..80));

    site.load(&["in.jsonl"]).await.expect(1).says("halvings").counts([0, 0, 80]);
    assert!(site.letters().await.is_empty());

    site.load(&["in.jsonl"]).await.expect(3).counts([1, 79, 0]);
    assert_eq!(site.ids().await, [79]);
}
