//! The login that `databricks auth login` keeps.

use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tokio::process::Command;

use crate::{Client, Credentials, Error, ErrorKind, Origin, Scope, Setting, Token};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Asks the `databricks` program for a token, which it renews as needed.
#[derive(Debug)]
pub(super) struct CliLogin;

#[async_trait]
impl Credentials for CliLogin {
    async fn fetch(&self, client: &Client, _: &Scope) -> Result<Token, Error> {
        let settings = client.settings();
        let program = settings.get(Setting::CliPath).unwrap_or("databricks");
        let mut command = Command::new(program);
        // A profile's login is for the profile's host, so it must not serve one given elsewhere.
        let login = match settings.origin(Setting::Host) {
            Some(Origin::Profile { name, file }) => {
                command.env("DATABRICKS_CONFIG_FILE", file);
                format!("--profile={name}")
            }
            _ => format!("--host={}", client.host()),
        };
        command.env_remove("DATABRICKS_HOST").env_remove("DATABRICKS_CONFIG_PROFILE");
        command.args(["auth", "token", &login]).stdin(Stdio::null()).kill_on_drop(true);

        let output = tokio::time::timeout(TIME_LIMIT, command.output()).await.map_err(|_| {
            Error::new(
                ErrorKind::Unreachable,
                format!("`{program} auth token` gave no answer in {TIME_LIMIT:?}"),
            )
        })?;
        let output = output.map_err(|error| {
            let advice = "install the Databricks CLI, or name it in DATABRICKS_CLI_PATH";
            Error::settings(format!("cannot run {program} ({advice})")).with_source(error)
        })?;
        // Standard output is never quoted: it may hold a token in a form that we do not expect.
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let Some(token) = reply["access_token"].as_str().filter(|_| output.status.success()) else {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let complaint = complaint.trim().lines().next().unwrap_or("it gave no reason");
            let message = format!(
                "{program} gave no token (run `databricks auth login {login}`): {complaint}"
            );
            return Err(Error::new(ErrorKind::Unauthenticated, message));
        };
        let expiry = reply["expiry"].as_str().and_then(|text| text.parse::<Timestamp>().ok());
        let lifetime =
            expiry.and_then(|expiry| expiry.duration_since(Timestamp::now()).try_into().ok());
        Ok(lifetime.into_iter().fold(Token::new(token), Token::with_lifetime))
    }
}
