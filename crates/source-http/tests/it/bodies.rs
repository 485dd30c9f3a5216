use std::io::Write;

use bricksink_record::Layout;
use bricksink_source::{ChunkLimits, Next, Source};
use reqwest::Body;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::{Server, send, settings, status};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn chunked(text: &str) -> Body {
    let pieces: Vec<std::io::Result<_>> =
        text.as_bytes().chunks(5000).map(|piece| Ok(piece.to_vec())).collect();
    Body::wrap_stream(futures::stream::iter(pieces))
}

#[tokio::test]
async fn every_way_to_send_two_records_gives_the_same_two() {
    let server = Server::new(settings()).await;
    let texts = [
        "{\"a\":1}\n{\"a\":2}\n",
        "\u{FEFF}{\"a\":1}\r\n\r\n{\"a\":2}",
        "[{\"a\":1},{\"a\":2}]",
        " [\n {\"a\":1} ,\n {\"a\":2}\n]\n",
        "[{\"a\":1}]\n[]\n[{\"a\":2}]",
        // What `curl -d @file` makes of JSON Lines.
        "{\"a\":1}{\"a\":2}",
    ];
    for text in texts {
        let packed = || server.post(gzip(text));
        for request in [
            server.post(text),
            server.post(chunked(text)),
            packed(),
            packed().header("content-encoding", "GZIP"),
        ] {
            let (status, answer) = send(request).await;
            assert_eq!((status, answer["accepted"].as_u64()), (200, Some(2)), "{text}");
        }
        assert_eq!(server.drain(), ["{\"a\":1}", "{\"a\":2}"].repeat(4), "{text}");
    }
    for nothing in ["", "[]", "\n"] {
        assert_eq!(send(server.post(nothing)).await.1["accepted"], 0);
    }
}

#[tokio::test]
async fn a_bad_line_is_left_to_the_dead_letters_but_a_bad_body_stores_nothing() {
    let server = Server::new(settings()).await;
    let packed = gzip(&"{\"a\":1}\n".repeat(100));
    let (status_code, answer) = send(server.post("[{\"a\":1},\n{\"a\":]")).await;
    assert!(status_code == 400 && answer["error"].as_str().unwrap().contains("line 2"), "{answer}");
    assert_eq!(status(server.post("[{\"a\":1}")).await, 400);
    assert_eq!(status(server.post(packed[..packed.len() - 1].to_vec())).await, 400);
    assert_eq!(status(server.post("{}").header("content-encoding", "br")).await, 415);
    assert_eq!(status(server.post("{}").header("content-type", "application/msgpack")).await, 415);
    assert_eq!(status(server.client.get(format!("http://{}", server.address))).await, 405);
    let cut_off =
        server.raw("POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{}\n").await;
    assert!(cut_off.starts_with("HTTP/1.1 400"), "{cut_off}");

    assert_eq!(status(server.post("{\"a\":1}\n{\"a\n{\"a\":3}")).await, 200);
    assert_eq!(server.drain(), ["{\"a\":1}", "{\"a", "{\"a\":3}"]);
}

#[tokio::test]
async fn the_limit_holds_before_and_after_decompression() {
    let server = Server::new(settings().with_max_body_bytes(30_000)).await;
    for (text, expected) in [
        ("{}\n".repeat(10_000) + " ", 413),
        ("{}\n".repeat(1_000_000), 413),
        ("{}\n".repeat(10_000), 200),
    ] {
        for body in [gzip(&text).into(), chunked(&text), text.into()] {
            assert_eq!(status(server.post(body)).await, expected);
        }
    }
    assert_eq!(server.drain().len(), 30_000);
}

#[tokio::test]
async fn csv_is_taken_when_it_is_called_that() {
    let server = Server::new(settings()).await;
    assert_eq!(
        status(server.post("id,name\n1,a\n").header("content-type", "Text/CSV; charset=utf-8"))
            .await,
        200
    );
    let next = server.intake.source().next(ChunkLimits::default(), Default::default()).unwrap();
    assert!(
        matches!(next, Next::Chunk(chunk) if chunk.span.input.layout == Layout::csv(["id", "name"]))
    );
}

#[tokio::test]
async fn stalled_uploads_do_not_hold_up_small_requests() {
    let (server, mut stalled) = (Server::new(settings()).await, Vec::new());
    for _ in 0..8 {
        let mut stream = TcpStream::connect(server.address).await.unwrap();
        stream
            .write_all(
                b"POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 16000000\r\n\r\n{}\n",
            )
            .await
            .unwrap();
        stalled.push(stream);
    }
    assert_eq!(status(server.post("{\"a\":1}")).await, 200);
    drop(stalled);
    assert_eq!(status(server.post(format!("{}{{}}", " ".repeat(100_000)))).await, 200);
    assert_eq!(server.drain().len(), 2);
}
