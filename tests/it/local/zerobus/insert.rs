//! The REST API.

use serde_json::{Value, json};

use super::client::{Service, TABLE, http};

const JSON: &str = "application/json";

#[tokio::test]
async fn an_array_is_stored_whole_or_not_at_all() {
    let mut service = Service::with_table("id INT NOT NULL").await;
    service.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT small CHECK (id < 100)")).await;
    let too_large = format!(r#"[{{"id":3{}}}]"#, " ".repeat(10 << 20));
    let cases = [
        (JSON, r#"[{"id":1},{"id":2}]"#, 200, None),
        (JSON, r#"[{"id":3},{"id":"4"}]"#, 400, Some("INVALID_PARAMETER_VALUE")),
        (JSON, r#"[{"id":3},{"id":100}]"#, 400, Some("INVALID_PARAMETER_VALUE")),
        (JSON, r#"{"id":3}"#, 400, Some("INVALID_PARAMETER_VALUE")),
        (JSON, &too_large, 400, Some("OUT_OF_RANGE")),
        ("text/plain", r#"[{"id":3}]"#, 415, Some("INVALID_PARAMETER_VALUE")),
    ];
    for (content_type, body, status, code) in cases {
        assert_eq!(insert(&service, content_type, body).await, (status, json!(code)), "{body:.40}");
    }
    service.script(json!({"rules": [{"on": "insert", "do": "throttle"}]}));
    assert_eq!(insert(&service, JSON, r#"[{"id":3}]"#).await.0, 429);
    service.token = service.workspace.token().into();
    assert_eq!(insert(&service, JSON, r#"[{"id":3}]"#).await.0, 401);
    assert_eq!(service.ids().await, [1, 2]);
}

async fn insert(service: &Service, content_type: &str, body: &str) -> (u16, Value) {
    let request = http().post(format!("{}/zerobus/v1/tables/{TABLE}/insert", service.endpoint()));
    let request = request.bearer_auth(&service.token).header("content-type", content_type);
    let reply = request.body(body.to_owned()).send().await.unwrap();
    (reply.status().as_u16(), reply.json::<Value>().await.unwrap()["error_code"].take())
}
