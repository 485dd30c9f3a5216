//! `bricksink export`.

use serde_json::{Value, json};

use super::{EVERY_TYPE, each_compute, run_with, site_with_every_type};
use crate::support::{Ran, Site, TABLE, files_under, json_lines, signal, until};

/// More rows than a chunk or a command's result holds.
const MANY: &str = "SELECT id FROM range(3500) ORDER BY id DESC";

async fn export(site: &Site, arguments: &[&str]) -> Ran {
    site.run(&[&["export"], arguments].concat()).await
}

/// The files in the folder `out`, hidden ones too.
fn written(site: &Site) -> Vec<std::path::PathBuf> {
    files_under(&site.path("out"))
}

#[tokio::test]
async fn every_type_comes_back_equal_from_json_lines_and_parquet() {
    let site = site_with_every_type().await;
    let original = site.rows().await;
    assert_eq!((&original[0]["blob"], &original[0]["day"]), (&json!("/wA="), &json!("0001-01-01")));
    for (n, compute) in each_compute(&site).into_iter().enumerate() {
        for (format, options) in [("jsonl", &["--binary", "base64"][..]), ("parquet", &[])] {
            let (file, copy) = (format!("{n}.{format}"), format!("main.default.{format}{n}"));
            export(&site, &[&["--table", TABLE, "--out", &file], &compute[..]].concat())
                .await
                .expect(0)
                .says("exported 3 rows");
            site.sql(&format!("CREATE TABLE {copy} ({EVERY_TYPE})")).await;
            site.run(&[&["load", &file, "--table", &copy], options].concat()).await.expect(0);
            assert_eq!(
                site.sql(&format!("SELECT * FROM {copy} ORDER BY id")).await,
                original,
                "{file}"
            );
        }
    }
    assert_eq!((site.workspace.open_contexts(), site.leftovers()), (0, vec![]));
}

#[tokio::test]
async fn a_query_keeps_its_order_through_every_chunk_and_broken_download() {
    let site = Site::new().await;
    let expected = Vec::from_iter((0..3500).rev().map(|id| json!({"id": id})));
    for (compute, call) in each_compute(&site).into_iter().zip(["chunk", "download"]) {
        site.faults(json!([{"on": call, "nth": 2, "do": "cut_reply"}]));
        let ran = export(&site, &[&["--query", &format!("{MANY};")], &compute[..]].concat())
            .await
            .expect(0);
        assert_eq!(ran.json_lines(), expected);
        assert_eq!(site.workspace.injected_faults().len(), 1);
    }
}

#[tokio::test]
async fn an_empty_result_still_has_its_columns() {
    let site = Site::with_table("id INT, name STRING").await;
    for compute in each_compute(&site) {
        let query = [
            "--query",
            "SELECT *, NULL AS nothing FROM t WHERE name <> ';'; -- all",
            "--default-schema",
            "main.default",
            "--format",
            "csv",
        ];
        assert_eq!(
            export(&site, &[&query[..], &compute].concat()).await.expect(0).stdout,
            "id,name,nothing\n"
        );
    }
}

#[tokio::test]
async fn csv_keeps_text_from_running_as_a_formula() {
    let site = Site::with_table("id INT, text STRING").await;
    let texts =
        json!(["=1+1", " +A1", "-2", "@SUM(1,2)", "\t=1", "a=b", "say \"hi\"\nnow", "", null]);
    let record = |(id, text): (i32, &Value)| json!({"id": id, "text": text});
    site.write(
        "in.jsonl",
        json_lines(&Vec::from_iter((-1..).zip(texts.as_array().unwrap()).map(record))),
    );
    site.load(&["in.jsonl"]).await.expect(0);
    let query = [
        "--query",
        "SELECT id, text AS `=text` FROM main.default.t ORDER BY id",
        "--format",
        "csv",
    ];

    let guarded = export(&site, &query).await.expect(0).says("put a ' before 6 cells").stdout;
    let expected = "id,'=text\n-1,'=1+1\n0,' +A1\n1,'-2\n2,\"'@SUM(1,2)\"\n3,\"'\t=1\"\n4,a=b\n5,\"say \"\"hi\"\"\nnow\"\n6,\"\"\n7,\n";
    assert_eq!(guarded, expected);
    let plain = export(&site, &[&query[..], &["--allow-formulas"]].concat()).await.expect(0).stdout;
    assert_eq!(plain, expected.replace('\'', ""));
}

#[tokio::test]
async fn a_result_that_breaks_off_fails_and_leaves_no_file() {
    let site = Site::new().await;
    site.write("out/old.jsonl", "old");
    for (compute, call) in each_compute(&site).into_iter().zip(["chunk", "download"]) {
        for out in ["out/new.parquet", "out/old.jsonl", "-"] {
            site.faults(json!([{"on": call, "nth": 4, "times": 0, "do": "forbid"}]));
            let arguments =
                [&["--query", MANY, "--out", out, "--overwrite"], &compute[..]].concat();
            export(&site, &arguments).await.expect(1).says("could not read the result");
        }
    }
    assert_eq!(written(&site), [site.path("out/old.jsonl")]);
    assert_eq!(std::fs::read(site.path("out/old.jsonl")).unwrap(), b"old");
    assert!(site.leftovers().is_empty());
}

#[tokio::test]
async fn a_signal_cancels_the_query_and_leaves_nothing() {
    let site = Site::new().await;
    std::fs::create_dir(site.path("out")).unwrap();
    for compute in each_compute(&site) {
        // The first statement asks only for the columns.
        let held = json!({"on": "statement", "nth": 2, "do": "hold_before_commit"});
        let seen = |call| json!({"on": call, "times": 0, "do": "slow", "ms": 1});
        site.faults(json!([held, seen("poll"), seen("cancel")]));
        let child = site
            .command(&[&["export", "--query", MANY, "--out", "out/x.csv"], &compute[..]].concat())
            .spawn()
            .unwrap();
        site.workspace.wait_until_held().await;
        // A further poll shows that the command knows the statement's id.
        let calls = site.workspace.injected_faults().len();
        until(async || site.workspace.injected_faults().len() > calls).await;
        signal(&child, "INT").await;
        Ran::of(child).await.expect(1).says("stopped before the export was whole");
        assert!(site.workspace.injected_faults().contains(&"cancel slow".to_owned()));
    }
    assert_eq!(
        (written(&site), site.leftovers(), site.workspace.open_contexts()),
        (vec![], vec![], 0)
    );
}

#[tokio::test]
async fn an_export_changes_no_table_and_replaces_no_file_unasked() {
    let site = Site::with_table("id INT").await;
    site.sql("INSERT INTO t VALUES (1)").await;
    export(&site, &["--query", "DELETE FROM main.default.t"]).await.expect(1);
    assert_eq!(site.ids().await, [1]);

    let to_file = ["export", "--table", TABLE, "--out", "t.JSONL"];
    run_with(&site, &[("BRICKSINK_FORMAT", "csv")], &to_file).await.expect(0);
    assert_eq!(std::fs::read_to_string(site.path("t.JSONL")).unwrap(), "{\"id\":1}\n");
    site.run(&to_file).await.expect(2).says("--overwrite");
    export(&site, &["--table", TABLE, "--out", "t.xlsx"]).await.expect(2).says("give --format");
    export(&site, &["--query", "SELECT 1 AS a, 2 AS A"]).await.expect(2).says("a name of its own");
    export(&site, &[]).await.expect(2).says("--table or --query");
}
