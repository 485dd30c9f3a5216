//! The workspace's own API under `/local/v1`, for SQL as the administrator and for faults.
//! Faults never strike it. Its bearer token is the client secret.

use std::sync::Arc;

use axum::extract::{Path, Request};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::reply::{ApiError, Reply};
use super::{Routes, Shared};
use crate::answer::Answer;
use crate::state::State;
use crate::tokens::bearer;

pub(crate) const BASE: &str = "/local/v1";

pub(super) fn routes(state: &Arc<State>) -> Routes {
    let routes = Router::new()
        .route("/sql", post(sql))
        .route("/faults", get(report).put(set_faults))
        .route("/faults/{action}", post(act))
        .layer(from_fn_with_state(state.clone(), require_secret));
    Router::new().nest(BASE, routes)
}

async fn require_secret(state: Shared, request: Request, next: Next) -> Reply<Response> {
    if bearer(request.headers()) != Some(&state.identity.client_secret) {
        return Err(ApiError::new(
            401,
            "UNAUTHENTICATED",
            "Send the client secret as the bearer token.",
        ));
    }
    Ok(next.run(request).await)
}

async fn sql(state: Shared, text: String) -> Reply<Json<Answer>> {
    let answer = Answer::compute(state.0, text).await;
    answer.map(Json).map_err(|failure| ApiError::new(400, &failure.class, failure.message))
}

async fn report(state: Shared) -> Json<Value> {
    let faults = &state.faults;
    Json(
        json!({"held": faults.held(), "outage": faults.outage().is_some(), "injected": faults.injected()}),
    )
}

async fn set_faults(state: Shared, script: String) -> Reply {
    state.faults.set(script.parse().map_err(ApiError::invalid)?);
    Ok(report(state).await)
}

async fn act(state: Shared, Path(action): Path<String>) -> Reply {
    match action.as_str() {
        "release" => state.faults.release(),
        "start_outage" => state.faults.set_outage(true),
        "end_outage" => state.faults.set_outage(false),
        _ => {
            return Err(ApiError::not_found(
                "The actions are release, start_outage and end_outage.",
            ));
        }
    }
    Ok(report(state).await)
}
