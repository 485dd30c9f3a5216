//! The Statement Execution API.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{HeaderMap, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::{DateTime, SecondsFormat};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{ApiError, Params, Reply, parse_body};
use super::{Routes, Shared, warehouses};
use crate::clock::now_millis;
use crate::data::{Field, Type};
use crate::failure::INTERNAL;
use crate::sql::Parameters;
use crate::sql::parse::parse_type;
use crate::state::State;
use crate::warehouse::{Disposition, Format, Job, Output, Progress, Shape, Statement};

const BASE: &str = "/api/2.0/sql/statements";
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_TAGS: usize = 20;
const LINK_LIFETIME_MILLIS: i64 = 15 * 60_000;

#[derive(Deserialize)]
struct Submission {
    warehouse_id: String,
    statement: String,
    catalog: Option<String>,
    schema: Option<String>,
    parameters: Option<Vec<Parameter>>,
    wait_timeout: Option<String>,
    on_wait_timeout: Option<OnTimeout>,
    query_tags: Option<Vec<Value>>,
    #[serde(flatten)]
    shape: Shape,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    value: Option<String>,
    r#type: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum OnTimeout {
    Continue,
    Cancel,
}

#[derive(Deserialize)]
struct Link {
    expires: i64,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route(BASE, post(submit))
        .route(&format!("{BASE}/"), post(submit))
        .route(&format!("{BASE}/{{id}}"), get(poll))
        .route(&format!("{BASE}/{{id}}/cancel"), post(cancel))
        .route(&format!("{BASE}/{{id}}/result/chunks/{{index}}"), get(chunk))
}

/// Stands for the cloud storage that external links point to.
pub(super) fn link_routes() -> Routes {
    Router::new().route("/results/{id}/{index}", get(follow_link))
}

async fn submit(state: Shared, body: Bytes) -> Reply {
    let submission: Submission = parse_body(&body)?;
    warehouses::require(&submission.warehouse_id)?;
    let wait = submission.wait_timeout.as_deref().unwrap_or("10s").strip_suffix('s');
    let Some(Ok(seconds @ (0 | 5..=50))) = wait.map(str::parse) else {
        return Err(ApiError::invalid("wait_timeout must be 0s, or from 5s to 50s."));
    };
    if !(1..=MAX_TEXT_BYTES).contains(&submission.statement.len()) {
        return Err(ApiError::invalid("The statement must have from 1 byte to 16 MiB."));
    }
    let shape = submission.shape;
    if shape.disposition == Disposition::Inline && shape.format != Format::JsonArray {
        return Err(ApiError::invalid("Disposition INLINE needs the format JSON_ARRAY."));
    }
    let parameters = parameters(submission.parameters.unwrap_or_default())?;
    let Submission { statement: text, catalog, schema, query_tags, .. } = submission;
    let tags = query_tags.into_iter().flatten().take(MAX_TAGS).collect();
    let statement =
        state.submit(Job { text, catalog, schema, parameters, settings: None }, tags, shape);
    if seconds == 0 {
        return describe(&state, &statement, Progress::Pending);
    }
    let waited = tokio::time::timeout(Duration::from_secs(seconds), statement.ended()).await;
    if waited.is_err() && submission.on_wait_timeout == Some(OnTimeout::Cancel) {
        statement.cancel();
        statement.ended().await;
    }
    describe(&state, &statement, statement.current())
}

async fn poll(state: Shared, Path(id): Path<String>) -> Reply {
    let statement = find(&state, &id)?;
    describe(&state, &statement, statement.current())
}

async fn cancel(state: Shared, Path(id): Path<String>) -> Reply {
    find(&state, &id)?.cancel();
    Ok(Json(json!({})))
}

async fn chunk(state: Shared, Path((id, index)): Path<(String, usize)>) -> Reply {
    describe_chunk(&state, &id, &*output_with_chunk(&state, &id, index)?, index).map(Json)
}

async fn follow_link(
    state: Shared,
    Path((id, index)): Path<(String, usize)>,
    Params(link): Params<Link>,
    headers: HeaderMap,
) -> Reply<Bytes> {
    if headers.contains_key(header::AUTHORIZATION) {
        return Err(ApiError::invalid("A signed link must not get an Authorization header."));
    }
    if link.expires < now_millis() {
        return Err(ApiError::new(403, "ACCESS_DENIED", "The link has expired."));
    }
    Ok(output_with_chunk(&state, &id, index)?.chunks[index].body.clone())
}

fn parameters(list: Vec<Parameter>) -> Reply<Parameters> {
    let typed = |parameter: Parameter| {
        let data_type = parse_type(parameter.r#type.as_deref().unwrap_or("STRING"))?;
        if data_type.is_nested() {
            return Err(ApiError::invalid(format!(
                "A parameter cannot have the type {data_type}."
            )));
        }
        Ok((parameter.name, (parameter.value, data_type)))
    };
    list.into_iter().map(typed).collect()
}

fn find(state: &State, id: &str) -> Reply<Arc<Statement>> {
    state
        .warehouse
        .find(id)
        .ok_or_else(|| ApiError::not_found(format!("The statement {id} was not found.")))
}

fn output_with_chunk(state: &State, id: &str, index: usize) -> Reply<Arc<Output>> {
    match find(state, id)?.current() {
        Progress::Succeeded(output) if index < output.chunks.len() => Ok(output),
        _ => Err(ApiError::not_found(format!("The statement {id} has no chunk {index}."))),
    }
}

fn describe(state: &State, statement: &Statement, progress: Progress) -> Reply {
    let mut reply = json!({"statement_id": statement.id});
    reply["status"]["state"] = Value::from(match progress {
        Progress::Pending => "PENDING",
        Progress::Running => "RUNNING",
        Progress::Canceled => "CANCELED",
        Progress::Closed => "CLOSED",
        Progress::Failed(failure) => {
            let code = if failure.class == INTERNAL { INTERNAL } else { "BAD_REQUEST" };
            let error = json!({"error_code": code, "message": failure.to_string()});
            reply["status"] = json!({"error": error, "sql_state": failure.sql_state()});
            "FAILED"
        }
        Progress::Succeeded(output) => {
            reply["manifest"] = manifest(&output);
            reply["result"] = describe_chunk(state, &statement.id, &output, 0)?;
            "SUCCEEDED"
        }
    });
    Ok(Json(reply))
}

fn manifest(output: &Output) -> Value {
    let column = |(position, field): (usize, &Field)| {
        let mut column = json!({
            "name": field.name,
            "position": position,
            "type_name": field.data_type.api_name(),
            "type_text": type_text(&field.data_type),
        });
        if let Type::Decimal(precision, scale) = field.data_type {
            column["type_precision"] = precision.into();
            column["type_scale"] = scale.into();
        }
        column
    };
    let columns: Vec<_> = output.fields.iter().enumerate().map(column).collect();
    json!({
        "format": output.shape.format,
        "schema": {"column_count": columns.len(), "columns": columns},
        "chunks": (0..output.chunks.len()).map(|index| extent(output, index)).collect::<Vec<_>>(),
        "total_chunk_count": output.chunks.len(),
        "total_row_count": output.chunks.iter().map(|chunk| chunk.rows).sum::<usize>(),
        "truncated": output.truncated,
    })
}

/// The type as Spark writes it in SQL, such as `STRUCT<id: BIGINT>`.
fn type_text(data_type: &Type) -> String {
    match data_type {
        Type::Array(element) => format!("ARRAY<{}>", type_text(element)),
        Type::Map(key, value) => format!("MAP<{}, {}>", type_text(key), type_text(value)),
        Type::Struct(fields) => {
            let field = |it: &Field| format!("{}: {}", it.quoted_name(), type_text(&it.data_type));
            format!("STRUCT<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string().to_uppercase(),
    }
}

fn extent(output: &Output, index: usize) -> Value {
    let chunk = &output.chunks[index];
    json!({"chunk_index": index, "row_offset": chunk.first_row, "row_count": chunk.rows})
}

fn describe_chunk(state: &State, id: &str, output: &Output, index: usize) -> Reply<Value> {
    let Some(chunk) = output.chunks.get(index) else { return Ok(json!({})) };
    let mut described = extent(output, index);
    let next = index + 1;
    if next < output.chunks.len() {
        described["next_chunk_index"] = next.into();
        described["next_chunk_internal_link"] = format!("{BASE}/{id}/result/chunks/{next}").into();
    }
    if output.shape.disposition == Disposition::Inline {
        described["data_array"] = parse_body(&chunk.body)?;
        return Ok(described);
    }
    let expires = now_millis() + LINK_LIFETIME_MILLIS;
    let expiration = DateTime::from_timestamp_millis(expires).unwrap_or_default();
    described["external_link"] =
        format!("{}/results/{id}/{index}?expires={expires}", state.host()).into();
    described["expiration"] = expiration.to_rfc3339_opts(SecondsFormat::Millis, true).into();
    described["byte_count"] = chunk.body.len().into();
    Ok(json!({"external_links": [described]}))
}
