//! `COPY INTO`, answered at once with the row counts of the files that it names.

use std::sync::atomic::Ordering::Relaxed;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::lock;
use crate::rest::Shared;

pub(crate) async fn submit(
    State(counter): Shared,
    Json(request): Json<Value>,
) -> Result<Json<Value>, (StatusCode, &'static str)> {
    let sql = request["statement"].as_str().filter(|sql| sql.starts_with("COPY INTO"));
    let sql = sql.ok_or((StatusCode::BAD_REQUEST, "this server only knows COPY INTO"))?;
    let literals = Vec::from_iter(sql.split('\'').skip(1).step_by(2));
    let folder = literals.first().map_or("", |folder| folder.trim_end_matches('/'));
    let files = lock(&counter.files);
    let rows = literals.iter().filter_map(|name| files.get(&format!("{folder}/{name}"))).sum();
    counter.rows.fetch_add(rows, Relaxed);

    let mut statements = lock(&counter.statements);
    let id = statements.len().to_string();
    statements.push(rows);
    Ok(Json(json!({"statement_id": id, "status": {"state": "PENDING"}})))
}

pub(crate) async fn status(
    State(counter): Shared,
    Path(id): Path<usize>,
) -> Result<Json<Value>, StatusCode> {
    let rows = lock(&counter.statements).get(id).ok_or(StatusCode::NOT_FOUND)?.to_string();
    let columns = ["num_affected_rows", "num_inserted_rows", "num_skipped_corrupt_files"]
        .map(|name| json!({"name": name, "type_name": "LONG", "type_text": "BIGINT"}));
    Ok(Json(json!({
        "statement_id": id.to_string(),
        "status": {"state": "SUCCEEDED"},
        "manifest": {"schema": {"columns": columns}, "total_row_count": 1},
        "result": {"chunk_index": 0, "row_count": 1, "data_array": [[rows, rows, "0"]]},
    })))
}
