//! Records posted over HTTP.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use bricksink_http::Secret;
use bricksink_sink::{Context, ErrorKind, Result};
use bricksink_source_http::{Listener, Settings};
use clap::Args;

use super::{Endless, Opened, Surroundings};
use crate::options::parse;

const WRONG: &str = "the HTTP source's settings are wrong";

/// The settings of an HTTP source.
#[derive(Debug, Clone, Args)]
pub struct HttpOptions {
    /// The address and port to listen on, or a port alone for loopback
    #[arg(long, value_name = "ADDRESS", value_parser = address, default_value = "127.0.0.1:8686")]
    pub listen: SocketAddr,
    /// A file that holds the token which requests must carry; needed on any address but loopback
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// An environment variable that holds the token
    #[arg(long, value_name = "NAME", conflicts_with = "token_file")]
    pub token_env: Option<String>,
    /// The largest body, before and after decompression [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse::size)]
    pub max_body_size: Option<u64>,
    /// How long an Idempotency-Key is known [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    pub key_lifetime: Option<Duration>,
}

#[async_trait]
impl Endless for HttpOptions {
    fn describe(&self) -> String {
        format!("HTTP on {}", self.listen)
    }

    /// The token may exist only where the service runs, so any will do here.
    fn validate(&self) -> Result<()> {
        self.settings(self.secret().map(|_| "token")).validate().or_fail(ErrorKind::Settings, WRONG)
    }

    async fn check(&self) -> Result<String> {
        self.with_real_token().await?.validate().or_fail(ErrorKind::Settings, WRONG)?;
        Ok(self.describe())
    }

    fn is_spooled(&self) -> bool {
        true
    }

    async fn open(&self, around: Surroundings<'_>) -> Result<Opened> {
        let listener = Listener::bind(self.with_real_token().await?).await;
        let listener = listener.or_fail(ErrorKind::Input, "could not start the HTTP source")?;
        tracing::info!("listening on http://{}/ for records", listener.address());
        let stop = around.control.stop_token().clone().cancelled_owned();
        let running = listener.run(around.intake.clone(), around.reading.clone(), stop);
        let running = async { running.await.or_fail(ErrorKind::Input, "the HTTP source failed") };
        Ok(Opened { listener: Some(Box::pin(running)), ..Opened::new(around.intake.source()) })
    }
}

impl HttpOptions {
    fn secret(&self) -> Option<Secret> {
        self.token_file
            .as_ref()
            .map(Secret::in_file)
            .or(self.token_env.as_ref().map(Secret::in_variable))
    }

    async fn with_real_token(&self) -> Result<Settings> {
        let Some(secret) = self.secret() else { return Ok(self.settings(None)) };
        let token = secret
            .read()
            .await
            .or_fail(ErrorKind::Settings, "could not read the HTTP source's token")?;
        Ok(self.settings(Some(token.expose())))
    }

    fn settings(&self, token: Option<&str>) -> Settings {
        let settings = token.into_iter().fold(Settings::new(self.listen), Settings::with_token);
        let settings = self.max_body_size.into_iter().fold(settings, Settings::with_max_body_bytes);
        self.key_lifetime.into_iter().fold(settings, Settings::with_key_lifetime)
    }
}

/// `ADDRESS:PORT`, `localhost:PORT`, or a port alone for loopback.
pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    let loopback = port.map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    loopback.or_else(|_| text.parse()).map_err(|_| {
        "expected a port, or an address such as 127.0.0.1:8686 or [::]:8686".to_owned()
    })
}
