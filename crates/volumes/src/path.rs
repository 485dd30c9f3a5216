use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

const ROOT: &str = "/Volumes/";

/// A volume, or a file or directory in one: `/Volumes/catalog/schema/volume/...`.
///
/// No part is empty, `.` or `..`, so a path never leads out of the directory it was joined to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct VolumePath(String);

impl VolumePath {
    /// The top directory of a volume.
    pub fn of_volume(catalog: &str, schema: &str, volume: &str) -> Result<Self, Error> {
        let text = format!("{ROOT}{catalog}/{schema}/{volume}");
        match text.parse::<Self>()? {
            path if path.parent().is_none() => Ok(path),
            _ => Err(invalid(&text, "a volume's name holds no slash")),
        }
    }

    /// The path of something below this directory. `relative` may hold slashes.
    pub fn join(&self, relative: &str) -> Result<Self, Error> {
        Self::checked(format!("{self}/{relative}"))
    }

    /// The directory above, unless this is a volume's top.
    pub fn parent(&self) -> Option<Self> {
        Self::checked(self.0.rsplit_once('/')?.0.to_owned()).ok()
    }

    /// The last part.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The volume, as `catalog.schema.volume`.
    pub fn volume(&self) -> String {
        self.0[ROOT.len()..].split('/').take(3).collect::<Vec<_>>().join(".")
    }

    /// The whole path, with no slash at its end.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn file_url(&self) -> String {
        format!("/api/2.0/fs/files{}", bricksink_http::encode_path(&self.0))
    }

    pub(crate) fn directory_url(&self) -> String {
        format!("/api/2.0/fs/directories{}", bricksink_http::encode_path(&self.0))
    }

    fn checked(text: String) -> Result<Self, Error> {
        let parts: Vec<_> = text.strip_prefix(ROOT).unwrap_or_default().split('/').collect();
        if parts.len() < 3 {
            Err(invalid(&text, "it must start with /Volumes/catalog/schema/volume"))
        } else if parts.iter().any(|part| matches!(*part, "" | "." | "..")) {
            Err(invalid(&text, "no part may be empty, `.` or `..`"))
        } else if text.contains(char::is_control) {
            Err(invalid(&text, "it holds a control character"))
        } else {
            Ok(Self(text))
        }
    }
}

fn invalid(text: &str, why: &str) -> Error {
    Error::new(ErrorKind::InvalidPath, format!("{text:?} is not a volume path: {why}"))
}

/// Also takes the `dbfs:` prefix that the `databricks` command uses, and a slash at the end.
impl FromStr for VolumePath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::checked(text.strip_prefix("dbfs:").unwrap_or(text).trim_end_matches('/').to_owned())
    }
}

impl TryFrom<String> for VolumePath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<VolumePath> for String {
    fn from(path: VolumePath) -> Self {
        path.0
    }
}

impl fmt::Display for VolumePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
