//! The names of catalog objects.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result, fail, failure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Catalog,
    Schema,
    Table,
    Volume,
    ExternalLocation,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Securable {
    pub(crate) kind: Kind,
    /// The full name in lower case, such as `main.default.events`.
    pub(crate) name: String,
}

impl Kind {
    /// The number of parts in a full name.
    pub(crate) fn depth(self) -> usize {
        match self {
            Self::Catalog | Self::ExternalLocation => 1,
            Self::Schema => 2,
            Self::Table | Self::Volume => 3,
        }
    }

    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Catalog => "CATALOG",
            Self::Schema => "SCHEMA",
            Self::Table => "TABLE",
            Self::Volume => "VOLUME",
            Self::ExternalLocation => "EXTERNAL LOCATION",
        }
    }
}

impl Securable {
    pub(crate) fn new(kind: Kind, parts: &[impl AsRef<str>]) -> Result<Self> {
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let forbidden = |c: char| matches!(c, '.' | ' ' | '/') || c.is_ascii_control();
        let bad =
            |part: &&str| part.contains(forbidden) || !(1..=255).contains(&part.chars().count());
        let name = parts.join(".");
        if parts.len() != kind.depth() || parts.iter().any(bad) {
            fail!(
                "INVALID_PARAMETER_VALUE",
                "'{name}' is not a valid {} name: it needs {} part(s) of 1 to 255 characters, \
                 without periods, spaces, slashes or control characters.",
                kind.keyword().to_lowercase(),
                kind.depth()
            );
        }
        Ok(Self { kind, name: name.to_lowercase() })
    }

    pub(crate) fn parse(kind: Kind, full_name: &str) -> Result<Self> {
        Self::new(kind, &full_name.split('.').collect::<Vec<_>>())
    }

    pub(crate) fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        let (name, _) = self.name.rsplit_once('.')?;
        let kind = if self.kind == Kind::Schema { Kind::Catalog } else { Kind::Schema };
        Some(Self { kind, name: name.to_owned() })
    }

    /// The catalog, the schema and the object itself, as far as it has them.
    pub(crate) fn lineage(&self) -> Vec<Self> {
        let mut lineage: Vec<_> = std::iter::successors(Some(self.clone()), Self::parent).collect();
        lineage.reverse();
        lineage
    }

    pub(crate) fn not_found(&self) -> Failure {
        let class = match self.kind {
            Kind::Catalog => "NO_SUCH_CATALOG_EXCEPTION",
            Kind::Schema => "SCHEMA_NOT_FOUND",
            Kind::Table => "TABLE_OR_VIEW_NOT_FOUND",
            Kind::Volume => "UC_VOLUME_NOT_FOUND",
            Kind::ExternalLocation => "EXTERNAL_LOCATION_NOT_FOUND",
        };
        failure!(class, "{self} does not exist.")
    }

    pub(crate) fn already_exists(&self) -> Failure {
        let what = if self.kind == Kind::Table { "TABLE OR VIEW" } else { self.kind.keyword() };
        failure!(format!("{}_ALREADY_EXISTS", what.replace(' ', "_")), "{self} already exists.")
    }
}

impl fmt::Display for Securable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (initial, rest) = self.kind.keyword().split_at(1);
        write!(f, "{initial}{} '{}'", rest.to_lowercase(), self.name)
    }
}
