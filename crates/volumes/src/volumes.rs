use std::path::Path;

use bricksink_http::{Client, ErrorKind as HttpKind, Request, Settings};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};

use crate::error::Action;
use crate::{Download, Entry, Error, ErrorKind, Listing, VolumePath};

/// The largest file that the Files API takes.
pub const MAX_FILE_BYTES: u64 = 5 << 30;

const PARALLEL_DELETES: usize = 8;

/// The volumes of one workspace.
#[derive(Clone, Debug)]
pub struct Volumes {
    client: Client,
}

/// What an upload does when the path is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// Replace the file.
    Overwrite,
    /// Fail with [`ErrorKind::AlreadyExists`], unless the file is this same upload, left by an
    /// attempt whose reply was lost.
    Fail,
}

/// What is known about a file without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileInfo {
    /// The size in bytes, if the server gave it.
    pub size: Option<u64>,
    /// When it was last written, as an HTTP date.
    pub last_modified: Option<String>,
}

impl Volumes {
    /// Uses the workspace, credentials and retry policy of `client`.
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// Uses the workspace and the credentials that the `DATABRICKS_*` variables or the Databricks
    /// profile name.
    pub fn from_env() -> Result<Self, bricksink_http::Error> {
        Client::new(&Settings::from_env()?).map(Self::new)
    }

    /// Streams a local file to `to`, making any missing directories.
    pub async fn upload_file(
        &self,
        file: &Path,
        to: &VolumePath,
        if_exists: IfExists,
    ) -> Result<(), Error> {
        let unreadable = |error| Error::local(file, error);
        let size = tokio::fs::metadata(file).await.map_err(unreadable)?.len();
        let request = upload_request(to, size, if_exists)?.with_file(file);
        let content = async { tokio::fs::File::open(file).await.map(BufReader::new) };
        self.upload(&request, to, content).await
    }

    /// Writes `bytes` to `to`, making any missing directories.
    pub async fn upload_bytes(
        &self,
        bytes: Bytes,
        to: &VolumePath,
        if_exists: IfExists,
    ) -> Result<(), Error> {
        let request = upload_request(to, bytes.len() as u64, if_exists)?.with_bytes(bytes.clone());
        self.upload(&request, to, async { Ok(&bytes[..]) }).await
    }

    /// Starts reading a file.
    pub async fn download(&self, path: &VolumePath) -> Result<Download, Error> {
        Download::start(&self.client, path).await
    }

    /// Looks at a file; `None` if there is none.
    pub async fn stat(&self, path: &VolumePath) -> Result<Option<FileInfo>, Error> {
        let reply = self.client.send(&Request::head(path.file_url())).await;
        let reply = unless_missing(reply.map_err(|error| Error::http(Action::Read, path, error)))?;
        Ok(reply.map(|reply| FileInfo {
            size: reply.header("content-length").and_then(|text| text.parse().ok()),
            last_modified: reply.header("last-modified").map(str::to_owned),
        }))
    }

    /// Lists a directory. Nothing is sent until the listing is read.
    pub fn list(&self, directory: &VolumePath) -> Listing {
        Listing::new(&self.client, directory)
    }

    /// Deletes a file.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if there was none.
    pub async fn delete(&self, path: &VolumePath) -> Result<(), Error> {
        self.delete_at(path.file_url(), path).await
    }

    /// Makes a directory and its parents, unless they exist.
    pub async fn create_directory(&self, path: &VolumePath) -> Result<(), Error> {
        let reply = self.client.send(&Request::put(path.directory_url())).await;
        reply.map(drop).map_err(|error| Error::http(Action::Write, path, error))
    }

    /// Whether a directory exists. The top of an empty volume may be reported as missing.
    pub async fn directory_exists(&self, path: &VolumePath) -> Result<bool, Error> {
        let reply = self.client.send(&Request::head(path.directory_url())).await;
        Ok(unless_missing(reply.map_err(|error| Error::http(Action::List, path, error)))?.is_some())
    }

    /// Deletes an empty directory.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotEmpty`] or [`ErrorKind::NotFound`].
    pub async fn delete_directory(&self, path: &VolumePath) -> Result<(), Error> {
        self.delete_at(path.directory_url(), path).await
    }

    /// Deletes a directory with all that is in it. What is already gone is no error, so an
    /// interrupted removal can be run again. Of a volume's top, only the content is removed.
    pub async fn remove_all(&self, path: &VolumePath) -> Result<(), Error> {
        // Listed whole first, because deleting could shift the pages still to come.
        let Some(entries) = unless_missing(self.list(path).collect().await)? else { return Ok(()) };
        let (directories, files): (Vec<Entry>, _) =
            entries.into_iter().partition(|e| e.is_directory);
        stream::iter(files)
            .map(|file| async move { unless_missing(self.delete(&file.path).await).map(drop) })
            .buffer_unordered(PARALLEL_DELETES)
            .try_collect::<()>()
            .await?;
        for directory in directories {
            Box::pin(self.remove_all(&directory.path)).await?;
        }
        if path.parent().is_some() {
            unless_missing(self.delete_directory(path).await)?;
        }
        Ok(())
    }

    async fn delete_at(&self, url: String, path: &VolumePath) -> Result<(), Error> {
        match self.client.send(&Request::delete(url)).await {
            Err(error) if error.kind() == HttpKind::NotFound && error.follows_lost_attempt() => {
                Ok(())
            }
            reply => reply.map(drop).map_err(|error| Error::http(Action::Delete, path, error)),
        }
    }

    /// `content` is opened only to tell our own earlier attempt from another writer's file.
    async fn upload(
        &self,
        request: &Request,
        to: &VolumePath,
        content: impl Future<Output = std::io::Result<impl AsyncRead + Unpin>>,
    ) -> Result<(), Error> {
        let Err(error) = self.client.send(request).await else { return Ok(()) };
        if error.kind() == HttpKind::Conflict
            && error.follows_lost_attempt()
            && let Ok(content) = content.await
            && self.holds(to, content).await?
        {
            return Ok(());
        }
        Err(Error::http(Action::Write, to, error))
    }

    async fn holds(
        &self,
        path: &VolumePath,
        mut content: impl AsyncRead + Unpin,
    ) -> Result<bool, Error> {
        let mut download = self.download(path).await?;
        let mut ours = Vec::new();
        while let Some(theirs) = download.chunk().await? {
            ours.resize(theirs.len(), 0);
            if content.read_exact(&mut ours).await.is_err() || ours != theirs {
                return Ok(false);
            }
        }
        Ok(matches!(content.read(&mut [0]).await, Ok(0)))
    }
}

fn upload_request(to: &VolumePath, size: u64, if_exists: IfExists) -> Result<Request, Error> {
    if size > MAX_FILE_BYTES {
        let message = format!("cannot write {size} bytes to {to}: the limit is 5 GiB, so split it");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    // Always stated, since leaving it out means overwriting.
    Ok(Request::put(to.file_url()).with_query("overwrite", if_exists == IfExists::Overwrite))
}

fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
