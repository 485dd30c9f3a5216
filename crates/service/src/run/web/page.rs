//! The status page, and the calls that its script makes.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use bricksink_sink::blocking;
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;

use super::{Shared, Watched};
use crate::run::logs::Line;
use crate::run::metrics::SpoolSize;
use crate::run::status::{CAPTURED_RECORDS, Report};
use crate::run::{Supervised, test_record};

/// Even if a record's text did reach the page as markup, it could run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Serialize)]
struct PipelineReport<'a> {
    name: &'a str,
    description: Option<&'a String>,
    source: String,
    sink: String,
    tags: &'a [String],
    #[serde(flatten)]
    work: Report,
    #[serde(flatten)]
    spool: SpoolSize,
    logs: VecDeque<Line>,
}

pub(super) fn routes() -> Router<Arc<Watched>> {
    let file = |kind: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], text))
    };
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("page.html")))
        .route("/page.js", file("text/javascript; charset=utf-8", include_str!("page.js")))
        .route("/page.css", file("text/css; charset=utf-8", include_str!("page.css")))
        .route("/api/pipelines", get(pipelines))
        .route("/api/pipelines/{name}/capture", get(capture))
        .route("/api/pipelines/{name}/test", post(test))
        .layer(middleware::map_response(harden))
}

async fn harden(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn pipelines(State(watched): Shared) -> Result<Response, StatusCode> {
    let reports = move || {
        let reports = watched.pipelines.iter().map(|pipeline| {
            let Supervised { plan, status } = &**pipeline;
            PipelineReport {
                name: &plan.name,
                description: plan.description.as_ref().or(plan.sink.description.as_ref()),
                source: plan.source.endless.describe(),
                sink: plan.sink.target.describe(),
                tags: &plan.sink.tags,
                work: status.report(),
                spool: SpoolSize::of(status),
                logs: watched.logs.of(&plan.name),
            }
        });
        Ok(Json(Vec::from_iter(reports)).into_response())
    };
    blocking(reports).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}

/// Each event is one record, as a JSON string.
async fn capture(
    State(watched): Shared,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, StatusCode> {
    let records = stream::unfold(watched.find(&name)?.status.capture(), |mut records| async {
        loop {
            match records.recv().await {
                Ok(record) => return Some((Event::default().json_data(record), records)),
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    });
    // Browsers report the stream as open only once something has come.
    let opening = stream::iter([Ok(Event::default().comment("capturing"))]);
    Ok(Sse::new(opening.chain(records.take(CAPTURED_RECORDS))).keep_alive(KeepAlive::default()))
}

async fn test(
    State(watched): Shared,
    Path(name): Path<String>,
    record: Bytes,
) -> Result<Response, StatusCode> {
    Ok(match test_record::send(&watched.find(&name)?.plan, record).await {
        Ok(()) => Json(json!({ "delivered": true })).into_response(),
        Err(error) => {
            (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({ "error": error.with_causes() })))
                .into_response()
        }
    })
}

impl Watched {
    fn find(&self, name: &str) -> Result<&Arc<Supervised>, StatusCode> {
        self.pipelines
            .iter()
            .find(|pipeline| pipeline.plan.name == name)
            .ok_or(StatusCode::NOT_FOUND)
    }
}
