//! Signing in at the workspace's own token endpoint.

use async_trait::async_trait;

use super::exchange::exchange;
use crate::{Client, Credentials, Error, Request, Scope, Secret, Token};

/// A service principal that signs in with OAuth machine-to-machine.
#[derive(Clone, Debug)]
pub struct OAuthClient {
    id: String,
    secret: Secret,
}

/// A workload that trades a token of its own identity provider for a Databricks one.
#[derive(Clone, Debug)]
pub struct Federation {
    client_id: Option<String>,
    identity_token: Secret,
}

impl OAuthClient {
    /// Takes the principal's client id and OAuth secret.
    pub fn new(id: impl Into<String>, secret: impl Into<Secret>) -> Self {
        Self { id: id.into(), secret: secret.into() }
    }
}

impl Federation {
    /// Takes the provider's JWT, and the service principal whose federation policy admits it. An
    /// account-wide policy needs none.
    pub fn new(identity_token: impl Into<Secret>, client_id: Option<String>) -> Self {
        Self { client_id, identity_token: identity_token.into() }
    }
}

#[async_trait]
impl Credentials for OAuthClient {
    async fn fetch(&self, client: &Client, scope: &Scope) -> Result<Token, Error> {
        let secret = self.secret.read().await?;
        let request = token_request(&[("grant_type", "client_credentials")], scope)
            .with_basic_auth(&self.id, secret.expose());
        exchange(client, &request, &format!("client {}", self.id)).await
    }
}

#[async_trait]
impl Credentials for Federation {
    async fn fetch(&self, client: &Client, scope: &Scope) -> Result<Token, Error> {
        let identity = self.identity_token.read().await?;
        let mut grant = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
            ("subject_token", identity.expose()),
        ];
        grant.extend(self.client_id.as_deref().map(|id| ("client_id", id)));
        let request = token_request(&grant, scope).with_own_secret(identity.expose());
        exchange(client, &request, "the federated identity").await
    }
}

fn token_request(grant: &[(&str, &str)], scope: &Scope) -> Request {
    let form: Vec<_> = grant.iter().copied().chain(scope.form_fields()).collect();
    Request::post("/oidc/v1/token").with_repeatable(true).with_form(&form)
}
