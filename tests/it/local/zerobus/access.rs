//! Tokens, grants, and the tables that Zerobus cannot write to.

use tonic::Code;

use super::client::{Service, TABLE, id_batch, json_stream};
use super::wire::CreateIngestStreamRequest;

#[tokio::test]
async fn only_a_token_for_the_table_opens_a_stream() {
    let mut service = Service::with_table("id INT").await;
    service.sql("CREATE TABLE main.default.other (id INT)").await;
    service.aim_at("main.default.other").await;
    assert_eq!(service.refusal().await, Code::InvalidArgument, "header and request differ");
    service.table = TABLE.into();
    assert_eq!(service.refusal().await, Code::PermissionDenied);
    service.token = service.workspace.token().into();
    assert_eq!(service.refusal().await, Code::Unauthenticated);
}

#[tokio::test]
async fn a_revoked_grant_stops_tokens_new_streams_and_open_ones() {
    let service = Service::with_table("id INT").await;
    let stream = service.open_json().await;
    service.sql("REVOKE MODIFY ON CATALOG main FROM `bricksink-local`").await;

    assert_eq!(service.ask_for_token(TABLE).await["error"], "invalid_authorization_details");
    assert_eq!(service.refusal().await, Code::PermissionDenied);
    stream.ids(&[1]);
    assert_eq!(stream.outcome().await, (None, Code::PermissionDenied));
    assert_eq!(service.ids().await, [0; 0]);
}

#[tokio::test]
async fn a_stream_does_not_outlive_its_table() {
    let service = Service::with_table("id INT").await;
    let stream = service.open_json().await;
    service.sql(&format!("DROP TABLE {TABLE}")).await;
    assert_eq!(service.refusal().await, Code::NotFound);

    service.sql(&format!("CREATE TABLE {TABLE} (id INT)")).await;
    stream.batch(id_batch(0, &[1]));
    assert_eq!(stream.outcome().await, (None, Code::NotFound));
    assert_eq!(service.ids().await, [0; 0]);
}

#[tokio::test]
async fn some_tables_are_refused_when_a_stream_opens() {
    let mut service = Service::with_table("id INT").await;
    let cases = [
        ("a", "`größe` INT", Code::InvalidArgument),
        ("b", "s ARRAY<STRUCT<`a-b`: INT>>", Code::InvalidArgument),
        ("c-d", "id INT", Code::InvalidArgument),
        ("e", "id BIGINT GENERATED ALWAYS AS IDENTITY, n INT", Code::Unimplemented),
    ];
    for (name, columns, code) in cases {
        service.sql(&format!("CREATE TABLE main.default.`{name}` ({columns})")).await;
        service.aim_at(&format!("main.default.{name}")).await;
        let create = CreateIngestStreamRequest { table_name: None, ..json_stream() };
        assert_eq!(service.open(create).await.err().unwrap().code(), code, "{columns}");
    }
}
