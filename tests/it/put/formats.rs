use serde_json::{Value, json};

use super::{TO, landed, only_text, partitions, put, texts};
use crate::support::{Site, id_lines, json_lines};

async fn text_of(name: &str, input: &str, flags: &[&str]) -> String {
    let site = Site::new().await;
    site.write(name, input);
    put(&site, &[&[name, "--partition="], flags].concat()).await.expect(0);
    only_text(&site)
}

#[tokio::test(flavor = "multi_thread")]
async fn json_is_kept_as_written_with_one_record_a_line() {
    let line = r#"{"b": 1.10, "a": 123456789012345678901234567890, "c": "\u00e9\n"}"#;
    assert_eq!(
        text_of("a.jsonl", &format!("\u{feff}{line}\r\n\r\n{{}}"), &[]).await,
        format!("{line}\n{{}}\n")
    );
    let array = "[\n  {\n    \"a\": [\n      1\n    ]\n  },\n  {\"b\": \" x \"}\n]\n";
    assert_eq!(text_of("a.json", array, &[]).await, "{\"a\": [1]}\n{\"b\": \" x \"}\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_and_lines_become_objects() {
    let csv = "id, note\n007,\"a,\n\"\"b\"\"\"\n2,\n";
    let expected = "{\"id\":\"007\",\"note\":\"a,\\n\\\"b\\\"\"}\n{\"id\":\"2\",\"note\":null}\n";
    assert_eq!(text_of("a.csv", csv, &[]).await, expected);
    assert_eq!(
        text_of("a.log", "say \"hi\"\n", &["--format=lines"]).await,
        "{\"value\":\"say \\\"hi\\\"\"}\n"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn raw_is_the_raw_field_or_else_the_line() {
    let raw = ["--output-format=raw", "--compression=none"];
    let input = "{\"_raw\": \"GET /\", \"x\": 1}\n{\"x\": 2}\nnot JSON\n";
    assert_eq!(text_of("a.jsonl", input, &raw).await, "GET /\n{\"x\": 2}\nnot JSON\n");
    assert_eq!(text_of("a.csv", "id;note\n1;\"a;b\"\n", &raw).await, "id;note\n1;\"a;b\"\n");
    let log = "INFO,up\nWARN,slow\n  at x, line 2 \n";
    assert_eq!(text_of("a.log", log, &raw).await, log);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_file_starts_with_the_header_line() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(10_000..30_000));
    put(&site, &["a.jsonl", "--header-line=# events", "--max-file-size=200KB"]).await.expect(0);
    let texts = texts(&site);
    assert!(
        texts.len() > 1
            && texts
                .values()
                .all(|text| text.starts_with("# events\n{") && text.matches('#').count() == 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_higher_level_gives_a_smaller_file() {
    let site = Site::new().await;
    let mut random = fastrand::Rng::with_seed(1);
    let record = |id| {
        let path = format!(
            "/api/v{}/{}/{}",
            random.u8(..3),
            ["users", "orders", "carts"][random.usize(..3)],
            random.u8(..50)
        );
        let status = [200, 404, 500][random.usize(..3)];
        json!({"id": id, "path": path, "status": status})
    };
    site.write("a.jsonl", json_lines(&Vec::from_iter((0..5000).map(record))));
    for codec in ["gzip", "zstd"] {
        let mut sizes = Vec::new();
        for level in ["best-speed", "best-compression"] {
            let prefix = format!("{codec}-{level}");
            let flags = ["--compression", codec, "--compression-level", level, "--prefix", &prefix];
            put(&site, &[&["a.jsonl", "--partition=", "--force"], &flags[..]].concat())
                .await
                .expect(0);
            let (_, file) =
                landed(&site).into_iter().find(|(name, _)| name.starts_with(&prefix)).unwrap();
            sizes.push(file.metadata().unwrap().len());
        }
        assert!(sizes[1] < sizes[0], "{codec}: {sizes:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn system_fields_are_chosen_with_wildcards_and_replace_no_value() {
    let input = "{ }\n{\"bricksink_input\": \"edge\"}\n";
    let text = text_of("a.jsonl", input, &["--system-fields=*put,route"]).await;
    let records =
        Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(records[0]["bricksink_input"].as_str().unwrap().ends_with("a.jsonl"));
    assert_eq!(
        records[1],
        json!({"bricksink_input": "edge", "bricksink_output": TO, "bricksink_route": "put"})
    );

    let all = text_of("a.jsonl", "{}\n", &["--system-fields=*"]).await;
    assert_eq!(serde_json::from_str::<Value>(&all).unwrap().as_object().unwrap().len(), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_record_is_mended_and_replayed_under_its_own_settings() {
    let site = Site::new().await;
    site.write(
        "a.jsonl",
        "{\"id\":1,\"k\":\"a\"}\n{\"id\":2,\"k\":oops}\n{\"id\":3,\"k\":\"a\"}\n",
    );
    put(&site, &["a.jsonl", "--partition=k={k}"]).await.expect(3).counts([2, 1, 0]);
    assert_eq!(site.letters().await[0]["line"], 2);
    site.run(&["dlq", "replay", "--json"]).await.expect(3).counts([0, 1, 0]);

    let exported = site.run(&["dlq", "export", "--to", TO]).await.expect(0).stdout;
    site.write("fixes.jsonl", exported.replace("oops", r#"\"b\""#));
    site.run(&["dlq", "replay", "fixes.jsonl", "--json"]).await.expect(0).counts([1, 0, 0]);
    site.run(&["dlq", "replay"]).await.expect(0).says("no dead letters");
    assert_eq!(partitions(&site), json!({"k=a": [1, 3], "k=b": [2]}));
}
