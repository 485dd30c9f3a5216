use std::fmt;
use std::path::PathBuf;

/// One thing that can be set about a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Setting {
    /// The workspace's address.
    Host,
    /// The workspace's numeric id, for hosts that serve several.
    WorkspaceId,
    /// A personal access token.
    Token,
    /// A service principal's client id.
    ClientId,
    /// A service principal's OAuth secret.
    ClientSecret,
    /// `pat` or `oauth-m2m`, to choose when there are credentials for both.
    AuthType,
    /// The SQL warehouse to use.
    WarehouseId,
    /// The address of the workspace's Zerobus service.
    ZerobusEndpoint,
    /// The profile to read.
    Profile,
    /// The file of profiles, if not `~/.databrickscfg`.
    ConfigFile,
    /// The proxy for TLS connections, as `http://[user:password@]host:port`.
    Proxy,
    /// Hosts, domains and networks that bypass the proxy, separated by commas.
    NoProxy,
    /// A PEM file of certificates to trust besides the system's.
    CaFile,
}

/// How closely a setting is tied to one workspace.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Identity,
    Resource,
    Machine,
}

impl Setting {
    /// Every setting.
    pub const ALL: &[Self] = &[
        Self::Host,
        Self::WorkspaceId,
        Self::Token,
        Self::ClientId,
        Self::ClientSecret,
        Self::AuthType,
        Self::WarehouseId,
        Self::ZerobusEndpoint,
        Self::Profile,
        Self::ConfigFile,
        Self::Proxy,
        Self::NoProxy,
        Self::CaFile,
    ];

    /// The setting's name, as in a profile.
    pub fn key(self) -> &'static str {
        self.spelling().0
    }

    /// The environment variables that give the setting; the first that is set wins.
    pub fn variables(self) -> &'static [&'static str] {
        self.spelling().1
    }

    /// Whether the value must never be shown. A proxy's address can hold a password.
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Token | Self::ClientSecret | Self::Proxy)
    }

    pub(super) fn group(self) -> Group {
        self.spelling().2
    }

    fn spelling(self) -> (&'static str, &'static [&'static str], Group) {
        use Group::{Identity, Machine, Resource};
        match self {
            Self::Host => ("host", &["DATABRICKS_HOST"], Identity),
            Self::WorkspaceId => ("workspace_id", &["DATABRICKS_WORKSPACE_ID"], Identity),
            Self::Token => ("token", &["DATABRICKS_TOKEN"], Identity),
            Self::ClientId => ("client_id", &["DATABRICKS_CLIENT_ID"], Identity),
            Self::ClientSecret => ("client_secret", &["DATABRICKS_CLIENT_SECRET"], Identity),
            Self::AuthType => ("auth_type", &["DATABRICKS_AUTH_TYPE"], Identity),
            Self::WarehouseId => ("warehouse_id", &["DATABRICKS_WAREHOUSE_ID"], Resource),
            Self::ZerobusEndpoint => {
                ("zerobus_endpoint", &["BRICKSINK_ZEROBUS_ENDPOINT"], Resource)
            }
            Self::Profile => ("profile", &["DATABRICKS_CONFIG_PROFILE"], Machine),
            Self::ConfigFile => ("config_file", &["DATABRICKS_CONFIG_FILE"], Machine),
            Self::Proxy => {
                ("proxy", &["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"], Machine)
            }
            Self::NoProxy => ("no_proxy", &["NO_PROXY", "no_proxy"], Machine),
            Self::CaFile => ("ca_file", &["BRICKSINK_CA_FILE"], Machine),
        }
    }
}

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The caller gave it.
    Explicit,
    /// This environment variable.
    Variable(&'static str),
    /// A profile.
    Profile {
        /// The profile's name.
        name: String,
        /// The file that holds it.
        file: PathBuf,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Explicit => f.write_str("the given options"),
            Self::Variable(name) => f.write_str(name),
            Self::Profile { name, file } => write!(f, "profile [{name}] of {}", file.display()),
        }
    }
}
