//! `COPY INTO` and `MERGE`, answered at once with the row counts of the files that they read.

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
    let sql = request["statement"].as_str().unwrap_or_default();
    if sql.starts_with("SELECT") {
        let id = if sql.ends_with("LIMIT 0") { "select-none" } else { "select" };
        return Ok(Json(json!({"statement_id": id, "status": {"state": "PENDING"}})));
    }
    let literals = Vec::from_iter(sql.split('\'').skip(1).step_by(2));
    let folder = literals.iter().find(|literal| literal.starts_with("/Volumes/"));
    let folder = folder.ok_or((StatusCode::BAD_REQUEST, "the statement reads no staged files"))?;
    let is_read = |path: &str| {
        path.rsplit_once('/').is_some_and(|(parent, name)| {
            parent == folder.trim_end_matches('/')
                && (!sql.starts_with("COPY INTO") || literals.contains(&name))
        })
    };
    let rows =
        lock(&counter.files).iter().filter(|(path, _)| is_read(path)).map(|(_, rows)| rows).sum();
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
