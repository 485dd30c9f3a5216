use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use tokio::process::Child;

use crate::support::{Ran, Site, id_lines, signal, until};

fn follow(site: &Site, arguments: &[&str]) -> Child {
    let eager = ["--follow", "--poll-interval=10ms", "--flush-immediately"];
    site.load_command(&[arguments, &eager].concat()).spawn().unwrap()
}

fn append(site: &Site, name: &str, ids: Range<i64>) {
    std::fs::create_dir_all(site.path("logs")).unwrap();
    let file = std::fs::File::options().create(true).append(true).open(site.path(name));
    file.unwrap().write_all(id_lines(ids).as_bytes()).unwrap();
}

async fn stop_at(site: &Site, rows: usize, child: Child) -> Ran {
    until(async || site.ids().await.len() >= rows).await;
    signal(&child, "TERM").await;
    Ran::of(child).await.expect(0)
}

#[tokio::test]
async fn following_takes_over_from_a_plain_load_and_hands_back() {
    let site = Site::with_table("id BIGINT").await;
    append(&site, "logs/a.jsonl", 0..3);
    site.load(&["logs"]).await.expect(0).counts([3, 0, 0]);

    let child = follow(&site, &["logs"]);
    append(&site, "logs/a.jsonl", 3..5);
    until(async || site.ids().await.len() == 5).await;
    site.write("logs/later/b.csv", "id\n5\n6\n");
    stop_at(&site, 7, child).await.counts([4, 0, 0]);

    append(&site, "logs/a.jsonl", 7..8);
    site.load(&["logs"]).await.expect(0).counts([1, 0, 0]);
    assert_eq!(site.ids().await, Vec::from_iter(0..8));
}

#[tokio::test]
async fn a_batch_in_doubt_and_its_rotated_file_are_each_loaded_once() {
    for hold in ["hold_before_commit", "hold_after_commit"] {
        let site = Site::with_table("id BIGINT").await;
        append(&site, "logs/app.log", 0..5);
        site.kill_load_at(hold, "COPY", &["logs/app.log", "--follow", "--flush-immediately"]).await;
        site.faults(serde_json::json!([]));
        append(&site, "logs/app.log", 5..8);
        gzip(&site, "logs/app.log", "logs/app.log.1.gz");
        site.write("logs/app.log", id_lines(8..10));
        stop_at(&site, 10, follow(&site, &["logs/app.log"])).await;
        assert_eq!(site.ids().await, Vec::from_iter(0..10), "{hold}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn kills_during_rotation_give_each_record_once() {
    let (site, mut random) = (Site::with_table("id BIGINT").await, fastrand::Rng::with_seed(1));
    let (mut child, mut written) = (follow(&site, &["logs"]), 0);
    for generation in 0..12 {
        for _ in 0..3 {
            let count = random.i64(1..200);
            append(&site, "logs/app.log", written..written + count);
            written += count;
            tokio::time::sleep(Duration::from_millis(random.u64(0..100))).await;
        }
        let rotated = format!("logs/app.log-{generation}");
        if random.bool() {
            std::fs::rename(site.path("logs/app.log"), site.path(&rotated)).unwrap();
        } else {
            std::fs::copy(site.path("logs/app.log"), site.path(&rotated)).unwrap();
            site.write("logs/app.log", "");
        }
        if random.bool() {
            child.kill().await.unwrap();
            child = follow(&site, &["logs"]);
        }
        if random.bool() {
            gzip(&site, &rotated, &format!("{rotated}.gz"));
            std::fs::remove_file(site.path(&rotated)).unwrap();
        }
    }
    // Only the last process can load this, so it is ready for the signal by then.
    append(&site, "logs/app.log", written..written + 1);
    stop_at(&site, written as usize + 1, child).await;
    assert_eq!(site.ids().await, Vec::from_iter(0..=written));
}

#[tokio::test]
async fn what_cannot_be_followed_is_a_usage_error() {
    let site = Site::with_table("id BIGINT").await;
    site.load(&["--follow"]).await.expect(2).says("to follow");
    site.load(&["--follow", "-"]).await.expect(2).says("cannot be followed");
    site.load(&["--follow", "logs", "--mode=replace"]).await.expect(2).says("never ends");
}

fn gzip(site: &Site, from: &str, to: &str) {
    let file = std::fs::File::create(site.path(to)).unwrap();
    let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
    encoder.write_all(&std::fs::read(site.path(from)).unwrap()).unwrap();
    encoder.finish().unwrap();
}
