use bricksink_http::{Client, Request, ResponseStream, Retries};
use bytes::Bytes;

use crate::error::Action;
use crate::{Error, VolumePath};

/// The content of a file, as it arrives.
///
/// After a broken connection it continues where it stopped, provided the file has not changed.
#[derive(Debug)]
pub struct Download {
    client: Client,
    path: VolumePath,
    stream: ResponseStream,
    size: Option<u64>,
    last_modified: Option<String>,
    received: u64,
    retries: Retries,
}

impl Download {
    pub(crate) async fn start(client: &Client, path: &VolumePath) -> Result<Self, Error> {
        let stream = client.stream(&Request::get(path.file_url())).await;
        let stream = stream.map_err(|error| Error::http(Action::Read, path, error))?;
        Ok(Self {
            client: client.clone(),
            path: path.clone(),
            size: stream.header("content-length").and_then(|text| text.parse().ok()),
            last_modified: stream.header("last-modified").map(str::to_owned),
            stream,
            received: 0,
            retries: client.retry_policy().start(),
        })
    }

    /// The size of the whole file, if the server gave it.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// The next piece, or `None` at the end. A file that is cut short is an error, never an end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            match self.stream.chunk().await {
                Ok(chunk) => {
                    self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
                    return Ok(chunk);
                }
                Err(cut) => {
                    let rest = self.reopen(cut).await;
                    self.stream = rest.map_err(|e| Error::http(Action::Read, &self.path, e))?;
                }
            }
        }
    }

    async fn reopen(
        &mut self,
        cut: bricksink_http::Error,
    ) -> Result<ResponseStream, bricksink_http::Error> {
        let (Some(version), Some(delay)) = (&self.last_modified, self.retries.after_failure())
        else {
            return Err(cut);
        };
        tokio::time::sleep(delay).await;
        let request = Request::get(self.path.file_url())
            .with_header("range", format!("bytes={}-", self.received))
            .with_header("if-unmodified-since", version);
        let rest = self.client.stream(&request).await?;
        // 200 means that the range was ignored and the file starts over.
        if rest.status() == 206 || self.received == 0 { Ok(rest) } else { Err(cut) }
    }
}
