//! The corners of the REST APIs that a client can get wrong.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Local, STATEMENTS, VOLUME, assert_failed_with};

const TABLES: &str = "/api/2.1/unity-catalog/tables";

#[tokio::test]
async fn only_issued_tokens_open_the_workspace() {
    let local = Local::with(&[]).await;
    let host = local.workspace.host();
    let ask = async |secret: &str| -> Value {
        let request = local.http.post(format!("{host}/oidc/v1/token"));
        let form = [("grant_type", "client_credentials"), ("scope", "all-apis")];
        let request = request.basic_auth(local.workspace.client_id(), Some(secret)).form(&form);
        request.send().await.unwrap().json().await.unwrap()
    };
    assert_eq!(ask("wrong").await["error"], "invalid_client");
    let issued = ask(local.workspace.client_secret()).await;
    let token = issued["access_token"].as_str().unwrap();
    let me = "/api/2.0/preview/scim/v2/Me";
    for (path, token, status) in
        [(me, token, 200), (me, "wrong", 401), ("/local/v1/faults", token, 401)]
    {
        let reply =
            local.http.get(format!("{host}{path}")).bearer_auth(token).send().await.unwrap();
        assert_eq!(reply.status(), status, "{path}");
    }
}

#[tokio::test]
async fn files_answer_with_the_documented_statuses() {
    let local = Local::with(&[]).await;
    for (name, status) in
        [("a/f", 204), ("a/f", 204), ("a/f?overwrite=false", 409), ("a/f/g", 409), ("a", 409)]
    {
        assert_eq!(
            local.upload(name, "0123456789").send().await.unwrap().status(),
            status,
            "{name}"
        );
    }
    let part = local.request(Method::GET, &format!("/api/2.0/fs/files{VOLUME}/a/f"));
    let part = part.header("range", "bytes=2-4").send().await.unwrap();
    assert_eq!((part.status().as_u16(), &*part.text().await.unwrap()), (206, "234"));
    let steps = [
        (Method::HEAD, "files", "a/f", 200),
        (Method::GET, "files", "a", 404),
        (Method::GET, "files", "..%2F..%2F..%2F..%2Fworkspace.json", 400),
        (Method::PUT, "directories", "a/f", 409),
        (Method::DELETE, "directories", "a", 400),
        (Method::DELETE, "files", "a/f", 204),
        (Method::DELETE, "files", "a/f", 404),
        (Method::DELETE, "directories", "a", 204),
        (Method::GET, "directories", "a", 404),
    ];
    for (method, api, name, status) in steps {
        let path = format!("/api/2.0/fs/{api}{VOLUME}/{name}");
        assert_eq!(local.status(method.clone(), &path).await, status, "{method} {path}");
    }
    let elsewhere = local.request(Method::PUT, "/api/2.0/fs/files/Volumes/main/default/nope/f");
    assert_eq!(elsewhere.body("x").send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn a_failed_statement_is_http_200_and_a_bad_request_is_not() {
    let local = Local::with(&[]).await;
    let status = local.outcome(&local.submit("SELECT * FROM nope").await).await;
    assert_failed_with(&status, "[TABLE_OR_VIEW_NOT_FOUND]");
    assert_eq!(
        (&status["sql_state"], &status["error"]["error_code"]),
        (&json!("42P01"), &json!("BAD_REQUEST"))
    );
    for bad in [
        json!({"wait_timeout": "3s"}),
        json!({"format": "ARROW_STREAM"}),
        json!({"disposition": "X"}),
    ] {
        assert_eq!(local.submission("SELECT 1", bad).send().await.unwrap().status(), 400);
    }
    assert_eq!(local.status(Method::GET, &format!("{STATEMENTS}/unknown")).await, 404);
    assert_eq!(local.workspace.statements(), ["SELECT * FROM nope"]);
}

#[tokio::test]
async fn parameters_stay_values_and_cells_are_text() {
    let local = Local::with(&["CREATE SCHEMA s", "CREATE TABLE s.t AS SELECT 1 AS n"]).await;
    let parameters = json!([
        {"name": "table", "value": "t"},
        {"name": "text", "value": "'; ${x} \\"},
        {"name": "number", "value": "2", "type": "INT"},
        {"name": "nothing"},
    ]);
    let query = "SELECT :text, n + :number, :nothing, array(true) FROM IDENTIFIER(:table)";
    let reply = local.execute(query, json!({"schema": "s", "parameters": parameters})).await;
    assert_eq!(reply["result"]["data_array"], json!([["'; ${x} \\", "3", null, r#"["true"]"#]]));
}

#[tokio::test]
async fn results_come_in_chunks_and_say_when_they_are_cut() {
    let local = Local::with(&[]).await;
    let query = "SELECT id FROM range(2500)";
    let reply = local.execute(query, json!({"row_limit": 1001})).await;
    assert_eq!(reply["manifest"]["truncated"], true);
    let last = local.get(reply["result"]["next_chunk_internal_link"].as_str().unwrap()).await;
    assert_eq!(
        (&last["data_array"], &last["next_chunk_index"]),
        (&json!([["1000"]]), &Value::Null)
    );

    let reply =
        local.execute(query, json!({"disposition": "EXTERNAL_LINKS", "format": "CSV"})).await;
    let link = reply["result"]["external_links"][0]["external_link"].as_str().unwrap();
    assert_eq!(local.http.get(link).bearer_auth("leaked").send().await.unwrap().status(), 400);
    let body = local.http.get(link).send().await.unwrap().text().await.unwrap();
    assert!(body.starts_with("id\n0\n1\n"), "{body}");

    let large = local.execute("SELECT repeat('x', 1000000) FROM range(27)", json!({})).await;
    assert_failed_with(&large["status"], "Inline byte limit exceeded");
}

#[tokio::test]
async fn the_catalog_shows_constraints_and_a_new_id_for_a_new_table() {
    let create = "CREATE TABLE t (code VARCHAR(3) NOT NULL)";
    let local =
        Local::with(&[create, r"ALTER TABLE t ADD CONSTRAINT Odd CHECK (`code` <> 'a\'b')"]).await;
    let table = local.get(&format!("{TABLES}/main.default.t")).await;
    assert_eq!(table["properties"]["delta.constraints.odd"], r"`code` <> 'a\'b'");
    let column: Value =
        serde_json::from_str(table["columns"][0]["type_json"].as_str().unwrap()).unwrap();
    let metadata = json!({"__CHAR_VARCHAR_TYPE_STRING": "varchar(3)"});
    assert_eq!(
        column,
        json!({"name": "code", "type": "string", "nullable": false, "metadata": metadata})
    );
    local.sql("DROP TABLE t").await;
    assert_eq!(local.status(Method::GET, &format!("{TABLES}/main.default.t")).await, 404);
    local.sql(create).await;
    assert_ne!(local.get(&format!("{TABLES}/main.default.t")).await["table_id"], table["table_id"]);

    let list = format!("{TABLES}?catalog_name=main&schema_name=default&max_results=0");
    let first = local.get(&list).await;
    assert!(first["tables"].is_null());
    let second = local
        .get(&format!("{list}&page_token={}", first["next_page_token"].as_str().unwrap()))
        .await;
    assert_eq!(second["tables"][0]["full_name"], "main.default.t");
}
