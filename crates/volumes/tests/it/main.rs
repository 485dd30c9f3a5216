//! The Files API client against scripted replies.
#![expect(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

use bricksink_http::Disposition;
use bricksink_http::testing::{Reply, ScriptedServer};
use bricksink_volumes::{Error, ErrorKind, IfExists, MAX_FILE_BYTES, VolumePath, Volumes};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

async fn start() -> (ScriptedServer, Volumes) {
    let server = ScriptedServer::start().await;
    let volumes = Volumes::new(server.client());
    (server, volumes)
}

fn path(relative: &str) -> VolumePath {
    VolumePath::of_volume("c", "s", "v").unwrap().join(relative).unwrap()
}

fn on_file(method: &str, rest: &str) -> String {
    format!("{method} /api/2.0/fs/files/Volumes/c/s/v/{rest}")
}

fn on_directory(method: &str, rest: &str) -> String {
    format!("{method} /api/2.0/fs/directories/Volumes/c/s/v/{rest}")
}

fn listing(contents: Value, next_page_token: Option<&str>) -> Reply {
    Reply::json(json!({"contents": contents, "next_page_token": next_page_token}))
}

async fn read(volumes: &Volumes, path: &VolumePath) -> Result<Vec<u8>, Error> {
    let mut download = volumes.download(path).await?;
    let mut content = Vec::new();
    while let Some(chunk) = download.chunk().await? {
        content.extend(chunk);
    }
    Ok(content)
}

#[test]
fn a_path_stays_inside_its_volume() {
    let typed: VolumePath = "dbfs:/Volumes/c/s/v/a b/".parse().unwrap();
    assert_eq!((typed.name(), typed.volume()), ("a b", "c.s.v".into()));
    assert_eq!(typed, path("a b"));
    assert_eq!(typed.parent().unwrap().parent(), None);
    for text in ["", "/tmp/a/b/c", "/Volumes/c/s", "/Volumes/c//v/a", "/Volumes/c/s/v/a\n"] {
        assert_eq!(text.parse::<VolumePath>().unwrap_err().kind(), ErrorKind::InvalidPath);
    }
    for relative in ["", ".", "..", "a/../b", "/a"] {
        assert!(typed.join(relative).is_err(), "{relative}");
    }
}

#[tokio::test]
async fn each_attempt_uploads_the_whole_file() {
    let (server, volumes) = start().await;
    let content: Vec<u8> = (0..1_300_000_u32).map(|i| (i % 251) as u8).collect();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, &content).unwrap();
    for reply in [Reply::hang_up(), Reply::status(502), Reply::status(204)] {
        server.expect(on_file("PUT", "d/%C3%A9%20%3F%23%25.bin?overwrite=true"), reply);
    }
    volumes.upload_file(file.path(), &path("d/é ?#%.bin"), IfExists::Overwrite).await.unwrap();
    for request in server.received() {
        assert_eq!(request.headers["content-length"], "1300000");
        assert!(request.body == content);
    }
}

#[tokio::test]
async fn a_missing_or_oversized_file_is_refused_before_any_call() {
    let (_server, volumes) = start().await;
    let upload = async |file| volumes.upload_file(file, &path("a"), IfExists::Fail).await;
    let sparse = NamedTempFile::new().unwrap();
    sparse.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    let missing = sparse.path().with_extension("missing");
    assert_eq!(upload(sparse.path()).await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(upload(&missing).await.unwrap_err().kind(), ErrorKind::LocalFile);
}

#[tokio::test]
async fn a_conflict_is_success_only_for_our_own_lost_attempt() {
    let (server, volumes) = start().await;
    let put = on_file("PUT", "a?overwrite=false");
    let upload = async || {
        let result = volumes.upload_bytes("ours".into(), &path("a"), IfExists::Fail).await;
        result.map_err(|error| error.kind())
    };
    server.expect(&put, Reply::status(409));
    assert_eq!(upload().await, Err(ErrorKind::AlreadyExists));

    for stored in ["ours", "hers", "our", "ourselves"] {
        server.expect(&put, Reply::hang_up()).expect(&put, Reply::status(409));
        server.expect(on_file("GET", "a"), Reply::status(200).with_body(stored));
        assert_eq!(upload().await.is_ok(), stored == "ours", "{stored}");
    }
}

#[tokio::test]
async fn a_missing_grant_is_named() {
    let (server, volumes) = start().await;
    server.expect(on_file("PUT", "a?overwrite=true"), Reply::status(403));
    let error = volumes.upload_bytes("".into(), &path("a"), IfExists::Overwrite).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.disposition()),
        (ErrorKind::Permission, Disposition::Permanent)
    );
    assert!(error.to_string().contains("WRITE VOLUME on c.s.v"), "{error}");
    assert_eq!(server.received()[0].headers["content-length"], "0");
}

#[tokio::test]
async fn a_cut_download_continues_only_with_the_rest_of_the_same_file() {
    const DATE: &str = "Fri, 05 Jan 2024 10:00:00 GMT";
    let cases = [
        (Reply::status(206).with_body("def"), Ok(b"abcdef".to_vec())),
        (Reply::status(412), Err(ErrorKind::Changed)),
        (Reply::status(200).with_body("abcdef"), Err(ErrorKind::Request)),
    ];
    for (rest, expected) in cases {
        let (server, volumes) = start().await;
        let cut = Reply::status(200).with_body("abcdef").with_cut_after(3);
        server.expect(on_file("GET", "a"), cut.with_header("last-modified", DATE));
        server.expect(on_file("GET", "a"), rest);
        assert_eq!(read(&volumes, &path("a")).await.map_err(|error| error.kind()), expected);
        let headers = &server.received()[1].headers;
        assert_eq!((&*headers["range"], &*headers["if-unmodified-since"]), ("bytes=3-", DATE));
    }
}

#[tokio::test]
async fn files_and_directories_are_looked_at_made_and_deleted() {
    let (server, volumes) = start().await;
    server.expect(on_file("HEAD", "a"), Reply::status(200).with_body("12345"));
    assert_eq!(volumes.stat(&path("a")).await.unwrap().unwrap().size, Some(5));
    server.expect(on_file("HEAD", "a"), Reply::status(404));
    assert_eq!(volumes.stat(&path("a")).await.unwrap(), None);

    server.expect(on_file("DELETE", "a"), Reply::hang_up());
    server.expect(on_file("DELETE", "a"), Reply::status(404));
    volumes.delete(&path("a")).await.unwrap();
    server.expect(on_file("DELETE", "a"), Reply::status(404));
    assert_eq!(volumes.delete(&path("a")).await.unwrap_err().kind(), ErrorKind::NotFound);

    server.expect(on_directory("PUT", "d"), Reply::status(204));
    volumes.create_directory(&path("d")).await.unwrap();
    server.expect(on_directory("HEAD", "d"), Reply::status(200));
    assert!(volumes.directory_exists(&path("d")).await.unwrap());
    let full = json!({"details": [{"reason": "FILES_API_DIRECTORY_IS_NOT_EMPTY"}]});
    server.expect(on_directory("DELETE", "d"), Reply::status(400).with_body(full.to_string()));
    assert_eq!(volumes.delete_directory(&path("d")).await.unwrap_err().kind(), ErrorKind::NotEmpty);
}

#[tokio::test]
async fn a_listing_follows_its_pages() {
    let (server, volumes) = start().await;
    let file = json!([{"name": "a", "file_size": 3, "last_modified": 1500}]);
    server.expect(on_directory("GET", "d"), listing(Value::Null, Some("2")));
    server.expect(on_directory("GET", "d?page_token=2"), listing(file, None));
    let entries = volumes.list(&path("d")).collect().await.unwrap();
    let [entry] = &entries[..] else { panic!("{entries:?}") };
    assert_eq!((&entry.path, entry.size, entry.is_directory), (&path("d/a"), 3, false));
    assert_eq!(
        entry.modified.unwrap().duration_since(std::time::UNIX_EPOCH).unwrap().as_millis(),
        1500
    );
}

#[tokio::test]
async fn removal_goes_deep_and_tolerates_what_is_already_gone() {
    let (server, volumes) = start().await;
    let top = json!([{"name": "a"}, {"name": "sub", "is_directory": true}]);
    server
        .expect(on_directory("GET", "d"), listing(top, None))
        .expect(on_file("DELETE", "d/a"), Reply::status(404))
        .expect(on_directory("GET", "d/sub"), listing(json!([{"name": "b"}]), None))
        .expect(on_file("DELETE", "d/sub/b"), Reply::status(204))
        .expect(on_directory("DELETE", "d/sub"), Reply::status(404))
        .expect(on_directory("DELETE", "d"), Reply::status(204))
        .expect(on_directory("GET", "d"), Reply::status(404));
    volumes.remove_all(&path("d")).await.unwrap();
    // Spawned, because callers clean up in the background and so need a `Send` future.
    tokio::spawn(async move { volumes.remove_all(&path("d")).await }).await.unwrap().unwrap();
}
