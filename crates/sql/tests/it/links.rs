use std::time::Duration;

use bricksink_http::testing::{Reply, ScriptedServer};
use bricksink_sql::{ArrowResult, Error, ErrorKind, Statement, Warehouse};
use serde_json::{Value, json};

const CHUNKS: &str = "GET /api/2.0/sql/statements/s/result/chunks";

async fn query(server: &ScriptedServer, manifest: Value) -> Result<ArrowResult, Error> {
    server.expect("POST /api/2.0/sql/statements", Reply::json(json!({"statement_id": "s"})));
    let done = json!({"status": {"state": "SUCCEEDED"}, "manifest": manifest});
    server.expect("GET /api/2.0/sql/statements/s", Reply::json(done));
    let warehouse = Warehouse::new(server.client(), "w");
    let id = warehouse.submit_arrow(&Statement::new("SELECT")).await?;
    warehouse.wait_arrow(&id, Duration::from_secs(9)).await
}

fn link(storage: &ScriptedServer, path: &str, next: Option<u32>) -> Reply {
    let link = format!("{}{path}", storage.url());
    Reply::json(
        json!({"external_links": [{"external_link": link, "http_headers": {"x-key": "k"}, "next_chunk_index": next}]}),
    )
}

#[tokio::test]
async fn links_are_read_without_the_token_and_resumed_after_a_break() {
    let (server, storage) = (ScriptedServer::start().await, ScriptedServer::start().await);
    server.expect(format!("{CHUNKS}/0"), link(&storage, "/a?sig=1%2B", Some(1)));
    server.expect(format!("{CHUNKS}/0"), link(&storage, "/a?sig=2", Some(1)));
    server.expect(format!("{CHUNKS}/1"), link(&storage, "/b?sig=3", None));
    storage.expect("GET /a?sig=1%2B", Reply::status(200).with_body("first").with_cut_after(2));
    storage.expect("GET /a?sig=2", Reply::status(200).with_body("first"));
    storage.expect("GET /b?sig=3", Reply::status(200).with_body("second"));

    let mut result = query(&server, json!({"total_row_count": 2})).await.unwrap();
    let mut streams = Vec::new();
    while let Some(mut stream) = result.next_stream() {
        let mut bytes = Vec::new();
        while let Some(piece) = stream.next_piece().await.unwrap() {
            bytes.extend(piece);
        }
        streams.push(String::from_utf8(bytes).unwrap());
    }
    assert_eq!(streams, ["first", "second"]);
    assert_eq!(server.received()[0].json()["format"], "ARROW_STREAM");
    for request in storage.received() {
        assert_eq!((request.headers.get("authorization"), &*request.headers["x-key"]), (None, "k"));
    }
}

#[tokio::test]
async fn a_refused_link_is_not_shown() {
    let (server, storage) = (ScriptedServer::start().await, ScriptedServer::start().await);
    server.expect(format!("{CHUNKS}/0"), link(&storage, "/a?sig=hush", None));
    storage.expect("GET /a?sig=hush", Reply::status(403).with_body("no: /a?sig=hush"));
    let mut result = query(&server, json!({"total_row_count": 2})).await.unwrap();
    let error = format!("{:?}", result.next_stream().unwrap().next_piece().await.unwrap_err());
    assert!(error.contains("403") && !error.contains("hush"), "{error}");
}

#[tokio::test]
async fn a_truncated_result_is_refused_and_an_empty_one_has_no_streams() {
    let server = ScriptedServer::start().await;
    let error = query(&server, json!({"total_row_count": 2, "truncated": true})).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::IncompleteResult);
    assert!(query(&server, json!({"total_row_count": 0})).await.unwrap().next_stream().is_none());
}

#[tokio::test]
async fn a_lost_statement_is_found_by_its_tag() {
    let server = ScriptedServer::start().await;
    let history = "GET /api/2.0/sql/history/queries?filter_by.warehouse_ids=w&filter_by.statuses";
    let tagged = |id, value| json!({"query_id": id, "query_tags": [{"key": "k", "value": value}]});
    server.expect(format!("{history}=QUEUED"), Reply::json(json!({"res": [tagged("a", "v")]})));
    let running = json!({"res": [tagged("a", "v"), tagged("b", "other"), {"query_id": "c"}]});
    server.expect(format!("{history}=RUNNING"), Reply::json(running));
    server.expect(format!("{history}=QUEUED"), Reply::status(403));
    let warehouse: &dyn bricksink_sql::Compute = &Warehouse::new(server.client(), "w");
    assert_eq!(json!(warehouse.find_running("k", "v").await.unwrap()), json!(["a"]));
    assert_eq!(warehouse.find_running("k", "v").await.unwrap(), []);
}
