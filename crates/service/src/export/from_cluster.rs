//! Reading a result from a cluster.
//!
//! A command's own result is cut off at about a thousand rows, so the cluster writes the rows to a
//! volume instead. They go as JSON, because a runtime may shift old dates when it writes Parquet.

use bricksink_record::{
    BinaryText, Decoder, EpochUnit, Format, FormatOptions, Framer, Layout, Records, Rules,
};
use bricksink_schema::{DataType, Field, Schema, TableName};
use bricksink_sink::{Context, Error, ErrorKind, Result, random_name};
use bricksink_sql::{Cluster, Compute, quote_literal};
use bricksink_volumes::{VolumePath, Volumes};
use bytes::BytesMut;

use super::{NOT_RUN, Query, Rows, or_cancel, until_stopped};
use crate::Control;
use crate::cells::loosened;
use crate::workspace::{OrStop, Workspace};

/// By default Spark writes only milliseconds, and cuts the seconds off a zone's old offsets.
const JSON_OPTIONS: &str = "'timeZone' = 'UTC', 'compression' = 'none', \
    'timestampFormat' = 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', 'timestampNTZFormat' = 'yyyy-MM-dd HH:mm:ss.SSSSSS'";
const BLOCK_BYTES: usize = 1 << 20;
const LARGEST_ROW: usize = 256 << 20;
const UNREADABLE: &str = "could not read the result from the volume";

pub(super) async fn read(
    workspace: &Workspace,
    cluster: &Cluster,
    (query, volume): (&Query, &TableName),
    rows: Rows,
    control: &Control,
) -> Result<()> {
    query.columns.fields().iter().try_for_each(require_writable_keys)?;
    let folder = VolumePath::of_volume(volume.catalog(), volume.schema(), volume.name());
    let folder = folder
        .and_then(|top| top.join(&format!("bricksink-export-{}", random_name())))
        .or_stop(UNREADABLE)?;
    let sql = format!(
        "INSERT OVERWRITE DIRECTORY {} USING JSON OPTIONS ({JSON_OPTIONS}) {}",
        quote_literal(folder.as_str()),
        query.text
    );
    let volumes = Volumes::new(workspace.client.clone());
    let read = async {
        // Submitting can mean waiting for the cluster to start.
        let submitted = async { cluster.submit(&query.statement(sql)).await.or_stop(NOT_RUN) };
        let id = until_stopped(control, submitted).await?;
        let unwritten = format!("could not write the result to the volume {volume}");
        let ended = async { cluster.wait(&id, query.time_limit).await.or_stop(unwritten) };
        or_cancel(cluster, &id, control, ended).await?;
        for file in result_files(&volumes, &folder).await? {
            until_stopped(control, read_file(&volumes, &file, &query.columns, &rows)).await?;
        }
        Ok(())
    }
    .await;
    if let Err(error) = volumes.remove_all(&folder).await {
        tracing::warn!("could not remove {folder}, which may hold a copy of the result: {error}");
    }
    read
}

/// Spark writes such keys as the addresses of Java objects.
fn require_writable_keys(column: &Field) -> Result<()> {
    use DataType::{Array, Binary, Map, Struct};
    let has_odd_keys = |it: &DataType| matches!(it, Map { key, .. } if matches!(**key, Binary | Array { .. } | Map { .. } | Struct(_)));
    if column.data_type().contains(&has_odd_keys) {
        let message = format!(
            "a cluster cannot write the keys of the map in {}; use a warehouse",
            column.name()
        );
        return Err(Error::new(ErrorKind::Settings, message));
    }
    Ok(())
}

/// In the order of the rows. Databricks lists the files that count in `_committed_…`, and can leave
/// those of a failed task beside them.
async fn result_files(volumes: &Volumes, folder: &VolumePath) -> Result<Vec<VolumePath>> {
    #[derive(serde::Deserialize)]
    struct Committed {
        added: Vec<String>,
    }
    let all = volumes.list(folder).collect().await.or_stop(UNREADABLE)?;
    let mut names = Vec::from_iter(
        all.iter().map(|it| it.path.name().to_owned()).filter(|it| it.starts_with("part-")),
    );
    if let Some(list) = all.iter().find(|entry| entry.path.name().starts_with("_committed_")) {
        let (mut download, mut json) =
            (volumes.download(&list.path).await.or_stop(UNREADABLE)?, Vec::new());
        while let Some(piece) = download.chunk().await.or_stop(UNREADABLE)? {
            json.extend(piece);
        }
        names =
            serde_json::from_slice::<Committed>(&json).or_fail(ErrorKind::Input, UNREADABLE)?.added;
    }
    names.sort();
    names.iter().map(|name| folder.join(name).or_stop(UNREADABLE)).collect()
}

async fn read_file(
    volumes: &Volumes,
    file: &VolumePath,
    columns: &Schema,
    rows: &Rows,
) -> Result<()> {
    // A timestamp that is a map's key is written as a number.
    let (binary, epoch_unit) = (BinaryText::Base64, Some(EpochUnit::Microseconds));
    let rules = Rules { binary, epoch_unit, max_record_bytes: LARGEST_ROW, ..Rules::default() };
    let as_written = columns
        .fields()
        .iter()
        .map(|it| Field::new(it.name(), loosened(it.data_type(), &DataType::String)));
    let as_written = Schema::new(as_written.collect()).or_fail(ErrorKind::Input, UNREADABLE)?;
    let mut decoder = Decoder::new(&as_written, &Layout::JsonLines, &rules)
        .or_fail(ErrorKind::Input, UNREADABLE)?;
    let mut framer = Framer::new(
        &FormatOptions { format: Some(Format::JsonLines), ..FormatOptions::default() },
        &rules,
    );

    let (mut download, mut buffer) =
        (volumes.download(file).await.or_stop(UNREADABLE)?, BytesMut::new());
    loop {
        let piece = download.chunk().await.or_stop(UNREADABLE)?;
        buffer.extend_from_slice(piece.as_deref().unwrap_or_default());
        let at_end = piece.is_none();
        while (at_end || buffer.len() >= BLOCK_BYTES)
            && let Some(block) = framer
                .next_block(&mut buffer, at_end, 8192)
                .or_fail(ErrorKind::Input, UNREADABLE)?
        {
            let decoded =
                decoder.decode(&Records::Text(block.text)).or_fail(ErrorKind::Input, UNREADABLE)?;
            if let Some(reject) = decoded.rejects.first() {
                return Err(Error::new(
                    ErrorKind::Input,
                    format!("{UNREADABLE}: {}", reject.reason),
                ));
            }
            rows.send(decoded.batch).await?;
        }
        if at_end {
            return Ok(());
        }
    }
}
