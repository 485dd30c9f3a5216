//! The REST API: an array of JSON records, stored all or not at all.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{self, Path};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use serde_json::value::RawValue;
use tonic::{Code, Status};

use super::decode::{Decoder, Payload};
use super::destination::Caller;
use super::status::{Result, blocking, invalid};
use crate::state::State;

pub(super) const PATH: &str = "/zerobus/v1/tables/{table}/insert";

pub(super) async fn handle(
    extract::State(state): extract::State<Arc<State>>,
    Path(table): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    if content_type.and_then(|it| it.split(';').next()) != Some("application/json") {
        let status = Status::invalid_argument("The content type must be application/json.");
        return (StatusCode::UNSUPPORTED_MEDIA_TYPE, refusal(&status)).into_response();
    }
    let inserted = blocking(move || {
        let body = body.map_err(|rejection| Status::out_of_range(rejection.body_text()))?;
        insert(&state, &headers, &table, &body)
    });
    inserted.await.map_or_else(|status| refusal(&status), |()| Json(json!({})).into_response())
}

fn insert(state: &Arc<State>, headers: &HeaderMap, table: &str, body: &[u8]) -> Result<()> {
    let destination = Caller::authenticate(state, headers)?.open(state, Some(table))?;
    let Ok(records) = serde_json::from_slice::<Vec<&RawValue>>(body) else {
        invalid!("The body must be a JSON array of objects.");
    };
    let records = Payload::Json(records.into_iter().map(RawValue::to_string).collect());
    let rows = Decoder::json(destination.opened.columns()).decode(&records)?;
    destination.append(&[rows], None)?.map_err(|violation| violation.status)
}

fn refusal(status: &Status) -> Response {
    let (http, code) = match status.code() {
        Code::InvalidArgument => (StatusCode::BAD_REQUEST, "INVALID_PARAMETER_VALUE"),
        Code::OutOfRange => (StatusCode::BAD_REQUEST, "OUT_OF_RANGE"),
        Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "UNAUTHENTICATED"),
        Code::PermissionDenied => (StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
        Code::NotFound => (StatusCode::NOT_FOUND, "NOT_FOUND"),
        Code::Unimplemented => (StatusCode::NOT_IMPLEMENTED, "NOT_IMPLEMENTED"),
        Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "TEMPORARILY_UNAVAILABLE"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_ERROR"),
    };
    (http, Json(json!({"error_code": code, "message": status.message()}))).into_response()
}
