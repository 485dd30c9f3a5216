//! The catalog client against scripted replies.
#![expect(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

use bricksink_catalog::{Catalog, Constraint, Error, ErrorKind, Table, TableType};
use bricksink_http::testing::{Reply, ScriptedServer};
use bricksink_schema::Schema;
use serde_json::{Value, json};

fn get(rest: &str) -> String {
    format!("GET /api/2.1/unity-catalog/{rest}")
}

fn column(position: u32, name: &str, data_type: Value, nullable: bool) -> Value {
    let type_json = json!({"name": name, "type": data_type, "nullable": true, "metadata": {}});
    json!({"position": position, "nullable": nullable, "type_json": type_json.to_string()})
}

async fn look_up(reply: Reply) -> Result<Table, Error> {
    let server = ScriptedServer::start().await;
    server.expect(get("tables/c.s.t%3F"), reply);
    Catalog::new(server.client()).table(&"c.s.`T?`".parse().unwrap()).await
}

#[tokio::test]
async fn a_table_has_its_columns_in_order_and_its_constraints() {
    let tags = json!({"type": "array", "elementType": "string", "containsNull": true});
    let reply = Reply::json(json!({
        "table_id": "42",
        "table_type": "MANAGED",
        "data_source_format": "DELTA",
        "columns": [column(1, "tags", tags, true), column(0, "id", json!("long"), false)],
        "properties": {"delta.constraints.positive": "id > 0", "delta.appendOnly": "true"},
    }));
    let table = look_up(reply).await.unwrap();
    assert_eq!((&*table.id, table.table_type, table.is_delta()), ("42", TableType::Managed, true));
    assert_eq!(table.schema, Schema::from_ddl("id BIGINT NOT NULL, tags ARRAY<STRING>").unwrap());
    let positive = Constraint { name: "positive".into(), expression: "id > 0".into() };
    assert_eq!(table.constraints(), [positive]);
}

#[tokio::test]
async fn failures_name_the_table_and_the_remedy() {
    let odd = json!({"table_id": "1", "columns": [column(0, "a", json!("geography(4326)"), true)]});
    let cases = [
        (Reply::error(404, "TABLE_DOES_NOT_EXIST", "no"), ErrorKind::NotFound, "check the name"),
        (Reply::error(403, "PERMISSION_DENIED", "no"), ErrorKind::Permission, "and SELECT"),
        (Reply::json(odd), ErrorKind::UnsupportedSchema, "columns"),
    ];
    for (reply, kind, text) in cases {
        let error = look_up(reply).await.unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(
            error.to_string().contains("c.s.t?") && error.to_string().contains(text),
            "{error}"
        );
    }
}

#[tokio::test]
async fn lists_are_paged_and_sorted() {
    let server = ScriptedServer::start().await;
    let catalog = Catalog::new(server.client());
    let names = json!([{"name": "b"}, {"name": "a"}]);
    server.expect(get("catalogs?max_results=0"), Reply::json(json!({"next_page_token": "2"})));
    server.expect(
        get("catalogs?max_results=0&page_token=2"),
        Reply::json(json!({"catalogs": names})),
    );
    assert_eq!(catalog.catalogs().await.unwrap(), ["a", "b"]);
    server.expect(
        get("schemas?max_results=0&catalog_name=c"),
        Reply::json(json!({"schemas": names})),
    );
    assert_eq!(catalog.schemas("c").await.unwrap(), ["a", "b"]);

    let tables = json!([{"full_name": "c.s.b", "table_type": "NEW"}, {"full_name": "c.s.a", "table_type": "VIEW"}]);
    let in_schema = "max_results=0&catalog_name=c&schema_name=s";
    server.expect(get(&format!("tables?{in_schema}")), Reply::json(json!({"tables": tables})));
    let tables = catalog.tables("c", "s").await.unwrap();
    let types: Vec<_> = tables.iter().map(|table| table.table_type).collect();
    assert_eq!(types, [TableType::View, TableType::Other]);

    let volume = json!({"full_name": "c.s.v", "volume_type": "MANAGED"});
    server.expect(get(&format!("volumes?{in_schema}")), Reply::json(json!({"volumes": [volume]})));
    server.expect(get("volumes/c.s.v"), Reply::json(volume));
    let looked_up = catalog.volume(&"c.s.v".parse().unwrap()).await.unwrap();
    assert_eq!(catalog.volumes("c", "s").await.unwrap(), [looked_up]);
}
