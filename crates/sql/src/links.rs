//! Large results, which a warehouse hands out as links to Arrow streams in cloud storage.

use std::collections::{BTreeMap, VecDeque};

use bricksink_http::{Client, Disposition, Request, ResponseStream};
use bytes::Bytes;
use serde::Deserialize;

use crate::warehouse::url_of;
use crate::{Error, ErrorKind, ResultSet, StatementId};

/// The result of [`Warehouse::wait_arrow`](crate::Warehouse::wait_arrow): a series of Arrow IPC
/// streams. Each link is asked for just before it is read, so none expires in waiting.
#[derive(Debug)]
pub struct ArrowResult {
    client: Client,
    id: StatementId,
    total_rows: Option<u64>,
    next_chunk: Option<u32>,
    /// The client of the last link, whose connection the next one can use.
    storage: Option<Client>,
}

/// The bytes of one Arrow IPC stream, as they arrive.
#[derive(Debug)]
pub struct ArrowStream<'a> {
    result: &'a mut ArrowResult,
    chunk: u32,
    response: Option<ResponseStream>,
    given: usize,
    to_skip: usize,
}

#[derive(Deserialize)]
struct LinkChunk {
    #[serde(default)]
    external_links: VecDeque<Link>,
    next_chunk_index: Option<u32>,
}

/// Has no `Debug`, because the address and the headers are credentials.
#[derive(Deserialize)]
struct Link {
    external_link: String,
    #[serde(default)]
    http_headers: BTreeMap<String, String>,
    next_chunk_index: Option<u32>,
}

impl ArrowResult {
    pub(crate) fn new(client: Client, result: ResultSet) -> Result<Self, Error> {
        result.require_whole()?;
        let next_chunk = (result.total_rows != Some(0)).then_some(0);
        Ok(Self { client, id: result.id, total_rows: result.total_rows, next_chunk, storage: None })
    }

    /// How many rows all streams hold, if the server said. Compare it with what they do hold.
    pub fn total_rows(&self) -> Option<u64> {
        self.total_rows
    }

    /// The next stream, once the last one has been read to its end.
    pub fn next_stream(&mut self) -> Option<ArrowStream<'_>> {
        let chunk = self.next_chunk.take()?;
        Some(ArrowStream { result: self, chunk, response: None, given: 0, to_skip: 0 })
    }

    async fn open(&mut self, chunk: u32) -> Result<ResponseStream, Error> {
        let id = self.id.clone();
        let unreadable = |error| Error::reading(&id, error);
        let request = Request::get(format!("{}/result/chunks/{chunk}", url_of(&id)));
        let mut reply: LinkChunk = self.client.json(&request).await.map_err(unreadable)?;
        let link = reply
            .external_links
            .pop_front()
            .ok_or_else(|| Error::incomplete(&id, "lacks a link"))?;
        self.next_chunk = link.next_chunk_index.or(reply.next_chunk_index);
        if self.next_chunk.is_some_and(|next| next <= chunk) {
            return Err(Error::incomplete(&id, "has chunks that go in a circle"));
        }
        let (host, request) = Request::for_link(&link.external_link).map_err(unreadable)?;
        let request =
            link.http_headers.iter().fold(request, |it, (name, value)| it.with_header(name, value));
        let storage = match self.storage.take().filter(|storage| *storage.host() == host) {
            Some(storage) => storage,
            None => self.client.for_other_host(host).map_err(unreadable)?,
        };
        self.storage.insert(storage).stream(&request).await.map_err(unreadable)
    }
}

impl ArrowStream<'_> {
    /// The next piece, or `None` at the end. After a broken connection it gets a new link, and
    /// goes on from where it stopped.
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>, Error> {
        let mut retries = self.result.client.retry_policy().start();
        loop {
            let response = match &mut self.response {
                Some(response) => response,
                None => self.response.insert(self.result.open(self.chunk).await?),
            };
            match response.chunk().await {
                Ok(Some(piece)) if piece.len() <= self.to_skip => self.to_skip -= piece.len(),
                Ok(Some(piece)) => {
                    let piece = piece.slice(std::mem::take(&mut self.to_skip)..);
                    self.given += piece.len();
                    return Ok(Some(piece));
                }
                Ok(None) if self.to_skip == 0 => return Ok(None),
                Ok(None) => {
                    return Err(Error::new(
                        ErrorKind::IncompleteResult,
                        "a chunk of the result shrank",
                    ));
                }
                Err(error) => {
                    let pause = retries
                        .after_failure()
                        .filter(|_| error.disposition() == Disposition::Transient);
                    tokio::time::sleep(
                        pause.ok_or_else(|| Error::reading(&self.result.id, error))?,
                    )
                    .await;
                    (self.response, self.to_skip) = (None, self.given);
                }
            }
        }
    }
}
