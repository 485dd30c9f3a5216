//! The monitoring listener: metrics, health, and the status page.

mod page;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use bricksink_sink::{Context, ErrorKind, Result, blocking};
use bricksink_source_http::{Access, serve};
use clap::Args;
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;
use super::{Logs, Service, Supervised};
use crate::options::read_text;
use crate::sources::http::address;

const TOKEN_VARIABLE: &str = "BRICKSINK_MONITOR_TOKEN";
const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);

/// Where a service can be watched.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Monitoring")]
pub struct MonitorOptions {
    /// Serve the status page, /metrics, /healthz and /readyz here, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub monitor: Option<SocketAddr>,
    /// A file with the token that any address but loopback needs [env: BRICKSINK_MONITOR_TOKEN has the token]
    #[arg(long, value_name = "FILE")]
    pub monitor_token_file: Option<PathBuf>,
}

/// What the handlers look at.
struct Watched {
    pipelines: Vec<Arc<Supervised>>,
    metrics: Metrics,
    logs: Logs,
    stop: CancellationToken,
}

type Shared = State<Arc<Watched>>;

/// Binds the address, if there is one. The future that it gives serves until it is dropped.
pub(super) async fn listen(service: &Service) -> Result<impl Future<Output = Infallible>> {
    let watched = Arc::new(Watched {
        pipelines: service.pipelines.clone(),
        metrics: service.metrics.clone(),
        logs: service.logs.clone(),
        stop: service.stop.clone(),
    });
    let server = match service.monitor.monitor {
        Some(address) => {
            Some((router(&service.monitor.access(address)?, &watched), bind(address).await?))
        }
        None => None,
    };
    Ok(async move {
        let serving =
            server.map(|(router, listener)| serve(listener, router, std::future::pending()));
        tokio::join!(OptionFuture::from(serving), sample(&watched)).1
    })
}

impl MonitorOptions {
    fn access(&self, address: SocketAddr) -> Result<Access> {
        let variable = || std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
        let token =
            self.monitor_token_file.as_deref().map(read_text).transpose()?.or_else(variable);
        let failure = format_args!("could not monitor on {address} (see --monitor-token-file)");
        Access::new(address.ip(), token.map(Into::into)).or_fail(ErrorKind::Settings, failure)
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let bound = TcpListener::bind(address)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) =
        bound.or_fail(ErrorKind::Settings, format_args!("could not monitor on {address}"))?;
    tracing::info!("the status page is at http://{address}/");
    Ok(listener)
}

fn router(access: &Access, watched: &Arc<Watched>) -> Router {
    // Probes carry no token, and these three tell nothing but one word.
    let probes = Router::new()
        .route("/livez", get(async || verdict(true, "")))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness));
    access
        .guard(page::routes().route("/metrics", get(metrics)))
        .merge(probes)
        .with_state(Arc::clone(watched))
}

async fn sample(watched: &Watched) -> Infallible {
    loop {
        watched.pipelines.iter().for_each(|pipeline| pipeline.status.sample());
        watched.metrics.tidy();
        tokio::time::sleep(SAMPLE_INTERVAL).await;
    }
}

async fn health(State(watched): Shared) -> impl IntoResponse {
    verdict(
        watched.pipelines.iter().all(|pipeline| pipeline.status.state().is_healthy()),
        "unhealthy\n",
    )
}

async fn readiness(State(watched): Shared) -> impl IntoResponse {
    let are_ready = watched.pipelines.iter().all(|pipeline| pipeline.status.is_ready());
    verdict(are_ready && !watched.stop.is_cancelled(), "not ready\n")
}

fn verdict(is_well: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if is_well { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}

async fn metrics(State(watched): Shared) -> Result<impl IntoResponse, StatusCode> {
    let render = move || {
        Ok(watched.metrics.render(watched.pipelines.iter().map(|pipeline| &*pipeline.status)))
    };
    let text = blocking(render).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
