use bricksink_schema::TableName;
use serde::Deserialize;

/// A volume. Its files are reached through the `bricksink-volumes` crate.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Volume {
    /// Its three-part name.
    #[serde(rename = "full_name")]
    pub name: TableName,
    /// `MANAGED` or `EXTERNAL`.
    pub volume_type: Option<String>,
    /// Where its files are in cloud storage.
    pub storage_location: Option<String>,
}
