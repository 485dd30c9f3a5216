//! Connection settings, gathered from the caller, the environment and profiles.

mod profile;
mod reference;
mod setting;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::reference::Reference;
use self::setting::Group;
pub use self::setting::{Origin, Setting};
use crate::{AuthType, Error, Host, Secret};

/// Where a workspace is and how to sign in to it.
///
/// Values given with [`Settings::with`] win over the environment, which wins over a profile.
#[derive(Clone, Default)]
pub struct Settings {
    values: BTreeMap<Setting, (SecretString, Origin)>,
    vaults: BTreeMap<String, Settings>,
    home: Option<PathBuf>,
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

    /// Gives a setting, and says where it came from.
    pub fn with_origin(mut self, setting: Setting, value: impl AsRef<str>, origin: Origin) -> Self {
        self.set(setting, value.as_ref(), origin);
        self
    }

    /// Fills in what is not set yet from `other`.
    pub fn or(mut self, other: &Self) -> Self {
        self.fill_all(other);
        self
    }

    /// Adds a vault for `@KeyVault(name;...)`; see [`Secret::in_key_vault`]. What its principal
    /// lacks is filled in from the environment.
    pub fn with_vault(mut self, name: impl Into<String>, vault: Self) -> Self {
        self.vaults.insert(name.into(), vault);
        self
    }

    /// Gives a setting if there is a value, as for a flag that may be absent.
    pub fn with_optional(self, setting: Setting, value: Option<impl AsRef<str>>) -> Self {
        value.into_iter().fold(self, |settings, value| settings.with(setting, value))
    }

    /// Fills in what is not set yet from the environment and from a profile.
    ///
    /// - A profile chosen by name, or an [`Origin::Connection`], stands for a whole workspace, so
    ///   the environment's host and credentials are ignored. The environment's compute and Zerobus
    ///   endpoint only fill gaps, and not even that if the environment names another host.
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
        if self.connection().is_some() {
            environment.values.remove(&Setting::Profile);
        }
        self.fill(&environment, Group::Machine);
        self.home = variable("HOME").or_else(|| variable("USERPROFILE")).map(PathBuf::from);
        let file = self.path(self.get(Setting::ConfigFile).unwrap_or("~/.databrickscfg"));

        if self.has(Setting::Profile) || self.connection().is_some() {
            if let Some(name) = self.get(Setting::Profile) {
                self.fill_all(&profile::read(&file, Some(name))?);
            }
            if !environment.has(Setting::Host) || environment.host().ok() == self.host().ok() {
                self.fill(&environment, Group::Resource);
            }
        } else {
            self.fill_all(&environment);
            if !self.has(Setting::Host) && !self.has(Setting::ClientId) && !self.has_secret() {
                self.fill_all(&profile::read(&file, None)?);
            }
        }

        let (network, home) = (self.of_network(), self.home.clone());
        for vault in self.vaults.values_mut() {
            vault.fill(&network, Group::Machine);
            vault.home.clone_from(&home);
            for setting in
                [Setting::AzureTenantId, Setting::AzureClientId, Setting::AzureClientSecret]
            {
                if let Some(value) = environment.values.get(&setting) {
                    vault.values.entry(setting).or_insert_with(|| value.clone());
                }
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

    /// How the settings say to sign in.
    ///
    /// # Errors
    ///
    /// If they hold no credentials, or several with nothing to choose between them.
    pub fn auth_type(&self) -> Result<AuthType, Error> {
        AuthType::of(self)
    }

    /// A required setting that holds a secret, or a reference to one: `@Env(NAME)`, `@File(PATH)`
    /// or `@KeyVault(VAULT;NAME)`.
    pub fn secret(&self, setting: Setting) -> Result<Secret, Error> {
        Secret::of_setting(self, setting)
    }

    /// A setting's value as it may be shown: a reference to a secret, but never a secret.
    pub fn shown(&self, setting: Setting) -> Option<&str> {
        self.get(setting).map(|value| match Reference::parse(value) {
            Some(reference) if reference != Reference::Malformed => value,
            // An address with a password in it is refused, but only when it is used.
            _ if setting.is_secret() || value.contains('@') => "[secret]",
            _ => value,
        })
    }

    /// Refuses a reference in a setting that would take it for the value itself.
    pub(crate) fn check_references(&self) -> Result<(), Error> {
        let is_misplaced = |setting: &Setting| {
            !setting.is_credential() && self.get(*setting).and_then(Reference::parse).is_some()
        };
        self.values.keys().copied().find(is_misplaced).map_or(Ok(()), |setting| {
            let why = "only a token or a client's secret can be a reference; give the value itself";
            Err(self.invalid(setting, why))
        })
    }

    pub(crate) fn vault(&self, name: &str) -> Result<&Self, String> {
        self.vaults.get(name).ok_or_else(|| {
            let known = Vec::from_iter(self.vaults.keys().map(String::as_str)).join(", ");
            let known = if known.is_empty() { known } else { format!("; there are: {known}") };
            format!("no vault `{name}` is configured{known}")
        })
    }

    /// A path in which `~/` stands for the home folder.
    pub(crate) fn path(&self, text: &str) -> PathBuf {
        match (text.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(text),
        }
    }

    /// Only what says how to reach any host from this machine.
    pub(crate) fn of_network(&self) -> Self {
        let mut network = Self::new();
        network.fill(self, Group::Machine);
        network
    }

    pub(crate) fn how_to_set(&self, setting: Setting) -> String {
        let (key, variable) = (setting.key(), setting.variables()[0]);
        match (self.connection(), self.get(Setting::Profile)) {
            (Some(connection), _) => format!("add `{key}` to {connection}"),
            (_, Some(name)) => format!("add `{key}` to profile [{name}]"),
            _ => format!("set {variable}, or `{key}` in a profile of ~/.databrickscfg"),
        }
    }

    fn connection(&self) -> Option<&Origin> {
        self.values
            .values()
            .map(|(_, origin)| origin)
            .find(|it| matches!(it, Origin::Connection(_)))
    }

    fn has_secret(&self) -> bool {
        self.values.keys().any(|it| it.is_credential())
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
        // A cluster given in one place wins over a warehouse given in a later one, and so on.
        let has_compute = self.has(Setting::WarehouseId) || self.has(Setting::ClusterId);
        for (setting, value) in from.values.iter().filter(|(setting, _)| setting.group() == group) {
            if !(has_compute && matches!(setting, Setting::WarehouseId | Setting::ClusterId)) {
                self.values.entry(*setting).or_insert_with(|| value.clone());
            }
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
        for &setting in self.values.keys() {
            fields.field(setting.key(), &self.shown(setting).unwrap_or_default());
        }
        fields.finish()
    }
}
