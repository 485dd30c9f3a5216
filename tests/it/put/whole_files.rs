use serde_json::json;

use super::{landed, put, texts};
use crate::support::Site;

#[tokio::test(flavor = "multi_thread")]
async fn files_keep_their_bytes_and_their_paths_below_the_input() {
    let (site, bytes) = (Site::new().await, Vec::from_iter(0..=255));
    for name in ["one/a b.bin", "tree/x/b.bin", "logs/2026/c.log", "logs/2026/d.txt"] {
        site.write(name, &bytes);
    }
    site.write("empty", "");
    put(&site, &["--as-is", "one/a b.bin", "tree/", "./logs/*/*.log", "empty"])
        .await
        .expect(0)
        .counts([4, 0, 0]);
    let files = landed(&site);
    assert_eq!(Vec::from_iter(files.keys()), ["2026/c.log", "a b.bin", "empty", "x/b.bin"]);
    assert_eq!(std::fs::read(&files["a b.bin"]).unwrap(), bytes);
    put(&site, &["--as-is", "-"]).await.expect(2).says("stdin");
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_overwritten_and_nothing_is_sent_twice() {
    let site = Site::new().await;
    site.write("r.tar.txt", "first");
    site.faults(json!([{"on": "upload", "do": "lose_reply"}]));
    put(&site, &["--as-is", "r.tar.txt"]).await.expect(0).counts([1, 0, 0]);
    put(&site, &["--as-is", "r.tar.txt"]).await.expect(0).counts([0, 0, 0]).says("skipped");
    site.write("r.tar.txt", "other");
    put(&site, &["--as-is", "r.tar.txt"]).await.expect(0).counts([1, 0, 0]).says("is taken");
    put(&site, &["--as-is", "r.tar.txt"]).await.expect(0).counts([0, 0, 0]);

    let texts = texts(&site);
    assert_eq!((texts.len(), &*texts["r.tar.txt"]), (2, "first"));
    assert!(texts.iter().any(|(name, text)| name.starts_with("r-")
        && name.ends_with(".tar.txt")
        && text == "other"));
}

/// The reply to a HEAD cannot say why it is a 403.
#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_dies_before_a_look_is_renewed() {
    let site = Site::new().await;
    site.write("a.txt", "text");
    site.faults(json!([{"on": "stat", "do": "expire_token", "status": 403}]));
    put(&site, &["--as-is", "a.txt"]).await.expect(0).counts([1, 0, 0]);
}
