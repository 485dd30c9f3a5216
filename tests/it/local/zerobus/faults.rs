//! Faults on streams, by script and by seed.

use std::collections::BTreeSet;
use std::error::Error;
use std::time::{Duration, Instant};

use serde_json::json;
use tonic::Code;

use super::client::{Service, acknowledged, id_batch, json_stream};
use super::wire::ephemeral_stream_response::Payload;

#[tokio::test]
async fn a_slow_message_holds_back_its_acknowledgement() {
    let service = Service::with_table("id INT").await;
    service.script(json!({"rules": [{"on": "ingest", "do": "slow", "ms": 200}]}));
    let mut stream = service.open_json().await;
    let sent = Instant::now();
    stream.ids(&[1, 2]);
    assert!(acknowledged(&stream.next().await.unwrap().unwrap()).is_some());
    assert!(sent.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn a_rotated_stream_acknowledges_until_its_grace_ends() {
    let service = Service::with_table("id INT").await;
    service.script(json!({"rules": [{"on": "ingest", "do": "rotate", "ms": 2000}]}));
    let mut stream = service.open_json().await;
    stream.ids(&[1]);
    let signal = stream.next().await.unwrap().unwrap().payload.unwrap();
    assert!(matches!(signal, Payload::CloseStreamSignal(it) if it.duration.unwrap().seconds == 2));
    assert_eq!(acknowledged(&stream.next().await.unwrap().unwrap()), Some(0));
    assert_eq!(stream.next().await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn a_stream_breaks_before_or_after_its_commit() {
    // No code stands for a cut connection.
    let cases = [
        ("drop", None, &[][..]),
        ("start_outage", None, &[]),
        ("throttle", Some(Code::ResourceExhausted), &[]),
        ("unavailable", Some(Code::Unavailable), &[]),
        ("refuse", Some(Code::InvalidArgument), &[]),
        ("lose_reply", None, &[1]),
        ("fail_reply", Some(Code::Unavailable), &[1]),
    ];
    for (fault, code, stored) in cases {
        let service = Service::with_table("id INT").await;
        service.script(json!({"rules": [{"on": "ingest", "do": fault}]}));
        let stream = service.open_json().await;
        stream.ids(&[1, 2]);
        let (offset, status) = stream.close().await;
        assert_eq!(
            (offset, status.source().is_none().then(|| status.code())),
            (None, code),
            "{fault}"
        );
        assert_eq!(service.ids().await, stored, "{fault}");
    }
}

#[tokio::test]
async fn opening_fails_as_scripted() {
    let service = Service::with_table("id INT").await;
    let cases = [
        (json!({"on": "open_stream", "do": "throttle"}), Code::ResourceExhausted),
        (
            json!({"on": "open_stream", "do": "unavailable", "status": 400}),
            Code::FailedPrecondition,
        ),
        (json!({"on": "open_stream", "do": "fail_reply"}), Code::Unavailable),
        (json!({"on": "any", "do": "start_outage", "status": 503}), Code::Unavailable),
        (json!({"on": "open_stream", "do": "expire_token"}), Code::Unauthenticated),
    ];
    for (rule, code) in cases {
        service.script(json!({"rules": [rule]}));
        assert_eq!(service.refusal().await, code, "{rule}");
    }
}

#[tokio::test]
async fn a_refused_record_is_refused_whenever_it_is_sent() {
    let service = Service::with_table("id INT").await;
    let refused = async || {
        let mut refused = Vec::new();
        for id in 0..10 {
            let stream = service.open_json().await;
            stream.ids(&[id]);
            refused.extend((stream.close().await.1.code() == Code::InvalidArgument).then_some(id));
        }
        refused
    };
    let rule = json!({"on": "ingest", "do": "refuse", "matching": "\"id\":7}", "times": 0});
    service.script(json!({"rules": [rule]}));
    assert_eq!(refused().await, [7]);

    service.script(json!({"seed": 1, "rate": 0, "refuse_rate": 0.5}));
    let first = refused().await;
    assert!((1..10).contains(&first.len()), "{first:?}");
    assert_eq!(refused().await, first);
}

#[tokio::test]
async fn whatever_a_seed_does_acknowledged_rows_are_stored() {
    let service = Service::with_table("id INT").await;
    let kinds = ["slow", "rotate", "drop", "lose_reply", "fail_reply", "throttle", "unavailable"];
    service.script(json!({"seed": 7, "rate": 0.3, "kinds": kinds}));
    let mut next = 0;
    while next < 100 {
        let Ok(stream) = service.open(json_stream()).await else { continue };
        (0..4).for_each(|offset| stream.batch(id_batch(offset, &[next + offset])));
        next += stream.close().await.0.map_or(0, |offset| offset + 1);
    }
    let stored = BTreeSet::from_iter(service.ids().await);
    assert!((0..next).all(|id| stored.contains(&id)), "{stored:?}");
    let injected = service.workspace.injected_faults();
    for kind in kinds {
        assert!(injected.contains(&format!("ingest {kind}")), "{kind}");
    }
}
