use serde_json::json;

use crate::support::{Site, TABLE, id_lines};

async fn loaded(content: &str) -> Site {
    let site = Site::with_table("id BIGINT").await;
    site.write("in.jsonl", content);
    site.load(&["in.jsonl"]).await.summary();
    site
}

#[tokio::test(flavor = "multi_thread")]
async fn a_loaded_file_is_skipped_until_forced_or_forgotten() {
    let site = loaded(&id_lines([1, 2])).await;

    let again = site.load(&["in.jsonl"]).await.expect(0).counts([0, 0, 0]).says("--force");
    assert_eq!(again.summary()["skipped_files"], json!(["in.jsonl"]));
    site.load(&["in.jsonl", "--force"]).await.expect(0).counts([2, 0, 0]);
    site.load(&["in.jsonl", "--force"]).await.expect(0).counts([2, 0, 0]);

    assert!(site.run(&["state", "show"]).await.expect(0).stdout.contains("in.jsonl"));
    site.run(&["state", "forget"]).await.expect(2);
    site.run(&["state", "forget", "in.jsonl"]).await.expect(0).says("forgot 1 file");
    site.load(&["in.jsonl"]).await.expect(0).counts([2, 0, 0]);
    assert_eq!(site.ids().await.len(), 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_made_anew_starts_afresh() {
    let site = loaded(&id_lines([1, 2])).await;
    site.sql(&format!("DROP TABLE {TABLE}")).await;
    site.sql(&format!("CREATE TABLE {TABLE} (id BIGINT)")).await;
    site.load(&["in.jsonl"]).await.expect(0).counts([2, 0, 0]);
    site.load(&["in.jsonl"]).await.expect(0).counts([0, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grown_file_goes_on_where_it_stopped() {
    let site = loaded(&id_lines(0..3)).await;
    site.write("in.jsonl", id_lines(0..5) + "oops\n");
    site.load(&["in.jsonl"]).await.expect(3).counts([2, 1, 0]);
    assert_eq!(site.ids().await, [0, 1, 2, 3, 4]);
    assert_eq!(site.letters().await[0]["line"], 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_last_line_that_turns_out_unfinished_stops_the_file() {
    let site = Site::with_table("id BIGINT").await;
    site.write("in.csv", "id\n1\n23");
    site.load(&["in.csv"]).await.expect(0);
    site.write("in.csv", "id\n1\n2345\n6\n");
    site.load(&["in.csv"]).await.expect(1).says("line 3 was still being written");
    assert_eq!(site.ids().await, [1, 23]);
}

#[tokio::test(flavor = "multi_thread")]
async fn new_content_under_an_old_name_is_loaded_but_a_mended_copy_is_not() {
    let site = loaded(&id_lines(1000..2000)).await;
    site.write("in.jsonl", id_lines(2000..3000));
    site.load(&["in.jsonl"]).await.expect(0).counts([1000, 0, 0]);

    site.write("in.jsonl", id_lines(2000..3000).replace("2500", "7777"));
    site.load(&["in.jsonl"]).await.expect(1).says("dlq replay").says("--force").counts([0, 0, 0]);
    assert_eq!(site.ids().await.len(), 2000);
}

#[tokio::test(flavor = "multi_thread")]
async fn loads_to_one_table_take_turns_and_other_pipelines_do_not_wait() {
    let site = Site::with_table("id BIGINT").await;
    site.write("a.jsonl", id_lines(0..100));
    site.write("b.jsonl", id_lines(100..200));
    let runs = tokio::join!(
        site.load(&["a.jsonl"]),
        site.load(&["a.jsonl"]),
        site.load(&["b.jsonl", "--pipeline", "b"])
    );
    for run in [runs.0, runs.1, runs.2] {
        run.expect(0);
    }
    assert_eq!(site.ids().await, Vec::from_iter(0..200));
}
