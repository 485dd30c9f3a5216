//! Serves HTTP/1 with a bound on what clients can hold: connections, buffers and time.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use futures::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

/// Half of the usual limit on a process's open files.
const MOST_CONNECTIONS: usize = 512;
const BUFFER_BYTES: usize = 32 << 10;
/// How long a connection may take to start a request.
const IDLE: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(2);
const GRACE: Duration = Duration::from_secs(10);

/// Serves `router` until `stop` is ready, then gives the requests under way ten seconds to end.
///
/// Past 512 connections, new ones wait, and the others are closed after their next answer.
/// Cancelling this closes all of them.
pub async fn serve(listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let (router, slots) = (router.with_state(()), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let (stopping, mut connections) = (watch::Sender::new(false), JoinSet::new());
    let accept = async {
        while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
            while connections.try_join_next().is_some() {}
            match listener.accept().await {
                Ok((stream, _)) => {
                    let talk =
                        talk(stream, router.clone(), Arc::clone(&slots), stopping.subscribe());
                    connections.spawn(async move { (talk.await, drop(slot)).0 }.in_current_span());
                }
                // Most likely the process is out of files, which only time mends.
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    sleep(Duration::from_millis(500)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    stopping.send_replace(true);
    // The clients of the rest get no answer, so they will send again.
    let _ = timeout(GRACE, connections.join_all()).await;
}

async fn talk(
    mut stream: TcpStream,
    router: Router,
    slots: Arc<Semaphore>,
    mut stopping: watch::Receiver<bool>,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let is_crowded = slots.available_permits() == 0;
        router.call(request).map_ok(move |mut response| {
            if is_crowded {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    // Only latency depends on it.
    let _ = stream.set_nodelay(true);
    let outcome = {
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_buf_size(BUFFER_BYTES)
            .half_close(true);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        let stopped = async { drop(stopping.wait_for(|is_stopping| *is_stopping).await) };
        tokio::select! {
            outcome = &mut connection => outcome,
            () = stopped => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    };
    if let Err(error) = outcome {
        return tracing::debug!("a connection ended: {error}");
    }
    // Closing with unread bytes resets the connection, and the client would miss why it was refused.
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
