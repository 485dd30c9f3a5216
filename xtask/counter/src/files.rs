//! Uploads, of which only the row count in the Parquet footer is kept.

use std::collections::VecDeque;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use futures::TryStreamExt;
use parquet::file::metadata::ParquetMetaDataReader;

use crate::lock;
use crate::rest::Shared;

/// More than the largest footer that bricksink writes.
const TAIL_BYTES: usize = 2 << 20;

pub(crate) async fn upload(
    State(counter): Shared,
    Path(path): Path<String>,
    body: Body,
) -> Result<StatusCode, (StatusCode, String)> {
    if let Some(folder) = &counter.keep {
        let kept = crate::keep::write(folder, &path, body).await;
        kept.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        return Ok(StatusCode::NO_CONTENT);
    }
    let rows =
        count_rows(body).await.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    lock(&counter.files).insert(format!("/{path}"), rows);
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) async fn delete(State(counter): Shared, Path(path): Path<String>) -> StatusCode {
    match lock(&counter.files).remove(&format!("/{path}")) {
        Some(_) => StatusCode::NO_CONTENT,
        None => StatusCode::NOT_FOUND,
    }
}

async fn count_rows(body: Body) -> anyhow::Result<u64> {
    let mut parts = body.into_data_stream();
    let (mut tail, mut held) = (VecDeque::<Bytes>::new(), 0);
    while let Some(part) = parts.try_next().await? {
        held += part.len();
        tail.push_back(part);
        while let Some(dropped) = tail.pop_front_if(|first| held - first.len() >= TAIL_BYTES) {
            held -= dropped.len();
        }
    }
    let tail = Bytes::from(tail.make_contiguous().concat());
    let footer = ParquetMetaDataReader::new().parse_and_finish(&tail)?;
    Ok(footer.file_metadata().num_rows().try_into()?)
}
