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
    /// The identity provider's token, for token federation.
    OidcToken,
    /// The name of the variable that holds that token.
    OidcTokenVariable,
    /// The file that holds that token.
    OidcTokenFile,
    /// An Entra service principal's tenant. By default the workspace is asked.
    AzureTenantId,
    /// An Entra service principal's client id.
    AzureClientId,
    /// An Entra service principal's secret.
    AzureClientSecret,
    /// The workspace's Azure resource id, for a principal that is not in the workspace yet.
    AzureResourceId,
    /// `public`, `usgovernment` or `china`. By default it follows from the host.
    AzureEnvironment,
    /// Entra's address, if not the usual one of that cloud.
    AzureLoginEndpoint,
    /// The name of an [`AuthType`](crate::AuthType), to choose when there are several credentials.
    AuthType,
    /// The SQL warehouse to use.
    WarehouseId,
    /// The all-purpose cluster to use instead.
    ClusterId,
    /// The address of the workspace's Zerobus service.
    ZerobusEndpoint,
    /// The profile to read.
    Profile,
    /// The file of profiles, if not `~/.databrickscfg`.
    ConfigFile,
    /// The `databricks` program, if it is not on the `PATH`.
    CliPath,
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
        Self::OidcToken,
        Self::OidcTokenVariable,
        Self::OidcTokenFile,
        Self::AzureTenantId,
        Self::AzureClientId,
        Self::AzureClientSecret,
        Self::AzureResourceId,
        Self::AzureEnvironment,
        Self::AzureLoginEndpoint,
        Self::AuthType,
        Self::WarehouseId,
        Self::ClusterId,
        Self::ZerobusEndpoint,
        Self::Profile,
        Self::ConfigFile,
        Self::CliPath,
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
        self.is_credential() || self == Self::Proxy
    }

    pub(super) fn is_credential(self) -> bool {
        matches!(self, Self::Token | Self::ClientSecret | Self::OidcToken | Self::AzureClientSecret)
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
            Self::OidcToken => ("oidc_token", &["DATABRICKS_OIDC_TOKEN"], Identity),
            Self::OidcTokenVariable => ("oidc_token_env", &["DATABRICKS_OIDC_TOKEN_ENV"], Identity),
            Self::OidcTokenFile => (
                "oidc_token_filepath",
                &["DATABRICKS_OIDC_TOKEN_FILEPATH", "DATABRICKS_OIDC_TOKEN_FILE"],
                Identity,
            ),
            Self::AzureTenantId => ("azure_tenant_id", &["ARM_TENANT_ID"], Identity),
            Self::AzureClientId => ("azure_client_id", &["ARM_CLIENT_ID"], Identity),
            Self::AzureClientSecret => ("azure_client_secret", &["ARM_CLIENT_SECRET"], Identity),
            Self::AzureResourceId => {
                ("azure_workspace_resource_id", &["DATABRICKS_AZURE_RESOURCE_ID"], Identity)
            }
            Self::AzureEnvironment => ("azure_environment", &["ARM_ENVIRONMENT"], Machine),
            Self::AzureLoginEndpoint => {
                ("azure_login_endpoint", &["AZURE_AUTHORITY_HOST"], Machine)
            }
            Self::ClusterId => ("cluster_id", &["DATABRICKS_CLUSTER_ID"], Resource),
            Self::CliPath => ("databricks_cli_path", &["DATABRICKS_CLI_PATH"], Machine),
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
    /// A connection that was chosen by name, such as `[connections.prod] of config.toml`.
    Connection(String),
    /// Another place of the caller's, such as a flag.
    Other(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Explicit => f.write_str("the given options"),
            Self::Variable(name) => f.write_str(name),
            Self::Connection(place) | Self::Other(place) => f.write_str(place),
            Self::Profile { name, file } => write!(f, "profile [{name}] of {}", file.display()),
        }
    }
}
