//! The query history.

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};

use super::reply::{ApiError, Params, Reply, page, page_start};
use super::{Routes, Shared};
use crate::catalog::PRINCIPAL;
use crate::warehouse::{Progress, Statement, WAREHOUSE_ID};

const DEFAULT_PAGE_SIZE: i64 = 100;
const MAX_PAGE_SIZE: i64 = 1000;

pub(super) fn routes() -> Routes {
    Router::new().route("/api/2.0/sql/history/queries", get(list))
}

/// Lists newest first. A page token is a position from the oldest, which new statements keep.
async fn list(state: Shared, Params(query): Params<Vec<(String, String)>>) -> Reply {
    let values =
        |key: &'static str| query.iter().filter(move |it| it.0 == key).map(|it| it.1.as_str());
    let allows =
        |key, value: &str| values(key).next().is_none() || values(key).any(|it| it == value);
    let number = |key, default| {
        values(key).next().map_or(Ok(default), str::parse::<i64>).map_err(ApiError::invalid)
    };
    let times = number("filter_by.query_start_time_range.start_time_ms", 0)?
        ..=number("filter_by.query_start_time_range.end_time_ms", i64::MAX)?;
    let size = number("max_results", DEFAULT_PAGE_SIZE)?;
    if !(1..=MAX_PAGE_SIZE).contains(&size) {
        return Err(ApiError::invalid(format!("max_results must be from 1 to {MAX_PAGE_SIZE}.")));
    }
    let mut statements = state.warehouse.statements();
    if let Some(token) = values("page_token").next() {
        statements.truncate(page_start(Some(token))?);
    }
    let mut found = statements.iter().enumerate().rev().filter(|(_, statement)| {
        times.contains(&statement.received_at)
            && allows("filter_by.warehouse_ids", WAREHOUSE_ID)
            && allows("filter_by.statement_ids", &statement.id)
            && allows("filter_by.statuses", status(&statement.current()))
    });
    let items =
        found.by_ref().take(size as usize).map(|(_, statement)| describe(statement)).collect();
    let token = found.next().map(|(position, _)| (position + 1).to_string());
    let more = token.is_some();
    let mut reply = page("res", items, token);
    reply["has_next_page"] = more.into();
    Ok(reply)
}

fn describe(statement: &Statement) -> Value {
    let progress = statement.current();
    let mut query = json!({
        "query_id": statement.id,
        "query_text": statement.text,
        "query_tags": statement.tags,
        "query_start_time_ms": statement.received_at,
        "status": status(&progress),
        "is_final": progress.is_final(),
        "user_name": PRINCIPAL,
        "warehouse_id": WAREHOUSE_ID,
    });
    if let Progress::Failed(failure) = progress {
        query["error_message"] = failure.to_string().into();
    }
    query
}

fn status(progress: &Progress) -> &'static str {
    match progress {
        Progress::Pending => "QUEUED",
        Progress::Running => "RUNNING",
        Progress::Succeeded(_) | Progress::Closed => "FINISHED",
        Progress::Failed(_) => "FAILED",
        Progress::Canceled => "CANCELED",
    }
}
