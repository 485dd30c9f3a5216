//! Privileges of the service principal.

use reqwest::Method;
use serde_json::json;

use super::{Local, VOLUME, assert_failed_with, longs};

#[tokio::test]
async fn a_copy_names_each_privilege_that_it_lacks() {
    let local = Local::with(&["CREATE TABLE t (id BIGINT)"]).await;
    local.stage("f", vec![("id", longs(&[1]))]);
    let copy = format!("COPY INTO t FROM '{VOLUME}' FILEFORMAT = PARQUET");
    for privilege in ["USE CATALOG", "USE SCHEMA", "SELECT", "MODIFY", "READ VOLUME"] {
        local.sql(&format!("REVOKE {privilege} ON CATALOG main FROM `bricksink-local`")).await;
        let status = local.execute(&copy, json!({})).await["status"].take();
        assert_failed_with(&status, &format!("does not have {privilege} on"));
        assert_eq!(status["sql_state"], "42501");
        local.sql(&format!("GRANT {privilege} ON CATALOG main TO `bricksink-local`")).await;
    }
    assert_eq!(local.execute(&copy, json!({})).await["status"]["state"], "SUCCEEDED");
    local.sql("REVOKE WRITE VOLUME ON CATALOG main FROM `bricksink-local`").await;
    assert_eq!(local.upload("g", "x").send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn an_owner_needs_no_grant_and_shows_none() {
    let local = Local::with(&[
        "CREATE TABLE t (id INT)",
        "REVOKE ALL PRIVILEGES ON CATALOG main FROM `bricksink-local`",
        "GRANT USE CATALOG, USE SCHEMA ON CATALOG main TO `account users`",
        "GRANT MODIFY ON SCHEMA main.default TO `bricksink-local`",
    ])
    .await;
    let table = "/api/2.1/unity-catalog/tables/main.default.t";
    assert_eq!(local.status(Method::GET, table).await, 403);
    local.sql("ALTER TABLE t OWNER TO `bricksink-local`").await;
    assert_eq!(local.status(Method::GET, table).await, 200);
    let grants = local.get(&table.replace("tables", "effective-permissions/table")).await;
    let inherited = json!({"privilege": "MODIFY", "inherited_from_type": "SCHEMA", "inherited_from_name": "main.default"});
    assert_eq!(
        grants["privilege_assignments"],
        json!([{"principal": "bricksink-local", "privileges": [inherited]}])
    );
}
