use serde::Deserialize;

/// A place in cloud storage under which external tables may be made.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ExternalLocation {
    /// Its name.
    pub name: String,
    /// Where it is, such as `s3://bucket/folder`.
    pub url: String,
    /// Whether writing there is turned off for everyone.
    #[serde(default, rename = "read_only")]
    pub is_read_only: bool,
}
