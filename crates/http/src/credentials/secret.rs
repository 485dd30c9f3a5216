//! Secrets, and references to where they are kept.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use async_trait::async_trait;
use serde_json::Value;

use super::entra::{Audience, EntraPrincipal};
use super::exchange::sign_in_failure;
use crate::settings::Reference;
use crate::{Client, Credentials, Error, Request, Scope, Setting, Settings, Token, encode_path};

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
        match Reference::parse(text) {
            None => Ok(text.into()),
            Some(Reference::Variable(name)) => Self::in_variable(name).if_present(),
            Some(Reference::File(path)) => Self::in_file(settings.path(path)).if_present(),
            Some(Reference::KeyVault { vault, name }) => {
                let vault = settings.vault(vault).map_err(|why| settings.invalid(setting, why))?;
                Self::in_key_vault(vault, name)
            }
            Some(Reference::Malformed) => {
                let advice = "write @Env(NAME), @File(PATH) or @KeyVault(VAULT;NAME)";
                Err(settings.invalid(setting, advice))
            }
        }
    }

    /// Finds a missing variable or file at start-up, where it reads as the mistake that it is.
    fn if_present(self) -> Result<Self, Error> {
        match &self.0 {
            Place::Variable(name) if std::env::var_os(name).is_none_or(|it| it.is_empty()) => {
                Err(holds_none(&self.0))
            }
            // It is not read, since a pipe gives its content only once.
            Place::File(path) => match path.metadata() {
                Ok(_) => Ok(self),
                Err(error) => Err(unreadable(&self.0, error)),
            },
            _ => Ok(self),
        }
    }

    /// The secret as it is now.
    pub async fn read(&self) -> Result<Token, Error> {
        let text = match &self.0 {
            Place::Here(secret) => return Ok(secret.clone()),
            Place::Variable(name) => std::env::var(name).unwrap_or_default(),
            Place::File(path) => {
                tokio::fs::read_to_string(path).await.map_err(|error| unreadable(&self.0, error))?
            }
            Place::KeyVault { vault, name } => {
                let request = Request::get(format!("/secrets/{}", encode_path(name)))
                    .with_query("api-version", KEY_VAULT_API);
                let reply = Box::pin(vault.json::<Value>(&request)).await;
                let reply = reply
                    .map_err(|error| sign_in_failure(format!("cannot read {}", self.0), error))?;
                reply["value"].as_str().unwrap_or_default().to_owned()
            }
        };
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(holds_none(&self.0)),
            secret => Ok(Token::new(secret)),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Here(_) => f.write_str("the setting"),
            Self::Variable(name) => write!(f, "the variable {name}"),
            Self::File(path) => write!(f, "the file {}", path.display()),
            Self::KeyVault { vault, name } => write!(f, "{name} in the vault {}", vault.host()),
        }
    }
}

fn holds_none(place: &Place) -> Error {
    Error::settings(format!("{place} holds no secret"))
}

fn unreadable(place: &Place, error: io::Error) -> Error {
    Error::settings(format!("cannot read {place}")).with_source(error)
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
