use serde_json::json;

use crate::support::{Site, TABLE};

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_shows_what_would_happen_and_writes_nothing() {
    let site = Site::with_table("id BIGINT, price DECIMAL(5,2)").await;
    site.write("in.csv", "id,cost,note\n1,1.005,a\nx,1,b\ny,1,c\n");
    let flags = [
        "in.csv",
        "--dry-run",
        "--mode",
        "merge",
        "--key",
        "id",
        "--map",
        "price=cost",
        "--new-fields",
        "add",
    ];

    let report = &site.load(&flags).await.expect(3).json_lines()[0];

    assert_eq!((&report["read"], &report["rejected"]), (&json!(3), &json!(2)));
    assert_eq!(
        report["mapping"][1],
        json!({"column": "price", "type": "DECIMAL(5,2)", "from": "cost"})
    );
    assert_eq!(report["sample"], json!([{"id": 1, "price": 1.01, "note": "a"}]));
    assert!(report["statements"][0].as_str().unwrap().ends_with("ADD COLUMNS (note STRING)"));
    assert!(report["statements"][1].as_str().unwrap().starts_with("MERGE INTO"));
    let group = &report["rejects"][0];
    assert_eq!(json!([group["count"], group["column"], group["line"]]), json!([2, "id", 3]));

    let text = site.run(&[&["load", "--table", TABLE], &flags[..]].concat()).await.expect(3).stdout;
    assert!(["FROM", "MERGE INTO", "in.csv:3"].iter().all(|part| text.contains(part)), "{text}");
    assert!(
        site.workspace.statements().is_empty()
            && !site.path("state").exists()
            && site.leftovers().is_empty()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_of_stdin_shows_the_table_that_would_be_made() {
    let site = Site::new().await;
    let report =
        &site.load_stdin("{\"id\": 1}\n", &["--dry-run", "--create"]).await.expect(0).json_lines()
            [0];
    assert!(report["statements"][0].as_str().unwrap().contains("(id BIGINT)"));
    assert_eq!((&report["read"], site.workspace.statements().len()), (&json!(1), 0));
}
