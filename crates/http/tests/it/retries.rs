use std::time::Duration;

use bricksink_http::Disposition::{OutcomeUnknown, Permanent, Transient};
use bricksink_http::testing::{Reply, ScriptedServer};
use bricksink_http::{ErrorKind, Request, RetryPolicy};
use serde_json::{Value, json};

fn throttled(status: u16) -> Reply {
    Reply::status(status).with_header("retry-after", "0")
}

fn cut_reply() -> Reply {
    Reply::json(json!({"ok": true})).with_cut_after(3)
}

#[tokio::test]
async fn a_repeatable_call_gets_three_attempts() {
    let server = ScriptedServer::start().await;
    server.expect("GET /a", Reply::hang_up()).expect("GET /a", cut_reply());
    server.expect("GET /a", Reply::json(json!(7)));
    assert_eq!(server.client().json::<u8>(&Request::get("/a")).await.unwrap(), 7);

    for status in [500, 502, 503] {
        server.expect("GET /a", Reply::status(status));
    }
    let error = server.client().send(&Request::get("/a")).await.unwrap_err();
    assert_eq!((error.kind(), error.disposition()), (ErrorKind::Server, Transient));
    assert!(error.follows_lost_attempt());
}

#[tokio::test]
async fn a_post_that_may_have_arrived_is_not_sent_again() {
    let not_json = Reply::status(200).with_body("<html>");
    for reply in [Reply::hang_up(), cut_reply(), Reply::status(500), throttled(503), not_json] {
        let server = ScriptedServer::start().await;
        server.expect("POST /a", reply);
        let error = server.client().json::<Value>(&Request::post("/a")).await.unwrap_err();
        assert_eq!(error.disposition(), OutcomeUnknown, "{error}");
    }
}

#[tokio::test]
async fn a_post_that_was_turned_away_is_sent_again() {
    let server = ScriptedServer::start().await;
    server.expect("POST /a", throttled(429)).expect("POST /a", Reply::status(200));
    server.client().send(&Request::post("/a").with_json(&json!([1]))).await.unwrap();
    assert_eq!(server.received()[1].json(), json!([1]));
}

#[tokio::test]
async fn throttling_uses_up_no_attempt() {
    let server = ScriptedServer::start().await;
    for reply in [throttled(429), throttled(503), Reply::status(429), Reply::status(200)] {
        server.expect("GET /a", reply);
    }
    let once = server.client().retry_policy().with_attempts(1);
    server.client().with_retry_policy(once).send(&Request::get("/a")).await.unwrap();
}

#[tokio::test]
async fn throttling_past_the_limit_fails_at_once() {
    let server = ScriptedServer::start().await;
    server.expect("GET /a", Reply::status(429).with_header("retry-after", "301"));
    let error = server.client().send(&Request::get("/a")).await.unwrap_err();
    assert_eq!((error.kind(), error.disposition()), (ErrorKind::Throttled, Transient));
    assert_eq!(error.retry_after(), Some(Duration::from_secs(301)));
}

#[test]
fn the_default_policy_knows_an_outage_in_seconds_and_honours_retry_after() {
    let mut retries = RetryPolicy::default().start();
    let pauses: Vec<_> = std::iter::from_fn(|| retries.after_failure()).collect();
    assert_eq!(pauses.len(), 2);
    assert!(pauses.iter().sum::<Duration>() < Duration::from_secs(2));

    let minute = Duration::from_secs(60);
    let waits: Vec<_> = std::iter::from_fn(|| retries.after_throttling(Some(minute))).collect();
    assert_eq!(waits, [minute; 5]);
}

#[tokio::test]
async fn every_form_of_error_body_is_read() {
    use ErrorKind::*;
    let with_reason = r#"{"error_code":"X","message":"full","details":[{},{"reason":"WHY"}]}"#;
    let cases = [
        (404, r#"{"error_code":"GONE","message":"no table"}"#, NotFound, Some("GONE"), "no table"),
        (400, with_reason, BadRequest, Some("WHY"), "full"),
        (400, r#"{"error":"no such context"}"#, BadRequest, None, "no such context"),
        (403, r#"{"detail":"not yours","status":"403"}"#, PermissionDenied, None, "not yours"),
        (409, "ALREADY_EXISTS: taken", Conflict, Some("ALREADY_EXISTS"), "taken"),
        (412, "<html><title>Changed</title></html>", Conflict, None, "HTTP 412: Changed"),
        (501, "", BadRequest, None, "GET /a got HTTP 501"),
    ];
    let server = ScriptedServer::start().await;
    for (status, body, kind, code, text) in cases {
        server.expect("GET /a", Reply::status(status).with_body(body));
        let error = server.client().send(&Request::get("/a")).await.unwrap_err();
        assert_eq!((error.kind(), error.code(), error.disposition()), (kind, code, Permanent));
        assert!(error.to_string().ends_with(text), "{error}");
    }
}

#[tokio::test]
async fn an_empty_page_is_not_the_end_and_a_repeated_page_is_an_error() {
    let server = ScriptedServer::start().await;
    let page =
        |items: Value, token: &str| Reply::json(json!({"n": items, "next_page_token": token}));
    server
        .expect("GET /a", page(json!([1]), "b"))
        .expect("GET /a?page_token=b", page(Value::Null, "c"));
    server.expect("GET /a?page_token=c", page(json!([2]), ""));
    let list = || server.client().pages::<u8>(Request::get("/a"), "n").collect();
    assert_eq!(list().await.unwrap(), [1, 2]);

    server
        .expect("GET /a", page(json!([]), "b"))
        .expect("GET /a?page_token=b", page(json!([]), "b"));
    assert_eq!(list().await.unwrap_err().kind(), ErrorKind::InvalidReply);
}
