use serde_json::json;

use super::{inject, stream, via_zerobus};
use crate::support::{Ran, Site, TABLE, id_lines};

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_work_is_a_usage_error() {
    let site = Site::with_table("id INT, grid ARRAY<ARRAY<INT>>").await;
    site.write("in.jsonl", id_lines([1]));
    let cases: [(&[&str], &str); 8] = [
        (&["--mode", "merge", "--key", "id"], "can only append"),
        (&["--create"], "cannot make a table"),
        (&["--map", "id=other"], "needs --via copy"),
        (&["--exactly-once", "--encoding", "arrow"], "no persistent streams"),
        (&["--passthrough", "--encoding", "arrow"], "sends JSON"),
        (&["--streams", "0"], "from 1 to"),
        (&["--encoding", "json", "--columns", "id STRING"], "does not fit"),
        (&[], "column grid"),
    ];
    for (options, words) in cases {
        stream(&site, &[&["in.jsonl"], options].concat()).await.expect(2).says(words);
    }
    site.load(&["in.jsonl", "--encoding", "json"]).await.expect(2).says("needs --via zerobus");
    assert_eq!(site.ids().await, [] as [i64; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_needs_an_endpoint_and_a_principal_but_no_warehouse_or_volume() {
    let site = Site::with_table("id INT").await;
    site.write("in.jsonl", id_lines([1]));
    let without = async |variables: &[&str]| {
        let mut command = site.load_command(&via_zerobus(&["in.jsonl"]));
        variables.iter().for_each(|variable| _ = command.env_remove(variable));
        Ran::of(command.spawn().unwrap()).await
    };
    without(&["DATABRICKS_HOST"]).await.expect(2).says("host is not set");
    without(&["BRICKSINK_ZEROBUS_ENDPOINT"]).await.expect(2).says("zerobus_endpoint is not set");
    without(&["DATABRICKS_CLIENT_ID"]).await.expect(2).says("client_id is not set");
    without(&["DATABRICKS_CLIENT_SECRET"]).await.expect(2).says("client_secret is not set");
    without(&["DATABRICKS_WAREHOUSE_ID", "BRICKSINK_VOLUME"]).await.expect(0).counts([1, 0, 0]);

    // The routes share their memory of files.
    site.load(&["in.jsonl"]).await.expect(0).counts([0, 0, 0]);
    assert_eq!(site.ids().await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_named_connection_does_not_borrow_the_endpoint_of_another_workspace() {
    let (site, other) = (Site::new().await, Site::with_table("id INT").await);
    site.write("in.jsonl", id_lines([1]));
    let (host, id) = (other.workspace.host(), other.workspace.client_id());
    let secret = other.workspace.client_secret();
    let profile = format!("[other]\nhost = {host}\nclient_id = {id}\nclient_secret = {secret}\n");
    site.write(".databrickscfg", profile);
    let ran = stream(&site, &["in.jsonl", "--profile", "other"]).await;
    ran.expect(2).says("zerobus_endpoint is not set");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_given_avro_schema_holds_when_the_table_gains_a_column() {
    let site = Site::with_table("id BIGINT").await;
    let fields = json!([{"name": "id", "type": ["null", "long"]}]);
    site.write("row.avsc", json!({"type": "record", "name": "Row", "fields": fields}).to_string());
    site.write("in.jsonl", r#"{"id": 1, "added": "x"}"#);
    // The refusal makes the load read the table again.
    let alter = format!("ALTER TABLE {TABLE} ADD COLUMNS (added STRING)");
    let rules =
        json!([{"on": "ingest", "do": "sql", "sql": alter}, {"on": "ingest", "do": "refuse"}]);
    inject(&site, json!({"rules": rules}));
    let options = ["in.jsonl", "--schema", "row.avsc"];
    stream(&site, &options).await.expect(0).counts([1, 0, 0]);
    assert_eq!(site.rows().await, [json!({"id": 1, "added": null})]);

    stream(&site, &options).await.expect(2).says("added: not in the schema, STRING in the table");
}
