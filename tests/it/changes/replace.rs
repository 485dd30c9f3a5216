use crate::support::{Site, TABLE, id_lines, json_lines};

const REPLACE: [&str; 3] = ["in.jsonl", "--mode", "replace"];

async fn filled() -> Site {
    let site = Site::with_table("id BIGINT").await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT positive CHECK (id > 0)")).await;
    site.sql(&format!("INSERT INTO {TABLE} VALUES (7777)")).await;
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn all_of_the_input_lands_in_one_step_every_time() {
    let site = filled().await;
    let history = format!("DESCRIBE HISTORY {TABLE}");
    let versions = site.sql(&history).await.len();
    site.write("in.jsonl", id_lines(1..1000));
    for run in 1..=2 {
        site.load(&[&REPLACE[..], &["--batch-bytes", "1KB"]].concat())
            .await
            .expect(0)
            .counts([999, 0, 0]);
        assert_eq!(site.ids().await, Vec::from_iter(1..1000));
        assert_eq!(site.sql(&history).await.len(), versions + run);
    }
    site.load_stdin(id_lines([5]), &REPLACE[1..]).await.expect(0);
    assert_eq!(site.ids().await, [5]);
    assert!(site.leftovers().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn rejects_stop_it_unless_allowed_and_then_replay_as_an_append() {
    let site = filled().await;
    for bad in ["{\"id\":\"x\"}\n", "{\"id\":-1}\n"] {
        site.write("in.jsonl", id_lines([1]) + bad);
        site.load(&REPLACE).await.expect(1).says("--allow-rejects").counts([0, 0, 2]);
        assert_eq!(site.ids().await, [7777]);
        assert!(site.letters().await.is_empty() && site.leftovers().is_empty());
    }
    site.load(&[&REPLACE[..], &["--allow-rejects"]].concat()).await.expect(3).counts([1, 1, 0]);

    let mut letters = site.letters().await;
    letters[0]["record"] = "{\"id\":2}".into();
    site.write("mended.jsonl", json_lines(&letters));
    site.run(&["dlq", "replay", "mended.jsonl"]).await.expect(0);
    assert_eq!(site.ids().await, [1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn empty_or_broken_input_does_not_empty_the_table_by_accident() {
    let site = filled().await;
    site.write("in.jsonl", "");
    site.write("cut.json", "[{\"id\": 1}, {\"id\"");
    site.load(&REPLACE).await.expect(1).says("--allow-empty");
    site.load(&["cut.json", "--mode", "replace", "--allow-empty", "--allow-rejects"])
        .await
        .expect(1);
    assert_eq!(site.ids().await, [7777]);

    site.load(&[&REPLACE[..], &["--allow-empty"]].concat()).await.expect(0);
    assert!(site.ids().await.is_empty());
}
