use std::fmt;
use std::path::PathBuf;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use secrecy::SecretString;
use serde_json::Value;

use crate::{Error, ErrorKind, Host};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'~').remove(b'-');
const PATH: &AsciiSet = &SEGMENT.remove(b'/');

/// Percent-encodes a name for use as one segment of a request's path.
pub fn encode_segment(name: &str) -> String {
    utf8_percent_encode(name, SEGMENT).to_string()
}

/// Percent-encodes a file's path, keeping its slashes.
pub fn encode_path(path: &str) -> String {
    utf8_percent_encode(path, PATH).to_string()
}

/// A call to the workspace. Its path starts with `/` and is already percent-encoded.
///
/// Every method but POST counts as safe to repeat.
#[derive(Clone)]
pub struct Request {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) query: Vec<(&'static str, String)>,
    /// A query that is already encoded, and signed as it stands.
    pub(crate) signed_query: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Body,
    pub(crate) basic_auth: Option<(String, SecretString)>,
    /// What signs the request in, if the client's token does not.
    pub(crate) own_secret: Option<SecretString>,
    pub(crate) is_repeatable: bool,
}

#[derive(Clone)]
pub(crate) enum Body {
    Empty,
    Bytes(Bytes),
    File(PathBuf),
}

impl Request {
    /// A GET request.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path.into())
    }

    /// A HEAD request.
    pub fn head(path: impl Into<String>) -> Self {
        Self::new(Method::HEAD, path.into())
    }

    /// A PUT request.
    pub fn put(path: impl Into<String>) -> Self {
        Self::new(Method::PUT, path.into())
    }

    /// A DELETE request.
    pub fn delete(path: impl Into<String>) -> Self {
        Self::new(Method::DELETE, path.into())
    }

    /// A POST request, which is not sent again once it may have arrived.
    pub fn post(path: impl Into<String>) -> Self {
        Self::new(Method::POST, path.into()).with_repeatable(false)
    }

    /// A GET of a presigned link, with the host for [`Client::for_other_host`](crate::Client). The
    /// link's query is its credential, and is never shown.
    pub fn for_link(link: &str) -> Result<(Host, Self), Error> {
        let invalid =
            |error| Error::new(ErrorKind::InvalidReply, format!("a link is not a URL ({error})"));
        let url = url::Url::parse(link).map_err(invalid)?;
        let request =
            Self { signed_query: url.query().map(str::to_owned), ..Self::get(url.path()) };
        Ok((link.parse()?, request.with_own_secret(url.query().unwrap_or_default())))
    }

    /// Declares whether sending the request twice is harmless.
    pub fn with_repeatable(self, is_repeatable: bool) -> Self {
        Self { is_repeatable, ..self }
    }

    /// Adds a query parameter.
    pub fn with_query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Adds a header.
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Sends `json` as the body.
    pub fn with_json(self, json: &Value) -> Self {
        self.with_body("application/json", Body::Bytes(json.to_string().into()))
    }

    /// Sends the fields of a form as the body.
    pub fn with_form(self, fields: &[(&str, &str)]) -> Self {
        let form =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.with_body("application/x-www-form-urlencoded", Body::Bytes(form.into()))
    }

    /// Sends `bytes` as the body.
    pub fn with_bytes(self, bytes: Bytes) -> Self {
        self.with_body("application/octet-stream", Body::Bytes(bytes))
    }

    /// Streams a local file as the body. The file is opened anew for each attempt.
    pub fn with_file(self, file: impl Into<PathBuf>) -> Self {
        self.with_body("application/octet-stream", Body::File(file.into()))
    }

    /// Signs in with HTTP Basic instead of the client's token, as a token request does.
    pub fn with_basic_auth(self, user: &str, password: &str) -> Self {
        Self { basic_auth: Some((user.to_owned(), password.into())), ..self }
            .with_own_secret(password)
    }

    /// Declares that the request signs in with `secret`, as in a form, and not with the client's
    /// token. The secret is struck from any error.
    pub fn with_own_secret(self, secret: &str) -> Self {
        Self { own_secret: Some(secret.into()), ..self }
    }

    fn new(method: Method, path: String) -> Self {
        Self {
            method,
            path,
            query: Vec::new(),
            headers: Vec::new(),
            body: Body::Empty,
            basic_auth: None,
            own_secret: None,
            signed_query: None,
            is_repeatable: true,
        }
    }

    fn with_body(self, content_type: &str, body: Body) -> Self {
        Self { body, ..self }.with_header("content-type", content_type)
    }
}

/// Shows the method and path only, since the rest can hold secrets or users' data.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
