use std::sync::Arc;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;

use crate::credentials::TokenCache;
use crate::transport::Transport;
use crate::{
    Credentials, Disposition, Error, ErrorKind, Host, Pages, Request, Response, ResponseStream,
    RetryPolicy, Scope, Settings, Token, refusal,
};

/// A connection to one workspace. Clones share their connections and their token.
///
/// Dropping a call's future stops waiting for it; the server may still act on the request.
#[derive(Clone, Debug)]
pub struct Client {
    settings: Arc<Settings>,
    transport: Arc<Transport>,
    /// A client for another host has none.
    tokens: Option<Arc<TokenCache>>,
    retry_policy: RetryPolicy,
}

impl Client {
    /// Checks the settings. Nothing is sent until the first call.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Settings`], naming the setting that is missing or wrong.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.host()?;
        Self::with_credentials(settings, settings.auth_type()?.credentials(settings)?)
    }

    /// Like [`Client::new`], with credentials of the caller's own in place of the settings'.
    pub fn with_credentials(
        settings: &Settings,
        credentials: Arc<dyn Credentials>,
    ) -> Result<Self, Error> {
        settings.check_references()?;
        Ok(Self {
            settings: Arc::new(settings.clone()),
            transport: Arc::new(Transport::new(settings.host()?, settings)?),
            tokens: Some(Arc::new(TokenCache::new(credentials, Scope::default()))),
            retry_policy: RetryPolicy::default(),
        })
    }

    /// Sets how failing calls are retried.
    pub fn with_retry_policy(self, retry_policy: RetryPolicy) -> Self {
        Self { retry_policy, ..self }
    }

    /// Sets how long a call may go without sending or receiving anything (60 s by default).
    pub fn with_stall_timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.transport).stall_timeout = timeout;
        self
    }

    /// Makes the client ask for, and keep, tokens of another scope.
    pub fn with_scope(self, scope: Scope) -> Self {
        Self { tokens: self.tokens.map(|tokens| Arc::new(tokens.for_scope(scope))), ..self }
    }

    /// A client for a host that is not the workspace, such as cloud storage. It has the same proxy,
    /// roots and retry policy, and no credentials, so each request must bring its own.
    pub fn for_other_host(&self, host: Host) -> Result<Self, Error> {
        let settings = self.settings.of_network();
        let mut transport = Transport::new(host, &settings)?;
        transport.stall_timeout = self.transport.stall_timeout;
        let (settings, transport) = (Arc::new(settings), Arc::new(transport));
        Ok(Self { settings, transport, tokens: None, retry_policy: self.retry_policy })
    }

    /// The workspace's address.
    pub fn host(&self) -> &Host {
        &self.transport.host
    }

    /// The settings that the client was made from.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How failing calls are retried.
    pub fn retry_policy(&self) -> RetryPolicy {
        self.retry_policy
    }

    /// A live token, for a protocol other than this client's.
    pub async fn token(&self) -> Result<Token, Error> {
        let none = || Error::settings(format!("there are no credentials for {}", self.host()));
        self.tokens.as_ref().ok_or_else(none)?.get(self).await
    }

    /// Forgets a token that a server refused, so that the next call gets a new one.
    pub fn discard_token(&self, token: &Token) {
        self.tokens.iter().for_each(|tokens| tokens.discard(token));
    }

    /// Sends the request and reads the whole reply.
    ///
    /// # Errors
    ///
    /// Any status outside 200 to 299 is an error, once the retry policy is used up.
    pub async fn send(&self, request: &Request) -> Result<Response, Error> {
        self.call(request, |stream| async {
            let (response, outcome) = stream.buffer().await;
            outcome.map(|()| response)
        })
        .await
    }

    /// Like [`Client::send`], and parses the reply as JSON.
    pub async fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Error> {
        let response = self.send(request).await?;
        response.json(request).map_err(|error| error.of_request(request.is_repeatable))
    }

    /// Like [`Client::send`], but leaves the body for the caller to read.
    pub async fn stream(&self, request: &Request) -> Result<ResponseStream, Error> {
        self.call(request, |stream| async { Ok(stream) }).await
    }

    /// Walks a list that is paged by `page_token`, and whose items are under `field`.
    pub fn pages<T: DeserializeOwned>(&self, request: Request, field: &'static str) -> Pages<T> {
        Pages::new(self.clone(), request, field)
    }

    /// Finds out whether the host answers at all, without signing in.
    pub async fn ping(&self) -> Result<(), Error> {
        self.redirect_of(&Request::get("/.well-known/databricks-config")).await.map(drop)
    }

    /// Where the reply to a request with no credentials points, if anywhere.
    pub(crate) async fn redirect_of(&self, request: &Request) -> Result<Option<String>, Error> {
        Ok(self.transport.send(request, None).await?.header("location").map(str::to_owned))
    }

    async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: &Request,
        read: impl Fn(ResponseStream) -> F,
    ) -> Result<T, Error> {
        let mut retries = self.retry_policy.start();
        let mut has_new_token = false;
        let mut follows_lost_attempt = false;
        loop {
            let token = match request.own_secret {
                Some(_) => None,
                None => Some(self.token().await?),
            };
            let attempt = async { read(self.attempt(request, token.as_ref()).await?).await };
            let mut error = match attempt.await {
                Ok(reply) => return Ok(reply),
                Err(error) => error.of_request(request.is_repeatable),
            };
            error.0.follows_lost_attempt = follows_lost_attempt;
            follows_lost_attempt |= error.may_have_acted();

            // The reply to a HEAD has no text that would tell a dead token from a missing grant.
            let may_be_the_token = error.kind() == ErrorKind::Unauthenticated
                || error.kind() == ErrorKind::PermissionDenied
                    && request.method == reqwest::Method::HEAD;
            let delay = match (error.kind(), error.disposition(), &token) {
                (_, _, Some(token)) if may_be_the_token && !has_new_token => {
                    self.discard_token(token);
                    has_new_token = true;
                    continue;
                }
                (ErrorKind::Throttled, Disposition::Transient, _) => {
                    retries.after_throttling(error.retry_after())
                }
                (_, Disposition::Transient, _) => retries.after_failure(),
                _ => None,
            };
            let Some(delay) = delay else { return Err(error) };
            tracing::debug!("{error}; trying again in {delay:.1?}");
            tokio::time::sleep(delay).await;
            // The token that was new before the pause may have died during it.
            has_new_token = false;
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        token: Option<&Token>,
    ) -> Result<ResponseStream, Error> {
        let stream = self.transport.send(request, token).await?;
        if (200..300).contains(&stream.status()) {
            return Ok(stream);
        }
        // The status is the answer, even if its explanation is cut short.
        let (response, _) = stream.buffer().await;
        let companions = token.iter().flat_map(|token| &token.companions).map(|(_, it)| it);
        let own = request.own_secret.as_ref().map(ExposeSecret::expose_secret);
        let secrets: Vec<_> =
            token.into_iter().chain(companions).map(Token::expose).chain(own).collect();
        Err(refusal::to_error(&request.to_string(), &response, &secrets))
    }
}
