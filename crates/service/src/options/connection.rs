//! Which workspace, and what to use in it.

use std::path::PathBuf;

use bricksink_schema::TableName;
use clap::Args;

/// Which workspace, and what to use in it. Credentials come from the environment or a profile.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionOptions {
    /// The workspace's address [env: DATABRICKS_HOST]
    #[arg(long, value_name = "URL")]
    pub host: Option<String>,
    /// A profile in ~/.databrickscfg [env: DATABRICKS_CONFIG_PROFILE]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// The SQL warehouse's id or HTTP path [env: DATABRICKS_WAREHOUSE_ID]
    #[arg(long, value_name = "ID")]
    pub warehouse: Option<String>,
    /// The volume in which files are staged
    #[arg(long, value_name = "C.S.V")]
    pub volume: Option<TableName>,
    /// A PEM file of certificates to trust besides the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}
