//! Uploads written to a folder, for the cases in which files are the result.

use std::io;
use std::path::Path;

use axum::body::Body;
use bytes::Bytes;
use futures::TryStreamExt;

pub(crate) async fn write(folder: &Path, path: &str, body: Body) -> io::Result<()> {
    if path.split('/').any(|part| matches!(part, "" | "..")) {
        return Err(io::Error::other("the path leaves the folder"));
    }
    let parts: Vec<Bytes> =
        body.into_data_stream().try_collect().await.map_err(io::Error::other)?;
    let path = folder.join(path);
    let write = move || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = std::fs::File::create_new(path)?;
        parts.iter().try_for_each(|part| io::Write::write_all(&mut file, part))
    };
    tokio::task::spawn_blocking(write).await?
}
