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
    tokens: Arc<TokenCache>,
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
        Self::with_credentials(settings, settings.credentials()?)
    }

    /// Like [`Client::new`], with credentials of the caller's own in place of the settings'.
    pub fn with_credentials(
        settings: &Settings,
        credentials: Arc<dyn Credentials>,
    ) -> Result<Self, Error> {
        Ok(Self {
            settings: Arc::new(settings.clone()),
            transport: Arc::new(Transport::new(settings)?),
            tokens: Arc::new(TokenCache::new(credentials, Scope::default())),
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
        Self { tokens: Arc::new(self.tokens.for_scope(scope)), ..self }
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
        self.tokens.get(self).await
    }

    /// Forgets a token that a server refused, so that the next call gets a new one.
    pub fn discard_token(&self, token: &Token) {
        self.tokens.discard(token);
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

    async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: &Request,
        read: impl Fn(ResponseStream) -> F,
    ) -> Result<T, Error> {
        let mut retries = self.retry_policy.start();
        let mut has_new_token = false;
        let mut follows_lost_attempt = false;
        loop {
            let token = match request.basic_auth {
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

            let delay = match (error.kind(), error.disposition(), &token) {
                (ErrorKind::Unauthenticated, _, Some(token)) if !has_new_token => {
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
        let password = request.basic_auth.as_ref().map(|(_, password)| password.expose_secret());
        let secrets: Vec<&str> = token.map(Token::expose).into_iter().chain(password).collect();
        Err(refusal::to_error(&request.to_string(), &response, &secrets))
    }
}
