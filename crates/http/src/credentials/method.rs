//! Which way of signing in the settings ask for.

use std::sync::Arc;

use super::cli::CliLogin;
use super::entra::{Audience, EntraPrincipal};
use crate::{Credentials, Error, Federation, OAuthClient, Origin, Secret, Setting, Settings};

/// A way of signing in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuthType {
    /// A personal access token.
    Token,
    /// A Databricks service principal with an OAuth secret.
    OAuthClient,
    /// Token federation, with the identity provider's token in a variable.
    FederationFromVariable,
    /// Token federation, with that token in a file.
    FederationFromFile,
    /// A Microsoft Entra service principal with a secret.
    Entra,
    /// The login of the `databricks` program.
    Cli,
}

/// Each way with its name, and the settings that ask for it when `auth_type` does not.
const WAYS: [(AuthType, &str, &[Setting]); 6] = [
    (AuthType::Token, "pat", &[Setting::Token]),
    (AuthType::OAuthClient, "oauth-m2m", &[Setting::ClientSecret]),
    (
        AuthType::FederationFromVariable,
        "env-oidc",
        &[Setting::OidcToken, Setting::OidcTokenVariable],
    ),
    (AuthType::FederationFromFile, "file-oidc", &[Setting::OidcTokenFile]),
    (AuthType::Entra, "azure-client-secret", &[Setting::AzureClientSecret]),
    (AuthType::Cli, "databricks-cli", &[]),
];

impl AuthType {
    /// Its name as a value of `auth_type`.
    pub fn name(self) -> &'static str {
        WAYS.iter().find(|(way, ..)| *way == self).map_or("", |(_, name, _)| name)
    }

    pub(crate) fn of(settings: &Settings) -> Result<Self, Error> {
        if let Some(name) = settings.get(Setting::AuthType) {
            let way = WAYS.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name));
            return way.map(|(way, ..)| *way).ok_or_else(|| {
                let names = WAYS.map(|(_, name, _)| name).join(", ");
                settings.invalid(
                    Setting::AuthType,
                    format!("`{name}` is not supported; use one of {names}"),
                )
            });
        }
        let asked_for = WAYS.iter().filter_map(|(way, _, signs)| {
            signs.iter().find_map(|sign| Some((*way, sign.key(), settings.origin(*sign)?)))
        });
        let mut asked_for: Vec<_> = asked_for.collect();
        // What was given for this very connection wins over what was lying around.
        let is_deliberate =
            |origin: &Origin| !matches!(origin, Origin::Variable(_) | Origin::Profile { .. });
        if asked_for.iter().any(|(.., origin)| is_deliberate(origin)) {
            asked_for.retain(|(.., origin)| is_deliberate(origin));
        }
        match asked_for[..] {
            [(way, ..)] => Ok(way),
            [(a, a_key, a_origin), (b, b_key, b_origin), ..] => Err(Error::settings(format!(
                "there is both a {a_key} (from {a_origin}) and a {b_key} (from {b_origin}): remove one, or set \
                 auth_type to `{}` or `{}`",
                a.name(),
                b.name()
            ))),
            [] if settings.get(Setting::ClientId).is_some() => Ok(Self::OAuthClient),
            [] if settings.get(Setting::AzureClientId).is_some() => Ok(Self::Entra),
            [] => Err(Error::settings(format!(
                "no credentials are set: {}; a service principal needs client_id and client_secret instead, and \
                 the login of the Databricks CLI needs auth_type `databricks-cli`",
                settings.how_to_set(Setting::Token)
            ))),
        }
    }

    pub(crate) fn credentials(self, settings: &Settings) -> Result<Arc<dyn Credentials>, Error> {
        let federation = |token| {
            Arc::new(Federation::new(token, settings.get(Setting::ClientId).map(Into::into)))
        };
        Ok(match self {
            Self::Token => Arc::new(settings.secret(Setting::Token)?),
            Self::OAuthClient => {
                let id = settings.require(Setting::ClientId)?;
                Arc::new(OAuthClient::new(id, settings.secret(Setting::ClientSecret)?))
            }
            Self::FederationFromVariable => {
                federation(match settings.get(Setting::OidcTokenVariable) {
                    Some(name) => Secret::in_variable(name),
                    None => settings.secret(Setting::OidcToken)?,
                })
            }
            Self::FederationFromFile => federation(Secret::in_file(
                settings.path(settings.require(Setting::OidcTokenFile)?),
            )),
            Self::Entra => Arc::new(EntraPrincipal::new(settings, Audience::Workspace)?),
            Self::Cli => Arc::new(CliLogin),
        })
    }
}
