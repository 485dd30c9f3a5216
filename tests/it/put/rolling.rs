use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{arguments, ids_in, landed, only_text, partitions, put, staged, stream, texts};
use crate::support::{Ran, Site, id_lines, json_lines, signal, until};

#[tokio::test(flavor = "multi_thread")]
async fn a_file_closes_at_its_size_before_compression() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(10_000..40_000));
    put(&site, &["a.jsonl", "--partition=", "--max-file-size=100KB", "--write-buffer=100"])
        .await
        .expect(0);
    let mut sizes = Vec::from_iter(texts(&site).values().map(String::len));
    sizes.sort_unstable();
    assert!(sizes[1..].iter().all(|size| (87_000..=100_000).contains(size)), "{sizes:?}");
    assert_eq!(partitions(&site), json!({"": Vec::from_iter(10_000..40_000)}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_closes_when_idle_or_old_while_the_input_stays_open() {
    for limits in [
        ["--max-file-idle=100ms", "--max-file-age=1h"],
        ["--max-file-idle=1h", "--max-file-age=100ms"],
    ] {
        let site = Site::new().await;
        let (child, mut stdin) = stream(&site, &[&limits[..], &["--partition="]].concat());
        for id in 1..=2 {
            stdin.write_all(id_lines([id]).as_bytes()).await.unwrap();
            until(async || landed(&site).len() == id as usize).await;
        }
        drop(stdin);
        Ran::of(child).await.expect(0).counts([2, 0, 0]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_oldest_file_closes_past_the_limit_and_the_others_at_a_signal() {
    let site = Site::new().await;
    let (child, mut stdin) =
        stream(&site, &["--partition={id}", "--max-open-files=2", "--max-file-idle=1h"]);
    stdin.write_all(id_lines([7, 3, 5]).as_bytes()).await.unwrap();
    until(async || !landed(&site).is_empty()).await;
    assert_eq!(partitions(&site), json!({"7": [7]}));
    signal(&child, "TERM").await;
    Ran::of(child).await.expect(0).counts([3, 0, 0]);
    assert_eq!(partitions(&site), json!({"3": [3], "5": [5], "7": [7]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_followed_folder_is_put_until_a_signal() {
    let site = Site::new().await;
    site.write("in/a.jsonl", id_lines([1]));
    let flags = ["in", "--follow", "--partition=", "--max-file-idle=100ms"];
    let child = site.command(&arguments(&flags)).spawn().unwrap();
    until(async || landed(&site).len() == 1).await;
    site.write("in/b.jsonl", id_lines([2]));
    until(async || landed(&site).len() == 2).await;
    signal(&child, "TERM").await;
    Ran::of(child).await.expect(0).counts([2, 0, 0]);
    assert_eq!(partitions(&site), json!({"": [1, 2]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn files_that_are_left_open_grow_in_the_next_run() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=2));
    site.write("b.jsonl", id_lines(3..=4));
    put(&site, &["a.jsonl", "--partition=", "--at-shutdown=leave", "--staging-dir=stage"])
        .await
        .expect(0)
        .counts([0, 0, 2]);
    assert!(landed(&site).is_empty() && !staged(&site, "stage").is_empty());
    put(&site, &["b.jsonl", "--partition="]).await.expect(0).counts([4, 0, 0]);
    assert_eq!(ids_in(&only_text(&site)), [1, 2, 3, 4]);
    assert!(staged(&site, "stage").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn interleaved_partitions_need_neither_a_descriptor_each_nor_a_file_a_record() {
    const PARTITIONS: usize = 500;
    let site = Site::new().await;
    site.write(
        "a.jsonl",
        json_lines(&Vec::from_iter((0..100_000).map(|id| json!({"id": id, "p": id % PARTITIONS})))),
    );
    let plain = site.command(&arguments(&["a.jsonl", "--partition={p}"]));
    let plain = plain.as_std();
    let mut limited = tokio::process::Command::new("/bin/sh");
    limited
        .args(["-c", "ulimit -n 100; exec \"$0\" \"$@\""])
        .arg(plain.get_program())
        .args(plain.get_args());
    limited.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let ended = limited.current_dir(site.path("")).output().await.unwrap();
    assert!(ended.status.success(), "{ended:?}");

    assert!(landed(&site).len() <= 2 * PARTITIONS, "{}", landed(&site).len());
    let found = partitions(&site);
    assert!(
        (0..PARTITIONS).all(
            |p| found[p.to_string()] == json!(Vec::from_iter((p..100_000).step_by(PARTITIONS)))
        )
    );
}
