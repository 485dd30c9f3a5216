use std::io::Write;

use crate::support::{Ran, Site, id_lines, signal, until};

fn make_pipe(site: &Site, name: &str) {
    assert!(std::process::Command::new("mkfifo").arg(site.path(name)).status().unwrap().success());
}

/// Waits for the reader.
async fn open(site: &Site, name: &str) -> std::fs::File {
    let path = site.path(name);
    tokio::task::spawn_blocking(|| std::fs::File::options().write(true).open(path).unwrap())
        .await
        .unwrap()
}

#[tokio::test]
async fn a_slow_pipe_is_delivered_as_it_comes_and_can_be_stopped_and_used_again() {
    let site = Site::with_table("id BIGINT").await;
    make_pipe(&site, "pipe");
    for run in 1..=2 {
        let child = site.load_command(&["pipe", "--flush-immediately"]).spawn().unwrap();
        let mut pipe = open(&site, "pipe").await;
        pipe.write_all(id_lines(0..2).as_bytes()).unwrap();
        until(async || site.ids().await.len() == 2 * run).await;
        signal(&child, "TERM").await;
        Ran::of(child).await.expect(0).counts([2, 0, 0]);
    }
}

#[tokio::test]
async fn pipes_among_files_are_all_read_and_a_cut_off_one_fails_the_run() {
    let site = Site::with_table("id BIGINT").await;
    site.write("a.jsonl", id_lines(0..2));
    ["one", "two"].iter().for_each(|name| make_pipe(&site, name));
    let child = site.load_command(&["one", "a.jsonl", "two"]).spawn().unwrap();
    open(&site, "one").await.write_all(id_lines(2..4).as_bytes()).unwrap();
    open(&site, "two").await.write_all(b"[{\"id\":4},{\"id\"").unwrap();
    Ran::of(child).await.expect(1).says("two").counts([5, 0, 0]);

    site.write("b.jsonl", id_lines(5..6));
    let child = site.load_command(&["a.jsonl", "one", "b.jsonl"]).spawn().unwrap();
    open(&site, "one").await.write_all(id_lines(6..8).as_bytes()).unwrap();
    Ran::of(child).await.expect(0).counts([3, 0, 0]);
    assert_eq!(site.ids().await, Vec::from_iter(0..8));
}
