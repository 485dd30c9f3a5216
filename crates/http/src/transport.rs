//! One attempt at a request: connecting, streaming the body, and noticing a stall.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::CONTENT_LENGTH;
use secrecy::ExposeSecret;
use tokio::sync::mpsc;

use crate::error::root_cause;
use crate::request::Body;
use crate::{Error, ErrorKind, Host, Request, ResponseStream, Setting, Settings, Token};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the idle limit of common gateways, so that a POST rarely meets a closing connection.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// A body is handed over in pieces of this size, and each one counts as progress.
const PIECE_BYTES: usize = 512 << 10;

type Pieces = BoxStream<'static, io::Result<Bytes>>;

#[derive(Clone, Debug)]
pub(crate) struct Transport {
    pub(crate) host: Host,
    pub(crate) stall_timeout: Duration,
    workspace_id: Option<String>,
    http: reqwest::Client,
}

impl Transport {
    /// Only the network settings and the workspace's id are used.
    pub(crate) fn new(host: Host, settings: &Settings) -> Result<Self, Error> {
        // HTTP/1.1 gives each parallel upload a connection, and so a TCP window, of its own.
        let builder = reqwest::Client::builder()
            .http1_only()
            .user_agent(format!("{} os/{}", crate::USER_AGENT, std::env::consts::OS))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .no_proxy();
        // Plain HTTP needs no roots, which are slow to load, and would show a proxy the token.
        let builder = if host.is_tls() {
            with_network(builder, settings)?
        } else {
            builder.tls_certs_only([])
        };
        let http = builder
            .build()
            .map_err(|error| Error::settings("cannot set up TLS").with_source(error))?;
        let workspace_id = settings.get(Setting::WorkspaceId).map(str::to_owned);
        Ok(Self { host, stall_timeout: Duration::from_secs(60), workspace_id, http })
    }

    /// Sends the request once, and returns as soon as the reply's headers are in.
    pub(crate) async fn send(
        &self,
        request: &Request,
        token: Option<&Token>,
    ) -> Result<ResponseStream, Error> {
        // Without the slash, the path could change the host that receives the token.
        let path = request.path.trim_start_matches('/');
        let query = request.signed_query.as_ref().map(|it| format!("?{it}")).unwrap_or_default();
        let mut builder =
            self.http.request(request.method.clone(), format!("{}/{path}{query}", self.host));
        if !request.query.is_empty() {
            builder = builder.query(&request.query);
        }
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        if let Some(id) = &self.workspace_id {
            builder = builder.header("x-databricks-workspace-id", id);
        }
        if let Some(token) = token {
            builder = builder.bearer_auth(token.expose());
            for (name, companion) in &token.companions {
                builder = builder.header(*name, companion.expose());
            }
        }
        if let Some((user, password)) = &request.basic_auth {
            builder = builder.basic_auth(user, Some(password.expose_secret()));
        }

        let (report, mut progress) = mpsc::unbounded_channel();
        let body = match &request.body {
            Body::Empty if request.method.is_safe() => None,
            Body::Empty => Some(pieces_of_bytes(Bytes::new())),
            Body::Bytes(bytes) => Some(pieces_of_bytes(bytes.clone())),
            Body::File(path) => {
                Some(pieces_of_file(path).await.map_err(|error| unreadable(request, error))?)
            }
        };
        if let Some((length, pieces)) = body {
            let pieces = pieces.map(move |piece| {
                let (piece, outcome) = match piece {
                    Ok(piece) => (Ok(piece), Ok(())),
                    Err(error) => (Err(io::Error::from(error.kind())), Err(error)),
                };
                // The receiver is gone once the server has answered.
                let _ = report.send(outcome);
                piece
            });
            builder =
                builder.header(CONTENT_LENGTH, length).body(reqwest::Body::wrap_stream(pieces));
        }

        let call = request.to_string();
        let mut sending = std::pin::pin!(builder.send());
        let response = loop {
            tokio::select! {
                biased;
                Some(read) = progress.recv() => read.map_err(|error| unreadable(request, error))?,
                sent = &mut sending => break sent.map_err(|error| self.failure(&call, &error))?,
                () = tokio::time::sleep(self.stall_timeout) => {
                    return Err(stalled(&call, self.stall_timeout));
                }
            }
        };
        Ok(ResponseStream { response, call, stall_timeout: self.stall_timeout })
    }

    fn failure(&self, call: &str, error: &reqwest::Error) -> Error {
        if error.is_connect() {
            Error::connecting(&self.host, error)
        } else if error.is_builder() {
            let advice = "look for a line break or other stray character in the settings";
            Error::settings(format!("cannot put {call} into an HTTP request ({advice})"))
        } else {
            interrupted(call, error)
        }
    }
}

pub(crate) fn interrupted(call: &str, error: &reqwest::Error) -> Error {
    Error::new(ErrorKind::Interrupted, format!("the connection broke during {call}"))
        .with_source(root_cause(error).to_string())
}

pub(crate) fn stalled(call: &str, timeout: Duration) -> Error {
    Error::new(ErrorKind::Interrupted, format!("{call} made no progress for {timeout:?}"))
}

fn unreadable(request: &Request, error: io::Error) -> Error {
    let file = if let Body::File(path) = &request.body { path } else { Path::new("the body") };
    Error::new(ErrorKind::LocalFile, format!("cannot read {}", file.display())).with_source(error)
}

fn with_network(
    mut builder: reqwest::ClientBuilder,
    settings: &Settings,
) -> Result<reqwest::ClientBuilder, Error> {
    if let Some(address) = settings.get(Setting::Proxy) {
        // The parser's error would quote the address, password and all.
        let proxy = reqwest::Proxy::https(address)
            .map_err(|_| settings.invalid(Setting::Proxy, "it is not a URL"))?;
        let exceptions = settings.get(Setting::NoProxy).and_then(reqwest::NoProxy::from_string);
        builder = builder.proxy(proxy.no_proxy(exceptions));
    }
    if let Some(pem) = settings.extra_roots_pem()? {
        let roots = reqwest::Certificate::from_pem_bundle(&pem).unwrap_or_default();
        if roots.is_empty() {
            return Err(settings.invalid(Setting::CaFile, "the file holds no PEM certificate"));
        }
        builder = builder.tls_certs_merge(roots);
    }
    Ok(builder)
}

fn pieces_of_bytes(bytes: Bytes) -> (u64, Pieces) {
    let length = bytes.len();
    let pieces = stream::iter((0..length).step_by(PIECE_BYTES))
        .map(move |start| Ok(bytes.slice(start..length.min(start + PIECE_BYTES))));
    (length as u64, pieces.boxed())
}

async fn pieces_of_file(path: &Path) -> io::Result<(u64, Pieces)> {
    let file = tokio::fs::File::open(path).await?;
    let length = file.metadata().await?.len();
    let pieces = stream::try_unfold(file.into_std().await.take(length), |rest| async {
        tokio::task::spawn_blocking(|| read_piece(rest)).await?
    });
    Ok((length, pieces.into_stream().boxed()))
}

fn read_piece(mut rest: io::Take<File>) -> io::Result<Option<(Bytes, io::Take<File>)>> {
    let size = rest.limit().min(PIECE_BYTES as u64);
    let mut piece = Vec::with_capacity(size as usize);
    if (rest.by_ref().take(size).read_to_end(&mut piece)? as u64) < size {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it shrank while being sent"));
    }
    Ok((size > 0).then(|| (piece.into(), rest)))
}
