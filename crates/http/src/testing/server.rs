use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::{Authority, Received, Reply};
use crate::{Client, RetryPolicy, Setting, Settings};

type Body = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;

/// An HTTP server that gives each expected call its scripted reply, once.
///
/// Dropping the server panics if a call was not expected, or an expected one never came.
pub struct ScriptedServer {
    url: String,
    script: Script,
    _task: JoinSet<()>,
}

#[derive(Clone, Default)]
struct Script(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    expected: Vec<(String, Reply)>,
    received: Vec<Received>,
    unexpected: Vec<String>,
}

impl ScriptedServer {
    /// The token in [`ScriptedServer::settings`].
    pub const TOKEN: &str = "dapi-scripted";

    /// Serves plain HTTP.
    pub async fn start() -> Self {
        Self::serve(None).await
    }

    /// Serves HTTPS with a certificate from `authority`.
    pub async fn start_tls(authority: &Authority) -> Self {
        Self::serve(Some(authority.acceptor("http/1.1"))).await
    }

    /// Expects one more `call`, such as `GET /a?b=c`. Equal calls get their replies in order.
    pub fn expect(&self, call: impl Into<String>, reply: Reply) -> &Self {
        self.script.state().expected.push((call.into(), reply));
        self
    }

    /// The server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Settings with the server's address and a token.
    pub fn settings(&self) -> Settings {
        Settings::new().with(Setting::Host, &self.url).with(Setting::Token, Self::TOKEN)
    }

    /// A client for this server that hardly pauses between attempts.
    pub fn client(&self) -> Client {
        let hasty = RetryPolicy::default().with_first_delay(Duration::from_millis(1));
        Client::new(&self.settings()).expect("valid settings").with_retry_policy(hasty)
    }

    /// Every request so far.
    pub fn received(&self) -> Vec<Received> {
        self.script.state().received.clone()
    }

    async fn serve(tls: Option<TlsAcceptor>) -> Self {
        let (listener, port) = super::listen().await;
        let url = format!("{}://127.0.0.1:{port}", if tls.is_some() { "https" } else { "http" });
        let script = Script::default();
        let shared = script.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (script, tls) = (shared.clone(), tls.clone());
                connections.spawn(async move {
                    socket.set_nodelay(true)?;
                    match tls {
                        Some(tls) => script.serve(tls.accept(socket).await?).await,
                        None => script.serve(socket).await,
                    }
                });
            }
        });
        Self { url, script, _task: task }
    }
}

impl Drop for ScriptedServer {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let state = self.script.state();
            assert!(state.unexpected.is_empty(), "unexpected requests: {:?}", state.unexpected);
            let missing: Vec<_> = state.expected.iter().map(|(call, _)| call).collect();
            assert!(missing.is_empty(), "requests that never came: {missing:?}");
        }
    }
}

impl Script {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn serve(self, socket: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let service = service_fn(|request| self.clone().answer(request));
        let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
        connection.await.map_err(io::Error::other)
    }

    async fn answer(self, request: hyper::Request<Incoming>) -> io::Result<hyper::Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let headers = head.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let call = format!("{} {}", head.method, head.uri);
        let reply = self.reply_to(Received { call, headers: headers.collect(), body });

        if !reply.delay.is_zero() {
            tokio::time::sleep(reply.delay).await;
        }
        let status = reply.status.ok_or(io::ErrorKind::ConnectionAborted)?;
        let mut response =
            hyper::Response::builder().status(status).header("content-length", reply.body.len());
        for (name, value) in &reply.headers {
            response = response.header(*name, value);
        }
        response.body(body_of(reply)).map_err(io::Error::other)
    }

    fn reply_to(&self, request: Received) -> Reply {
        let mut state = self.state();
        let call = request.call.clone();
        state.received.push(request);
        match state.expected.iter().position(|(expected, _)| *expected == call) {
            Some(index) => state.expected.remove(index).1,
            None => {
                let reply =
                    Reply::error(418, "UNEXPECTED", &format!("{call} is not in the script"));
                state.unexpected.push(call);
                reply
            }
        }
    }
}

fn body_of(reply: Reply) -> Body {
    let Reply { body, pace, cut_after, .. } = reply;
    let body = body.slice(..cut_after.unwrap_or(body.len()));
    let step = if pace.is_zero() { body.len().max(1) } else { 1 };
    let pieces = stream::iter((0..body.len()).step_by(step)).then(move |start| {
        let piece = body.slice(start..start + step);
        async move {
            if !pace.is_zero() {
                tokio::time::sleep(pace).await;
            }
            Ok(Frame::data(piece))
        }
    });
    let cut = stream::iter(cut_after).then(|_| async {
        // Lets the server flush what came before the cut.
        tokio::task::yield_now().await;
        Err(io::ErrorKind::ConnectionAborted.into())
    });
    StreamBody::new(pieces.chain(cut).boxed())
}
