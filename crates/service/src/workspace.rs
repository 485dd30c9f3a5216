//! Connection settings resolved into clients.

use std::sync::Arc;

use bricksink_http::{Client, Setting, Settings};
use bricksink_schema::TableName;
use bricksink_sink::{Context, Error, ErrorKind, Result};
use bricksink_sql::{Compute, Warehouse};

use crate::ConnectionOptions;

const WRONG: &str = "the connection is not set up";

/// A workspace, as the settings name it. Nothing is sent until a client is used.
pub(crate) struct Workspace {
    pub(crate) client: Client,
    volume: Option<TableName>,
}

impl Workspace {
    pub(crate) fn new(options: &ConnectionOptions) -> Result<Self> {
        let settings = Settings::new()
            .with_optional(Setting::Host, options.host.as_ref())
            .with_optional(Setting::Profile, options.profile.as_ref())
            .with_optional(Setting::WarehouseId, options.warehouse.as_ref())
            .with_optional(
                Setting::CaFile,
                options.ca_file.as_ref().map(|file| file.to_string_lossy()),
            )
            .fill_from_env();
        let client = settings
            .and_then(|settings| Client::new(&settings))
            .or_fail(ErrorKind::Settings, WRONG)?;
        Ok(Self { client, volume: options.volume.clone() })
    }

    /// What runs SQL.
    pub(crate) async fn compute(&self) -> Result<Arc<dyn Compute>> {
        let id = self
            .client
            .settings()
            .require(Setting::WarehouseId)
            .or_fail(ErrorKind::Settings, WRONG)?;
        Ok(Arc::new(Warehouse::new(self.client.clone(), id)))
    }

    /// The volume in which files for `_table` are staged.
    pub(crate) async fn staging_volume(&self, _table: &TableName) -> Result<TableName> {
        let missing = "name a volume to stage files in, with --volume or BRICKSINK_VOLUME";
        self.volume.clone().ok_or_else(|| Error::new(ErrorKind::Settings, missing))
    }
}
