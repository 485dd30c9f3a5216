//! HTTP/2 connections to the Zerobus endpoint: TLS, proxies and keep-alive.

use std::time::Duration;

use bricksink_http::{Error, Host, Setting, Settings};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TCP_KEEP_ALIVE: Duration = Duration::from_secs(30);
/// The most often that a gRPC server allows pings by default. TCP keeps gateways open in between.
const PING_INTERVAL: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub(crate) host: Host,
    endpoint: Endpoint,
    proxy: Option<Intercept>,
}

impl Network {
    pub(crate) fn new(settings: &Settings) -> Result<Self, Error> {
        let host = settings.address(Setting::ZerobusEndpoint)?;
        let mut endpoint = Endpoint::from_shared(host.to_string())
            .and_then(|endpoint| endpoint.user_agent(bricksink_http::USER_AGENT))
            .map_err(|error| settings.invalid(Setting::ZerobusEndpoint, error))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL);
        if host.is_tls() {
            let extra_roots = settings.extra_roots_pem()?.map(Certificate::from_pem);
            let tls = ClientTlsConfig::new().with_native_roots().ca_certificates(extra_roots);
            let unusable = |_| settings.invalid(Setting::CaFile, "no usable root certificate");
            endpoint = endpoint.tls_config(tls).map_err(unusable)?;
        }
        let proxies = Matcher::builder()
            .https(settings.get(Setting::Proxy).unwrap_or_default())
            .no(settings.get(Setting::NoProxy).unwrap_or_default())
            .build_strict()
            .map_err(|_| settings.invalid(Setting::Proxy, "it is not a URL"))?;
        let proxy = proxies.intercept(endpoint.uri());
        if proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() != Some("http")) {
            return Err(settings.invalid(Setting::Proxy, "Zerobus needs an http:// proxy"));
        }
        Ok(Self { host, endpoint, proxy })
    }

    /// A connection of its own, since the server's quotas and rotation go by connection.
    pub(crate) async fn connect(&self) -> Result<Channel, Error> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEP_ALIVE));
        let channel = match &self.proxy {
            None => self.endpoint.connect_with_connector(tcp).await,
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(password) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(password.clone());
                }
                self.endpoint.connect_with_connector(tunnel).await
            }
        };
        channel.map_err(|error| Error::connecting(&self.host, &error))
    }
}
