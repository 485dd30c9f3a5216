use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;

use crate::transport::{interrupted, stalled};
use crate::{Error, ErrorKind};

/// Well above the largest reply that Databricks documents, a 25 MiB inline result.
const MAX_BUFFERED_BYTES: usize = 64 << 20;

/// A reply that was read whole.
pub struct Response {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Response {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// A header's value, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, call: &impl fmt::Display) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| unexpected_json(call, error))
    }
}

pub(crate) fn unexpected_json(call: &impl fmt::Display, error: serde_json::Error) -> Error {
    let advice = "check that the host is a Databricks workspace";
    let message = format!("the reply to {call} is not the expected JSON ({advice})");
    Error::new(ErrorKind::InvalidReply, message).with_source(error)
}

/// Leaves out the body, which can be a token.
impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").field("status", &self.status).finish_non_exhaustive()
    }
}

/// A reply whose body is still arriving.
pub struct ResponseStream {
    pub(crate) response: reqwest::Response,
    pub(crate) call: String,
    pub(crate) stall_timeout: Duration,
}

/// Leaves out the address, which can be a presigned link.
impl fmt::Debug for ResponseStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseStream").field("call", &self.call).finish_non_exhaustive()
    }
}

impl ResponseStream {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    /// A header's value, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// The next piece of the body, or `None` at its end.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Interrupted`] if the body is cut short or stalls.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        match tokio::time::timeout(self.stall_timeout, self.response.chunk()).await {
            Ok(chunk) => chunk.map_err(|error| interrupted(&self.call, &error)),
            Err(_) => Err(stalled(&self.call, self.stall_timeout)),
        }
    }

    /// Reads the rest of the body, keeping what arrived before a failure.
    pub(crate) async fn buffer(mut self) -> (Response, Result<(), Error>) {
        let mut body = Vec::new();
        let outcome = loop {
            match self.chunk().await {
                Ok(Some(chunk)) if body.len() + chunk.len() > MAX_BUFFERED_BYTES => {
                    let limit = MAX_BUFFERED_BYTES >> 20;
                    let message = format!("the reply to {} is over {limit} MiB", self.call);
                    break Err(Error::new(ErrorKind::InvalidReply, message));
                }
                Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                end => break end.map(drop),
            }
        };
        let headers = std::mem::take(self.response.headers_mut());
        (Response { status: self.status(), headers, body }, outcome)
    }
}
