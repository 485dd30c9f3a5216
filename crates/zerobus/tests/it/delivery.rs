use std::time::Duration;

use bricksink_zerobus::{Batch, ErrorKind, Format, Options, Progress};
use futures::FutureExt;
use tonic::Code;

use crate::server::{Server, batch_of};
use crate::wire::{self, ack, batch, bytes, number};

const MOMENT: Duration = Duration::from_millis(200);

/// Acknowledged, in doubt and resent.
fn counts(progress: Progress) -> [u64; 3] {
    [progress.acknowledged, progress.in_doubt, progress.resent]
}

#[tokio::test]
async fn batches_are_pipelined_until_the_window_is_full() {
    let mut server = Server::start().await;
    let (mut stream, mut call) = server.open_json(Options::default().with_window_bytes(250)).await;
    let record = "x".repeat(98);
    for offset in 0..2 {
        assert_eq!(stream.send(batch_of(&[&record])).await.unwrap(), offset + 1);
        call.expect(batch(offset, &[&record])).await;
    }
    assert!(stream.send(batch_of(&[&record])).now_or_never().is_none());
    call.reply(ack(0));
    stream.send(batch_of(&[&record])).await.unwrap();
    call.expect(batch(2, &[&record])).await;
    call.reply(ack(0));
    call.reply(ack(2));

    let (closed, ()) = tokio::join!(stream.close(), async {
        assert_eq!(call.next().await, None);
        call.end(Code::Ok);
    });
    assert_eq!(counts(closed.unwrap()), [3, 0, 0]);
}

#[tokio::test]
async fn pushed_records_leave_when_they_have_lingered_or_fill_a_batch() {
    let mut server = Server::start().await;
    let (mut stream, mut call) = server.open_json(Options::default()).await;
    stream.push("a").await.unwrap();
    call.expect(batch(0, &["a"])).await;

    let mut server = Server::start().await;
    let (mut stream, mut call) =
        server.open_json(Options::default().with_linger(Duration::MAX)).await;
    for _ in 0..10_001 {
        stream.push("b").await.unwrap();
    }
    call.expect(batch(0, &["b"; 10_000])).await;
    let (flushed, ()) = tokio::join!(stream.flush(), async {
        call.expect(batch(1, &["b"])).await;
        call.reply(ack(1));
    });
    assert_eq!(counts(flushed.unwrap()), [10_001, 0, 0]);
}

#[tokio::test]
async fn what_a_broken_or_silent_connection_did_not_acknowledge_is_resent() {
    let mut server = Server::start().await;
    let (mut stream, mut call) =
        server.open_json(Options::default().with_ack_timeout(5 * MOMENT)).await;
    for (offset, records) in [&["a"][..], &["b", "c"]].into_iter().enumerate() {
        stream.send(batch_of(records)).await.unwrap();
        call.expect(batch(offset as u64, records)).await;
    }
    call.reply(ack(0));
    call.end(Code::Unavailable);
    let mut silent = server.accept_json().await;
    silent.expect(batch(0, &["b", "c"])).await;
    let mut call = server.accept_json().await;
    call.expect(batch(0, &["b", "c"])).await;
    call.reply(ack(0));
    assert_eq!(counts(stream.flush().await.unwrap()), [3, 0, 4]);
}

#[tokio::test]
async fn a_rotation_waits_for_acknowledgements_and_resends_nothing() {
    let mut server = Server::start().await;
    let (mut stream, mut call) = server.open_json(Options::default()).await;
    stream.send(batch_of(&["a"])).await.unwrap();
    call.expect(batch(0, &["a"])).await;
    call.reply(wire::close_signal(60));
    tokio::time::sleep(MOMENT).await;
    stream.send(batch_of(&["b"])).await.unwrap();
    call.reply(ack(0));
    assert_eq!(call.next().await, None);
    call.end(Code::Ok);

    let mut call = server.accept_json().await;
    call.expect(batch(0, &["b"])).await;
    // With no grace, an acknowledgement after the half-close still counts.
    call.reply(wire::close_signal(0));
    assert_eq!(call.next().await, None);
    call.reply(ack(0));
    assert_eq!(counts(stream.flush().await.unwrap()), [2, 0, 0]);
}

#[tokio::test]
async fn a_refusal_or_an_impossible_acknowledgement_ends_the_stream() {
    for (last_word, kind) in [(ack(0), ErrorKind::Refused), (ack(2), ErrorKind::Protocol)] {
        let mut server = Server::start().await;
        let (mut stream, mut call) = server.open_json(Options::default()).await;
        for (offset, record) in [(0, "good"), (1, "bad")] {
            stream.send(batch_of(&[record])).await.unwrap();
            call.expect(batch(offset, &[record])).await;
        }
        call.reply(ack(0));
        call.reply(last_word);
        call.end(Code::InvalidArgument);
        assert_eq!(stream.flush().await.unwrap_err().kind(), kind);
        assert_eq!(stream.push("later").await.unwrap_err().kind(), kind);
        assert_eq!(counts(stream.progress()), [1, 1, 0]);
    }
}

#[tokio::test]
async fn a_flush_gives_up_at_its_timeout() {
    let mut server = Server::start().await;
    let (mut stream, _call) = server.open_json(Options::default().with_flush_timeout(MOMENT)).await;
    stream.push("a").await.unwrap();
    assert_eq!(stream.flush().await.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_persistent_stream_continues_after_what_the_server_has() {
    let resume = || bytes(2, [bytes(1, "s1"), number(3, 2)].concat());
    let batch = |offset, record| bytes(4, wire::json_records(offset, &[record]));
    let mut server = Server::start().await;
    let client = server.client(Options::default());
    let (stream, mut call) = tokio::join!(client.create_persistent(Format::Json), async {
        let mut call = server.accept(bytes(1, bytes(1, wire::create_json()))).await;
        call.reply(wire::created());
        call
    });
    let mut stream = stream.unwrap();
    for (offset, record) in [(0, "a"), (1, "b")] {
        stream.send(batch_of(&[record])).await.unwrap();
        call.expect(batch(offset, record)).await;
    }
    drop(call);
    let mut call = server.accept(resume()).await;
    call.reply(bytes(2, number(1, 0)));
    call.expect(batch(1, "b")).await;
    call.reply(bytes(3, number(1, 1)));
    assert_eq!(counts(stream.flush().await.unwrap()), [2, 0, 0]);

    let (resumed, _call) = tokio::join!(client.resume_persistent(Format::Json, "s1"), async {
        let mut call = server.accept(resume()).await;
        call.reply(bytes(2, number(1, 1)));
        call
    });
    assert_eq!(resumed.unwrap().first_offset(), 2);
    let (retired, ()) = tokio::join!(client.retire("s1"), async {
        let mut call = server.accept([bytes(1, "c.s.t"), bytes(2, "s1")].concat()).await;
        call.reply(Vec::new());
        call.end(Code::Ok);
    });
    retired.unwrap();
}

#[tokio::test]
async fn flight_counts_rows_afresh_on_each_connection() {
    let ack = |rows: u64, more: &str| {
        bytes(1, format!(r#"{{"ack_up_to_offset":-1,"ack_up_to_records":{rows}{more}}}"#))
    };
    let data = |offset: u64, body: &str| {
        [bytes(2, "head"), bytes(3, format!(r#"{{"offset_id":{offset}}}"#)), bytes(1000, body)]
            .concat()
    };
    let mut server = Server::start().await;
    let client = server.client(Options::default());
    let mut accept = async || {
        let mut call = server.accept(bytes(2, "schema")).await;
        assert_eq!(call.head.uri.path(), "/arrow.flight.protocol.FlightService/DoPut");
        call.reply(ack(0, ""));
        call
    };
    let (stream, mut call) =
        tokio::join!(client.open(Format::Arrow { schema: "schema".into() }), accept());
    let mut stream = stream.unwrap();
    assert_eq!(stream.push("{}").await.unwrap_err().kind(), ErrorKind::Settings);
    for (offset, body) in [(0, "one"), (1, "two")] {
        stream.send(Batch::from_arrow("head".into(), body.into(), 5).unwrap()).await.unwrap();
        call.expect(data(offset, body)).await;
    }
    call.reply(ack(7, r#","close_stream_duration_ms":0"#));
    call.end(Code::Ok);

    let mut call = accept().await;
    call.expect(data(0, "two")).await;
    call.reply(ack(5, ""));
    assert_eq!(counts(stream.flush().await.unwrap()), [10, 0, 5]);
}
