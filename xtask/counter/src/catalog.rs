//! Unity Catalog look-ups.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bricksink_schema::{DataType, Field};
use serde_json::{Value, json};

use crate::rest::Shared;

pub(crate) async fn table(
    State(counter): Shared,
    Path(name): Path<String>,
) -> Result<Json<Value>, StatusCode> {
    let schema = counter.tables.get(&name).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({
        "catalog_name": "main",
        "schema_name": "default",
        "name": name.trim_start_matches("main.default."),
        "full_name": name,
        "table_id": name,
        "table_type": "MANAGED",
        "data_source_format": "DELTA",
        "columns": Value::from_iter(schema.fields().iter().enumerate().map(column)),
    })))
}

pub(crate) async fn volume(Path(name): Path<String>) -> Json<Value> {
    Json(json!({"full_name": name, "volume_type": "MANAGED"}))
}

fn column((position, field): (usize, &Field)) -> Value {
    let type_text = field.data_type().to_string();
    let type_name = match field.data_type() {
        DataType::TinyInt => "BYTE",
        DataType::SmallInt => "SHORT",
        DataType::BigInt => "LONG",
        _ => type_text.split(['<', '(']).next().unwrap_or_default(),
    };
    json!({
        "name": field.name(),
        "position": position,
        "nullable": field.is_nullable(),
        "type_name": type_name,
        "type_text": type_text,
        "type_json": field.to_type_json(),
    })
}
