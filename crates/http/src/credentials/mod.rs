//! Where bearer tokens come from.

mod cache;
mod cli;
mod entra;
mod exchange;
mod method;
mod oauth;
mod secret;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::cache::TokenCache;
pub use self::method::AuthType;
pub use self::oauth::{Federation, OAuthClient};
pub use self::secret::Secret;
use crate::{Client, Error};

/// A source of bearer tokens. The [`Client`] keeps each token, and asks again shortly before it
/// expires or when a server refuses it.
#[async_trait]
pub trait Credentials: fmt::Debug + Send + Sync {
    /// Gets a new token. Requests through `client` must use
    /// [`Request::with_basic_auth`](crate::Request::with_basic_auth) or
    /// [`Request::with_own_secret`](crate::Request::with_own_secret), or they would wait for this
    /// very token.
    async fn fetch(&self, client: &Client, scope: &Scope) -> Result<Token, Error>;
}

/// A bearer token. A fixed one, such as a personal access token, is its own [`Credentials`].
#[derive(Clone, Debug)]
pub struct Token {
    secret: Arc<SecretString>,
    lifetime: Option<Duration>,
    /// Further headers that go with the token.
    pub(crate) companions: Vec<(&'static str, Token)>,
}

impl Token {
    /// A token with no known end.
    pub fn new(secret: impl Into<String>) -> Self {
        Self { secret: Arc::new(secret.into().into()), lifetime: None, companions: Vec::new() }
    }

    /// Sets how long the token lasts from the moment it was asked for.
    pub fn with_lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }

    /// The secret itself, to be put in an `Authorization` header and nowhere else.
    pub fn expose(&self) -> &str {
        self.secret.expose_secret()
    }

    fn with_companion(mut self, header: &'static str, companion: Token) -> Self {
        self.lifetime = self.lifetime.into_iter().chain(companion.lifetime).min();
        self.companions.push((header, companion));
        self
    }
}

#[async_trait]
impl Credentials for Token {
    async fn fetch(&self, _: &Client, _: &Scope) -> Result<Token, Error> {
        Ok(self.clone())
    }
}

/// What a token is for. The default is all of the workspace's REST APIs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    fields: Vec<(&'static str, String)>,
}

impl Scope {
    /// One resource, with the privileges that `authorization_details` (RFC 9396) lists.
    pub fn resource(resource: String, authorization_details: &serde_json::Value) -> Self {
        let details = authorization_details.to_string();
        Self { fields: vec![("resource", resource), ("authorization_details", details)] }
    }

    /// The fields that ask for this scope in an OAuth token request.
    pub fn form_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let narrowing = self.fields.iter().map(|(name, value)| (*name, value.as_str()));
        [("scope", "all-apis")].into_iter().chain(narrowing)
    }
}
