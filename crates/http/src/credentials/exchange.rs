//! The reply of an OAuth token endpoint, whoever runs it.

use std::time::Duration;

use serde_json::Value;

use crate::{Client, Error, ErrorKind, Request, Token};

/// Sends a token request on behalf of `who`.
pub(super) async fn exchange(
    client: &Client,
    request: &Request,
    who: &str,
) -> Result<Token, Error> {
    // Parsed loosely, because a typed parser's errors would quote parts of the reply.
    let reply = Box::pin(client.json::<Value>(request)).await;
    let reply =
        reply.map_err(|error| sign_in_failure(format!("cannot get a token for {who}"), error))?;
    let token = reply["access_token"].as_str().map(Token::new).ok_or_else(|| {
        Error::new(ErrorKind::InvalidReply, format!("the reply to {request} holds no token"))
    })?;
    let expires_in = &reply["expires_in"];
    Ok(match expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok()) {
        Some(seconds) => token.with_lifetime(Duration::from_secs(seconds)),
        None => token,
    })
}

/// Keeps a failure to sign in from reading as a failure of the call that needed the token: a token
/// endpoint's 404 is no missing table.
pub(super) fn sign_in_failure(message: String, error: Error) -> Error {
    use ErrorKind::{BadRequest, Conflict, NotFound, PermissionDenied, Unauthenticated};
    let kind = match error.kind() {
        _ if error.code() == Some("invalid_authorization_details") => PermissionDenied,
        BadRequest | Conflict | NotFound | PermissionDenied | Unauthenticated => Unauthenticated,
        _ => return error,
    };
    Error::new(kind, message).with_source(error)
}
