//! Which workspace, and what to use in it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use bricksink_schema::TableName;
use clap::Args;

use crate::Config;
use crate::config::Provenance;

/// Which workspace, and what to use in it. Credentials come from the environment, a profile or a
/// named connection.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionOptions {
    #[command(flatten)]
    pub(crate) provenance: Provenance,
    /// A connection in the config file
    #[arg(long, value_name = "NAME")]
    pub connection: Option<String>,
    /// The workspace's address [env: DATABRICKS_HOST]
    #[arg(long, value_name = "URL")]
    pub host: Option<String>,
    /// A profile in ~/.databrickscfg [env: DATABRICKS_CONFIG_PROFILE]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// The SQL warehouse's id or HTTP path [env: DATABRICKS_WAREHOUSE_ID] [default: the only one]
    #[arg(long, value_name = "ID")]
    pub warehouse: Option<String>,
    /// An all-purpose cluster to run SQL on instead [env: DATABRICKS_CLUSTER_ID]
    #[arg(long, value_name = "ID")]
    pub cluster: Option<String>,
    /// The catalog and schema of names that lack them
    #[arg(long, value_name = "C.S")]
    pub default_schema: Option<SchemaName>,
    /// The volume in which files are staged [default: the only one in the table's schema]
    #[arg(long, value_name = "C.S.V")]
    pub volume: Option<PartialName>,
    /// The address of the workspace's Zerobus service [env: BRICKSINK_ZEROBUS_ENDPOINT]
    #[arg(long, value_name = "URL")]
    pub zerobus_endpoint: Option<String>,
    /// A PEM file of certificates to trust besides the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

/// `catalog.schema`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaName {
    pub(crate) catalog: String,
    pub(crate) schema: String,
}

/// The name of a table or a volume, which may lack its catalog, or its catalog and its schema.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartialName {
    /// One to three parts, unquoted.
    parts: Vec<String>,
}

impl ConnectionOptions {
    /// Sets the file in which connections and vaults are looked up.
    #[must_use]
    pub fn with_config(mut self, config: Config) -> Self {
        self.provenance.config = Some(config);
        self
    }

    /// The file in which connections and vaults are looked up.
    pub fn config(&self) -> Option<&Config> {
        self.provenance.config.as_ref()
    }
}

impl PartialName {
    /// The whole name. `None` if it takes a default and there is none.
    pub fn complete(&self, default: Option<&SchemaName>) -> Option<TableName> {
        let defaults = default.into_iter().flat_map(|default| [&default.catalog, &default.schema]);
        match Vec::from_iter(defaults.take(3 - self.parts.len()).chain(&self.parts))[..] {
            [catalog, schema, name] => TableName::new(catalog, schema, name).ok(),
            _ => None,
        }
    }

    pub(crate) fn parts(&self) -> &[String] {
        &self.parts
    }
}

impl From<TableName> for PartialName {
    fn from(name: TableName) -> Self {
        Self { parts: [name.catalog(), name.schema(), name.name()].map(str::to_owned).into() }
    }
}

impl FromStr for PartialName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // No part may hold a period, even in backticks.
        let lacking = 2_usize.saturating_sub(text.matches('.').count());
        let padding = "_.".repeat(lacking);
        let whole = format!("{padding}{}", text.trim()).parse::<TableName>();
        let mut name =
            Self::from(whole.map_err(|error| error.to_string().replacen(&padding, "", 1))?);
        name.parts.drain(..lacking);
        Ok(name)
    }
}

impl FromStr for SchemaName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = <[String; 2]>::try_from(text.parse::<PartialName>()?.parts);
        let [catalog, schema] = parts.map_err(|_| "expected catalog.schema")?;
        Ok(Self { catalog, schema })
    }
}

impl fmt::Display for PartialName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.join("."))
    }
}

impl fmt::Display for SchemaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.catalog, self.schema)
    }
}
