use std::time::Duration;

use bricksink_disk::MemoryDisk;
use bricksink_source::{ChunkLimits, Next, Source};
use bricksink_source_http::ErrorKind;
use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Server, send, settings, status};

#[tokio::test]
async fn what_was_answered_survives_a_power_cut_and_so_does_its_key() {
    let disk = MemoryDisk::new(0);
    for round in 0..3 {
        let server = Server::on(&disk, 1 << 20, settings()).await;
        let post =
            |id: u32| send(server.post(format!("{{\"id\":{id}}}")).header("Idempotency-Key", id));
        let answers = join_all((0..40).map(|id| post(id % 20))).await;
        assert!(answers.iter().all(|(status, answer)| *status == 200 && answer["accepted"] == 1));
        assert_eq!(
            answers.iter().filter(|(_, answer)| answer["repeat"] == false).count(),
            if round == 0 { 20 } else { 0 }
        );
        assert_eq!(status(server.post("{}").header("Idempotency-Key", 7)).await, 422);
        if round > 0 {
            assert_eq!(server.drain().len(), if round == 1 { 20 } else { 0 });
        }
        disk.crash();
    }
}

#[tokio::test]
async fn a_key_expires() {
    let server = Server::new(settings().with_key_lifetime(Duration::ZERO)).await;
    let post = || server.post("{}").header("Idempotency-Key", "a");
    assert_eq!(status(post()).await, 200);
    tokio::time::sleep(Duration::from_millis(1050)).await;
    assert_eq!(status(post()).await, 200);
    assert_eq!(server.drain().len(), 2);
}

#[tokio::test]
async fn a_full_spool_asks_for_a_retry_which_then_succeeds() {
    let server = Server::on(&MemoryDisk::new(0), 1, settings()).await;
    let post = || server.post("{\"id\":2}").header("Idempotency-Key", "b");
    assert_eq!(status(server.post("{\"id\":1}")).await, 200);
    let refused = post().send().await.unwrap();
    assert_eq!(
        (refused.status().as_u16(), &refused.headers()["retry-after"]),
        (503, &"1".parse().unwrap())
    );
    assert_eq!(server.drain(), ["{\"id\":1}"]);
    assert_eq!(status(post()).await, 200);
    assert_eq!(server.drain(), ["{\"id\":2}"]);
}

#[tokio::test]
async fn a_failed_sync_is_never_answered_with_success() {
    let disk = MemoryDisk::new(0);
    let server = Server::on(&disk, 1 << 20, settings()).await;
    assert_eq!(status(server.post("{}")).await, 200);
    // The write succeeds.
    disk.fail_from(1);
    assert_eq!(status(server.post("{}")).await, 503);
    assert_eq!(server.running.await.unwrap().unwrap_err().kind(), ErrorKind::Storage);
}

#[tokio::test]
async fn requests_of_many_clients_are_delivered_together() {
    let server = Server::new(settings()).await;
    join_all((0..100).map(|id| status(server.post(format!("{{\"id\":{id}}}"))))).await;
    let next = server.intake.source().next(ChunkLimits::default(), Duration::ZERO).unwrap();
    assert!(matches!(next, Next::Chunk(chunk) if chunk.span.records == 100));
}

#[tokio::test]
async fn a_stop_lets_a_request_under_way_finish() {
    let server = Server::new(settings()).await;
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    let head =
        "POST / HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";
    stream.write_all(head.as_bytes()).await.unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();
    server.stop.send(()).unwrap();
    tokio::task::yield_now().await;

    let mut answer = String::new();
    stream.write_all(b"{}").await.unwrap();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    server.running.await.unwrap().unwrap();
    assert_eq!(server.intake.backlog_records(), 1);
}
