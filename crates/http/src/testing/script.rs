use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

/// What a [`ScriptedServer`](super::ScriptedServer) does with one request.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// `None` closes the connection without a word.
    pub(super) status: Option<u16>,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Bytes,
    pub(super) delay: Duration,
    pub(super) pace: Duration,
    pub(super) cut_after: Option<usize>,
}

impl Reply {
    /// A reply with no body.
    pub fn status(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    /// 200 with a JSON body.
    pub fn json(body: Value) -> Self {
        Self::status(200).with_body(body.to_string())
    }

    /// A failure in the form of the REST APIs.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::status(status).with_body(json!({"error_code": code, "message": message}).to_string())
    }

    /// A token from the OAuth endpoint.
    pub fn token(token: &str, seconds: u64) -> Self {
        Self::json(json!({"access_token": token, "token_type": "Bearer", "expires_in": seconds}))
    }

    /// Reads the request, then closes the connection: a lost reply.
    pub fn hang_up() -> Self {
        Self::default()
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Sets the body.
    pub fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Waits before answering.
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits before each byte of the body.
    pub fn with_pace(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Closes the connection after so many bytes of the body.
    pub fn with_cut_after(self, bytes: usize) -> Self {
        Self { cut_after: Some(bytes), ..self }
    }
}

/// A request as the server saw it.
#[derive(Clone, Debug)]
pub struct Received {
    /// The method, path and query, such as `GET /a?b=c`.
    pub call: String,
    /// The headers, by their lower-case names.
    pub headers: BTreeMap<String, String>,
    /// The body.
    pub body: Bytes,
}

impl Received {
    /// The body as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }

    /// The body as a form.
    pub fn form(&self) -> BTreeMap<String, String> {
        url::form_urlencoded::parse(&self.body).into_owned().collect()
    }
}
