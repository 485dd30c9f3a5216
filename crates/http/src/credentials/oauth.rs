use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::{Client, Credentials, Error, ErrorKind, Request, Scope, Token};

/// A service principal that signs in with OAuth machine-to-machine.
#[derive(Clone, Debug)]
pub struct OAuthClient {
    id: String,
    secret: SecretString,
}

impl OAuthClient {
    /// Takes the principal's client id and OAuth secret.
    pub fn new(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { id: id.into(), secret: secret.into().into() }
    }

    /// Keeps the token endpoint's failures from reading as failures of the call that needed the
    /// token: its 404 is no missing table.
    fn sign_in_failure(&self, error: Error) -> Error {
        use ErrorKind::{BadRequest, Conflict, NotFound, PermissionDenied, Unauthenticated};
        let kind = match error.kind() {
            _ if error.code() == Some("invalid_authorization_details") => PermissionDenied,
            BadRequest | Conflict | NotFound | PermissionDenied | Unauthenticated => {
                Unauthenticated
            }
            _ => return error,
        };
        Error::new(kind, format!("cannot get a token for client {}", self.id)).with_source(error)
    }
}

#[async_trait]
impl Credentials for OAuthClient {
    async fn fetch(&self, client: &Client, scope: &Scope) -> Result<Token, Error> {
        let grant = [("grant_type", "client_credentials")];
        let form: Vec<_> = grant.into_iter().chain(scope.form_fields()).collect();
        let request = Request::post("/oidc/v1/token")
            .with_repeatable(true)
            .with_basic_auth(&self.id, self.secret.expose_secret())
            .with_form(&form);
        // Parsed loosely, because a typed parser's errors would quote parts of the reply.
        let reply: Value = client.json(&request).await.map_err(|e| self.sign_in_failure(e))?;
        let token = reply["access_token"].as_str().map(Token::new).ok_or_else(|| {
            Error::new(ErrorKind::InvalidReply, format!("the reply to {request} holds no token"))
        })?;
        let expires_in = &reply["expires_in"];
        Ok(match expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok()) {
            Some(seconds) => token.with_lifetime(Duration::from_secs(seconds)),
            None => token,
        })
    }
}
