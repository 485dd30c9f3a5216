//! The REST routes that a load uses, and the benchmark's own under `/counter`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Counter, catalog, files, results, statements};

pub(crate) type Shared = State<Arc<Counter>>;

pub(crate) async fn serve(listener: TcpListener, counter: Arc<Counter>) -> anyhow::Result<()> {
    let token =
        async || Json(json!({"access_token": "t", "token_type": "Bearer", "expires_in": 3600}));
    let empty = async || Json(json!({}));
    let router = Router::new()
        .route("/oidc/v1/token", post(token))
        .route("/api/2.1/unity-catalog/tables/{name}", get(catalog::table))
        .route("/api/2.1/unity-catalog/volumes/{name}", get(catalog::volume))
        .route("/api/2.0/fs/files/{*path}", put(files::upload).delete(files::delete))
        .route("/api/2.0/fs/directories/{*path}", get(empty).put(empty).delete(empty))
        .route("/api/2.0/sql/statements", post(statements::submit))
        .route("/api/2.0/sql/statements/{id}", get(statements::status))
        .route("/api/2.0/sql/statements/select", get(results::all))
        .route("/api/2.0/sql/statements/select-none", get(results::none))
        .route("/api/2.0/sql/statements/select/result/chunks/{chunk}", get(results::link))
        .route("/counter/chunks/{chunk}", get(results::chunk))
        .layer(middleware::from_fn_with_state(counter.clone(), refuse_when_down))
        .route("/counter/down/{is_down}", post(set_down))
        .route("/counter/take-rows", post(take_rows))
        .with_state(counter);
    // Without this, small replies wait for the client's delayed acknowledgement.
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}

async fn refuse_when_down(State(counter): Shared, request: Request, next: Next) -> Response {
    if counter.is_down.load(Relaxed) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    next.run(request).await
}

async fn set_down(State(counter): Shared, Path(is_down): Path<bool>) -> Json<bool> {
    Json(counter.is_down.swap(is_down, Relaxed))
}

async fn take_rows(State(counter): Shared) -> Json<Value> {
    Json(counter.rows.swap(0, Relaxed).into())
}
