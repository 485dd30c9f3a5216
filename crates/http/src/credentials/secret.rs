//! Secrets, and references to where they are kept.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::entra::{Audience, EntraPrincipal};
use super::exchange::sign_in_failure;
use crate::{
    Client, Credentials, Error, ErrorKind, Request, Scope, Setting, Settings, Token, encode_path,
};

const KEY_VAULT_API: &str = "2025-07-01";

/// A secret, or the place where it is kept. A place is read each time that a token is needed, so a
/// rotated secret is picked up without a restart.
///
/// As [`Credentials`], the secret is the bearer token itself.
#[derive(Clone, Debug)]
pub struct Secret(Place);

#[derive(Clone, Debug)]
enum Place {
    Here(Token),
    Variable(String),
    File(PathBuf),
    KeyVault { vault: Client, name: String },
}

impl Secret {
    /// The value of an environment variable.
    pub fn in_variable(name: impl Into<String>) -> Self {
        Self(Place::Variable(name.into()))
    }

    /// The content of a file, without surrounding spaces and line breaks.
    pub fn in_file(path: impl Into<PathBuf>) -> Self {
        Self(Place::File(path.into()))
    }

    /// The secret `name`, or `name/version`, in an Azure Key Vault. The vault's settings give its
    /// address as [`Setting::Host`], and the Entra principal that may read it.
    pub fn in_key_vault(vault: &Settings, name: impl Into<String>) -> Result<Self, Error> {
        let principal = EntraPrincipal::new(vault, Audience::KeyVault)?;
        let vault = Client::with_credentials(vault, Arc::new(principal))?;
        Ok(Self(Place::KeyVault { vault, name: name.into() }))
    }

    /// Reads a setting that is a secret, or `@Env(NAME)`, `@File(PATH)` or `@KeyVault(VAULT;NAME)`.
    pub(crate) fn of_setting(settings: &Settings, setting: Setting) -> Result<Self, Error> {
        let text = settings.require(setting)?;
        let Some((kind, rest)) = text.strip_prefix('@').and_then(|rest| rest.split_once('('))
        else {
            return Ok(text.into());
        };
        // A mistyped reference must not be sent as if it were the secret, nor be quoted in case it is.
        let malformed =
            || settings.invalid(setting, "write @Env(NAME), @File(PATH) or @KeyVault(VAULT;NAME)");
        let inside = rest
            .strip_suffix(')')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .ok_or_else(malformed)?;
        match kind.trim().to_ascii_lowercase().as_str() {
            "env" => Ok(Self::in_variable(inside)),
            "file" => Ok(Self::in_file(settings.path(inside))),
            "keyvault" => {
                let (vault, name) = inside.split_once(';').ok_or_else(malformed)?;
                let vault =
                    settings.vault(vault.trim()).map_err(|why| settings.invalid(setting, why))?;
                Self::in_key_vault(vault, name.trim())
            }
            _ => Err(malformed()),
        }
    }

    /// The secret as it is now.
    pub async fn read(&self) -> Result<Token, Error> {
        let (text, place) = match &self.0 {
            Place::Here(secret) => return Ok(secret.clone()),
            Place::Variable(name) => {
                (std::env::var(name).unwrap_or_default(), format!("the variable {name}"))
            }
            Place::File(path) => {
                let place = format!("the file {}", path.display());
                let unreadable =
                    |error| Error::settings(format!("cannot read {place}")).with_source(error);
                (tokio::fs::read_to_string(path).await.map_err(unreadable)?, place)
            }
            Place::KeyVault { vault, name } => {
                let place = format!("{name} in the vault {}", vault.host());
                let request = Request::get(format!("/secrets/{}", encode_path(name)))
                    .with_query("api-version", KEY_VAULT_API);
                let reply = Box::pin(vault.json::<Value>(&request)).await;
                let reply = reply
                    .map_err(|error| sign_in_failure(format!("cannot read {place}"), error))?;
                (reply["value"].as_str().unwrap_or_default().to_owned(), place)
            }
        };
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(Error::new(ErrorKind::Settings, format!("{place} holds no secret"))),
            secret => Ok(Token::new(secret)),
        }
    }
}

/// The secret itself, even if it looks like a reference.
impl<T: Into<String>> From<T> for Secret {
    fn from(secret: T) -> Self {
        Self(Place::Here(Token::new(secret)))
    }
}

#[async_trait]
impl Credentials for Secret {
    async fn fetch(&self, _: &Client, _: &Scope) -> Result<Token, Error> {
        self.read().await
    }
}
