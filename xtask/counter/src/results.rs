//! The answer to any `SELECT`: the rows of some Parquet files, as Arrow streams behind links.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use arrow_ipc::writer::StreamWriter;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use bricksink_schema::Schema;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::Counter;
use crate::rest::Shared;

const CHUNK_ROWS: usize = 16_384;

#[derive(Default)]
pub(crate) struct Results {
    chunks: Vec<Bytes>,
    rows: usize,
}

impl Results {
    pub(crate) fn read(files: &[PathBuf]) -> Result<Self> {
        let mut results = Self::default();
        for file in files {
            let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(file)?)?;
            for batch in reader.with_batch_size(CHUNK_ROWS).build()? {
                let batch = batch?;
                let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
                writer.write(&batch)?;
                results.chunks.push(writer.into_inner()?.into());
                results.rows += batch.num_rows();
            }
        }
        Ok(results)
    }
}

pub(crate) async fn all(State(counter): Shared) -> Json<Value> {
    status(&counter, "select", counter.results.rows)
}

pub(crate) async fn none(State(counter): Shared) -> Json<Value> {
    status(&counter, "select-none", 0)
}

fn status(counter: &Counter, id: &str, rows: usize) -> Json<Value> {
    let columns = counter.tables.values().take(1).flat_map(Schema::fields);
    let columns =
        columns.map(|it| json!({"name": it.name(), "type_text": it.data_type().to_string()}));
    Json(json!({
        "statement_id": id,
        "status": {"state": "SUCCEEDED"},
        "manifest": {"schema": {"columns": Value::from_iter(columns)}, "total_row_count": rows},
    }))
}

pub(crate) async fn link(
    State(counter): Shared,
    Path(chunk): Path<usize>,
    headers: HeaderMap,
) -> Json<Value> {
    let host = headers.get("host").and_then(|host| host.to_str().ok()).unwrap_or_default();
    let next = Some(chunk + 1).filter(|next| *next < counter.results.chunks.len());
    let link = format!("http://{host}/counter/chunks/{chunk}");
    Json(json!({"external_links": [{"external_link": link, "next_chunk_index": next}]}))
}

pub(crate) async fn chunk(
    State(counter): Shared,
    Path(chunk): Path<usize>,
) -> Result<Bytes, StatusCode> {
    counter.results.chunks.get(chunk).cloned().ok_or(StatusCode::NOT_FOUND)
}
