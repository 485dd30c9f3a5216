//! Connection settings, gathered from the caller, the environment and profiles.

mod profile;
mod setting;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use self::setting::Group;
pub use self::setting::{Origin, Setting};
use crate::{Credentials, Error, Host, OAuthClient, Token};

/// Where a workspace is and how to sign in to it.
///
/// Values given with [`Settings::with`] win over the environment, which wins over a profile.
#[derive(Clone, Default)]
pub struct Settings {
    values: BTreeMap<Setting, (SecretString, Origin)>,
}

impl Settings {
    /// No settings at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// The settings of the environment and its profile; see [`Settings::fill_from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Self::new().fill_from_env()
    }

    /// Gives a setting. Surrounding spaces are dropped, and an empty value changes nothing.
    pub fn with(mut self, setting: Setting, value: impl AsRef<str>) -> Self {
        self.set(setting, value.as_ref(), Origin::Explicit);
        self
    }

    /// Gives a setting if there is a value, as for a flag that may be absent.
    pub fn with_optional(self, setting: Setting, value: Option<impl AsRef<str>>) -> Self {
        value.into_iter().fold(self, |settings, value| settings.with(setting, value))
    }

    /// Fills in what is not set yet from the environment and from a profile.
    ///
    /// - A profile chosen by name stands for a whole workspace, so the environment's host and
    ///   credentials are ignored. The environment's warehouse and Zerobus endpoint only fill gaps
    ///   in the profile, and not even that if the environment names another host.
    /// - Otherwise the default profile is read only if no host or credential is set.
    ///
    /// # Errors
    ///
    /// Fails if the file of profiles is unreadable or lacks the named profile.
    pub fn fill_from_env(self) -> Result<Self, Error> {
        self.fill_from_variables(|name| std::env::var(name).ok())
    }

    /// Like [`Settings::fill_from_env`], with `variable` in place of the process's environment.
    pub fn fill_from_variables(
        mut self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let mut environment = Self::new();
        for &setting in Setting::ALL {
            for &name in setting.variables().iter().rev() {
                environment.set(
                    setting,
                    &variable(name).unwrap_or_default(),
                    Origin::Variable(name),
                );
            }
        }
        self.fill(&environment, Group::Machine);

        let home = variable("HOME").or_else(|| variable("USERPROFILE")).map(PathBuf::from);
        let file = self.get(Setting::ConfigFile).unwrap_or("~/.databrickscfg");
        let file = match (file.strip_prefix("~/"), home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(file),
        };

        if let Some(name) = self.get(Setting::Profile) {
            self.fill_all(&profile::read(&file, Some(name))?);
            if !environment.has(Setting::Host) || environment.host().ok() == self.host().ok() {
                self.fill(&environment, Group::Resource);
            }
        } else {
            self.fill_all(&environment);
            let identity =
                [Setting::Host, Setting::Token, Setting::ClientId, Setting::ClientSecret];
            if !identity.into_iter().any(|setting| self.has(setting)) {
                self.fill_all(&profile::read(&file, None)?);
            }
        }
        Ok(self)
    }

    /// A setting's value. Look at [`Setting::is_secret`] before showing it.
    pub fn get(&self, setting: Setting) -> Option<&str> {
        self.values.get(&setting).map(|(value, _)| value.expose_secret())
    }

    /// A setting's value, or an error that names the setting and says how to give it.
    pub fn require(&self, setting: Setting) -> Result<&str, Error> {
        self.get(setting).ok_or_else(|| {
            let key = setting.key();
            Error::settings(format!("{key} is not set: {}", self.how_to_set(setting)))
        })
    }

    /// Where a setting's value came from.
    pub fn origin(&self, setting: Setting) -> Option<&Origin> {
        self.values.get(&setting).map(|(_, origin)| origin)
    }

    /// The workspace's address.
    pub fn host(&self) -> Result<Host, Error> {
        self.address(Setting::Host)
    }

    /// A required setting that holds a server's address.
    pub fn address(&self, setting: Setting) -> Result<Host, Error> {
        self.require(setting)?.parse().map_err(|error| self.invalid(setting, error))
    }

    /// The content of [`Setting::CaFile`], if that is set.
    pub fn extra_roots_pem(&self) -> Result<Option<Vec<u8>>, Error> {
        let read = |file| {
            let unreadable = |error| format!("cannot read {file}: {error}");
            std::fs::read(file).map_err(|error| self.invalid(Setting::CaFile, unreadable(error)))
        };
        self.get(Setting::CaFile).map(read).transpose()
    }

    /// An error that says that a setting is wrong, and where it came from.
    pub fn invalid(&self, setting: Setting, why: impl fmt::Display) -> Error {
        let origin = self.origin(setting).unwrap_or(&Origin::Explicit);
        Error::settings(format!("{} from {origin} is wrong: {why}", setting.key()))
    }

    pub(crate) fn credentials(&self) -> Result<Arc<dyn Credentials>, Error> {
        let token = self.origin(Setting::Token);
        let client = self.origin(Setting::ClientSecret).or(self.origin(Setting::ClientId));
        let uses_token = match (self.get(Setting::AuthType), token, client) {
            (Some("pat"), ..) | (None, Some(_), None) => true,
            (Some("oauth-m2m"), ..) | (None, None, Some(_)) => false,
            (Some(other), ..) => {
                let why = format!("`{other}` is not supported; use `pat` or `oauth-m2m`");
                return Err(self.invalid(Setting::AuthType, why));
            }
            (None, Some(token), Some(client)) => {
                match [token, client].map(|it| *it == Origin::Explicit) {
                    [true, false] => true,
                    [false, true] => false,
                    _ => {
                        return Err(Error::settings(format!(
                            "there is both a token (from {token}) and an OAuth client (from {client}): \
                         remove one, or set auth_type to `pat` or `oauth-m2m`"
                        )));
                    }
                }
            }
            (None, None, None) => {
                let token = self.how_to_set(Setting::Token);
                let client = "a service principal needs client_id and client_secret instead";
                return Err(Error::settings(format!("no credentials are set: {token}; {client}")));
            }
        };
        Ok(if uses_token {
            Arc::new(Token::new(self.require(Setting::Token)?))
        } else {
            let id = self.require(Setting::ClientId)?;
            Arc::new(OAuthClient::new(id, self.require(Setting::ClientSecret)?))
        })
    }

    fn how_to_set(&self, setting: Setting) -> String {
        let (key, variable) = (setting.key(), setting.variables()[0]);
        match self.get(Setting::Profile) {
            Some(name) => format!("add `{key}` to profile [{name}]"),
            None => format!("set {variable}, or `{key}` in a profile of ~/.databrickscfg"),
        }
    }

    fn has(&self, setting: Setting) -> bool {
        self.values.contains_key(&setting)
    }

    fn set(&mut self, setting: Setting, value: &str, origin: Origin) {
        if !value.trim().is_empty() {
            self.values.insert(setting, (value.trim().into(), origin));
        }
    }

    fn fill(&mut self, from: &Self, group: Group) {
        for (setting, value) in from.values.iter().filter(|(setting, _)| setting.group() == group) {
            self.values.entry(*setting).or_insert_with(|| value.clone());
        }
    }

    fn fill_all(&mut self, from: &Self) {
        for group in [Group::Identity, Group::Resource, Group::Machine] {
            self.fill(from, group);
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Settings");
        for (setting, (value, _)) in &self.values {
            // An address with a password in it is refused, but only when it is used.
            let hide = setting.is_secret() || value.expose_secret().contains('@');
            fields.field(setting.key(), &if hide { "[secret]" } else { value.expose_secret() });
        }
        fields.finish()
    }
}
