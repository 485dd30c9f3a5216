//! Connections that a call can cut, as a failing network would.

use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tower::Layer;

/// Wide enough that a client's next messages arrive during a commit.
const WINDOW_BYTES: u32 = 16 << 20;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The connection that a request came on. Every request has one among its extensions.
#[derive(Clone, Default)]
pub(super) struct Connection(Arc<Notify>);

impl Connection {
    /// Closes the socket with nothing more sent, and so never returns.
    pub(super) async fn cut<T>(&self) -> T {
        self.0.notify_one();
        std::future::pending().await
    }
}

pub(super) async fn accept(listener: TcpListener, router: Router) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(serve(socket, router.clone()))),
            // Running out of file handles passes.
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn serve(socket: TcpStream, router: Router) {
    drop(socket.set_nodelay(true));
    let connection = Connection::default();
    let service = TowerToHyperService::new(Extension(connection.clone()).layer(router));
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http2()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES);
    tokio::select! {
        _ = builder.serve_connection(TokioIo::new(socket), service) => {}
        () = connection.0.notified() => {}
    }
}
