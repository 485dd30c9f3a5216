use std::time::Duration;

use bricksink_http::testing::{Reply, ScriptedServer};
use bricksink_sql::{Compute, ErrorKind, Statement, StatementId, Warehouse};
use serde_json::{Value, json};

const SUBMIT: &str = "POST /api/2.0/sql/statements";
const POLL: &str = "GET /api/2.0/sql/statements/s1";
const LIMIT: Duration = Duration::from_secs(60);

async fn start() -> (ScriptedServer, Warehouse) {
    let server = ScriptedServer::start().await;
    let warehouse = Warehouse::new(server.client(), "/sql/1.0/warehouses/w1");
    (server, warehouse)
}

fn in_state(state: &str) -> Reply {
    Reply::json(json!({"statement_id": "s1", "status": {"state": state}}))
}

fn succeeded(mut manifest: Value, result: Value) -> Reply {
    manifest["schema"] = json!({"columns": [{"name": "num_affected_rows", "type_text": "BIGINT"}]});
    Reply::json(json!({"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": result}))
}

#[tokio::test]
async fn a_statement_is_submitted_without_waiting_and_then_polled() {
    let (server, warehouse) = start().await;
    server.expect(SUBMIT, in_state("PENDING"));
    for reply in [in_state("PENDING"), Reply::status(502), in_state("RUNNING")] {
        server.expect(POLL, reply);
    }
    server.expect(POLL, succeeded(json!({}), json!({"data_array": [["12"]]})));
    let statement = Statement::new("DELETE :a :b")
        .with_parameter("a", None)
        .with_typed_parameter("b", Some("7"), "INT")
        .with_tag("batch", "3");
    let result = warehouse.execute(&statement, LIMIT).await.unwrap();

    assert_eq!((result.count("num_affected_rows"), result.count("other")), (Some(12), None));
    assert_eq!(json!(result.id), json!("s1"));
    let expected = json!({
        "warehouse_id": "w1",
        "statement": "DELETE :a :b",
        "wait_timeout": "0s",
        "parameters": [{"name": "a", "type": "STRING"}, {"name": "b", "value": "7", "type": "INT"}],
        "query_tags": [{"key": "batch", "value": "3"}],
    });
    assert_eq!(server.received()[0].json(), expected);
}

#[tokio::test]
async fn a_failed_submit_is_in_doubt_only_if_it_may_have_arrived() {
    let (server, warehouse) = start().await;
    let cases = [
        (Reply::hang_up(), ErrorKind::InDoubt),
        (Reply::status(503).with_header("retry-after", "1"), ErrorKind::InDoubt),
        (Reply::status(429).with_header("retry-after", "999"), ErrorKind::Unavailable),
        (Reply::status(403), ErrorKind::Permission),
        (Reply::status(404), ErrorKind::Setup),
    ];
    for (reply, kind) in cases {
        server.expect(SUBMIT, reply);
        let error = warehouse.submit(&Statement::new("INSERT")).await.unwrap_err();
        assert_eq!((error.kind(), error.may_still_run()), (kind, kind == ErrorKind::InDoubt));
    }
    server.expect(SUBMIT, Reply::hang_up()).expect(SUBMIT, in_state("PENDING"));
    warehouse.submit(&Statement::new("SELECT").with_repeatable(true)).await.unwrap();
}

#[tokio::test]
async fn an_ended_statement_is_told_from_one_that_we_lost_sight_of() {
    let (server, warehouse) = start().await;
    let error = json!({"error_code": "BAD_REQUEST", "message": "no"});
    let failed = json!({"status": {"state": "FAILED", "sql_state": "23001", "error": error}});
    let cases = [
        (vec![Reply::json(failed)], ErrorKind::BadRow, false),
        (vec![in_state("CANCELED")], ErrorKind::Cancelled, false),
        (vec![Reply::status(404)], ErrorKind::InDoubt, false),
        (vec![Reply::status(503); 3], ErrorKind::InDoubt, true),
        (vec![Reply::status(403)], ErrorKind::Permission, true),
    ];
    for (replies, kind, may_still_run) in cases {
        for reply in replies {
            server.expect(POLL, reply);
        }
        let error = warehouse.wait(&StatementId::new("s1"), LIMIT).await.unwrap_err();
        assert_eq!((error.kind(), error.may_still_run()), (kind, may_still_run));
    }
}

#[tokio::test]
async fn closed_after_a_cancel_means_that_it_succeeded() {
    let (server, warehouse) = start().await;
    server.expect(POLL, in_state("RUNNING")).expect(POLL, in_state("CLOSED"));
    server.expect("POST /api/2.0/sql/statements/s1/cancel", Reply::status(200));
    let result = warehouse.wait(&StatementId::new("s1"), Duration::ZERO).await.unwrap();
    assert_eq!(result.first, None);
}

#[tokio::test]
async fn a_query_gives_all_its_chunks_or_an_error() {
    let (server, warehouse) = start().await;
    let query = async |reply| {
        server.expect(SUBMIT, in_state("PENDING")).expect(POLL, reply);
        warehouse.query(&Statement::new("SELECT"), LIMIT).await.map_err(|error| error.kind())
    };
    server.expect(format!("{POLL}/result/chunks/1"), Reply::json(json!({"data_array": [[null]]})));
    let first = json!({"data_array": [["1"]], "next_chunk_index": 1});
    let rows = query(succeeded(json!({"total_row_count": 2}), first)).await;
    assert_eq!(rows, Ok(vec![vec![Some("1".into())], vec![None]]));
    assert_eq!(query(succeeded(json!({"total_row_count": 0}), json!({}))).await, Ok(vec![]));

    let part = |manifest| succeeded(manifest, json!({"data_array": [["1"]]}));
    let short = part(json!({"total_row_count": 2}));
    for reply in [part(json!({"truncated": true})), short, in_state("CLOSED")] {
        assert_eq!(query(reply).await, Err(ErrorKind::IncompleteResult));
    }
}

#[tokio::test]
async fn warehouses_are_listed() {
    let server = ScriptedServer::start().await;
    let list = json!({"warehouses": [{"id": "w1", "name": "Small", "state": "STOPPED"}]});
    server.expect("GET /api/2.0/sql/warehouses", Reply::json(list));
    let warehouses = Warehouse::list(&server.client()).await.unwrap();
    assert_eq!((&*warehouses[0].id, &*warehouses[0].state), ("w1", "STOPPED"));
}
