//! Who the caller is, and what it may do.

use std::collections::BTreeSet;
use std::fmt;

use bricksink_http::{Request, encode_segment};
use bricksink_schema::TableName;
use serde::Deserialize;

use crate::catalog::API;
use crate::{Catalog, Error};

/// Every user and service principal of an account is in this group, and none lists it.
const EVERYONE: &str = "account users";

/// The caller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// A user's address or a service principal's client id, as GRANT takes it.
    pub name: String,
    /// The groups that the workspace lists for it, which may lack those further up.
    pub groups: Vec<String>,
}

/// Something on which privileges are granted. It displays as its kind and name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Securable {
    /// A catalog.
    Catalog(String),
    /// A schema, after its catalog.
    Schema(String, String),
    /// A table or a view.
    Table(TableName),
    /// A volume.
    Volume(TableName),
    /// An external location.
    ExternalLocation(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Me {
    user_name: String,
    #[serde(default)]
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    display: Option<String>,
}

#[derive(Deserialize)]
struct Owned {
    owner: Option<String>,
}

#[derive(Deserialize)]
struct Assignment {
    #[serde(default)]
    privileges: Vec<Privilege>,
}

#[derive(Deserialize)]
struct Privilege {
    privilege: String,
}

impl Identity {
    /// Whether `principal` is the caller or one of its groups.
    pub fn is(&self, principal: &str) -> bool {
        self.principals().any(|own| own.eq_ignore_ascii_case(principal))
    }

    fn principals(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.groups).map(String::as_str).chain([EVERYONE])
    }
}

impl Securable {
    /// Its kind as GRANT spells it, such as `EXTERNAL LOCATION`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Catalog(_) => "CATALOG",
            Self::Schema(..) => "SCHEMA",
            Self::Table(_) => "TABLE",
            Self::Volume(_) => "VOLUME",
            Self::ExternalLocation(_) => "EXTERNAL LOCATION",
        }
    }

    /// The parts of its name, unquoted.
    pub fn parts(&self) -> Vec<&str> {
        match self {
            Self::Catalog(name) | Self::ExternalLocation(name) => vec![name],
            Self::Schema(catalog, schema) => vec![catalog, schema],
            Self::Table(name) | Self::Volume(name) => {
                vec![name.catalog(), name.schema(), name.name()]
            }
        }
    }

    fn in_path(&self, separator: &str) -> (String, String) {
        (
            self.kind().to_ascii_lowercase().replace(' ', separator),
            encode_segment(&self.parts().join(".")),
        )
    }
}

impl fmt::Display for Securable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind().to_ascii_lowercase(), self.parts().join("."))
    }
}

impl Catalog {
    /// Who the credentials belong to. It fails for an identity that is not in the workspace.
    pub async fn identity(&self) -> Result<Identity, Error> {
        let me = self.client.json::<Me>(&Request::get("/api/2.0/preview/scim/v2/Me")).await;
        let me =
            me.map_err(|error| Error::http("the caller", "being added to the workspace", error))?;
        Ok(Identity {
            name: me.user_name,
            groups: me.groups.into_iter().filter_map(|it| it.display).collect(),
        })
    }

    /// The user, service principal or group that owns something, if the server says.
    pub async fn owner(&self, securable: &Securable) -> Result<Option<String>, Error> {
        let (kind, name) = securable.in_path("-");
        let owned = self.client.json::<Owned>(&Request::get(format!("{API}/{kind}s/{name}"))).await;
        Ok(owned
            .map_err(|error| Error::http(&securable.to_string(), "a privilege on it", error))?
            .owner)
    }

    /// What was granted to the caller on something or above it, spelled as in GRANT: `USE SCHEMA`.
    /// Ownership need not show here.
    pub async fn privileges(
        &self,
        securable: &Securable,
        caller: &Identity,
    ) -> Result<BTreeSet<String>, Error> {
        let (kind, name) = securable.in_path("_");
        let mut privileges = BTreeSet::new();
        for principal in caller.principals() {
            let request = Request::get(format!("{API}/effective-permissions/{kind}/{name}"))
                .with_query("principal", principal)
                .with_query("max_results", 0);
            let assignments = match self
                .client
                .pages::<Assignment>(request, "privilege_assignments")
                .collect()
                .await
            {
                Ok(assignments) => assignments,
                // A group may be unknown to Unity Catalog, or its grants closed to the caller.
                Err(error)
                    if principal != caller.name
                        && matches!(error.status(), Some(400 | 403 | 404)) =>
                {
                    continue;
                }
                Err(error) => {
                    return Err(Error::http(
                        &format!("the grants on {securable}"),
                        "a privilege on it",
                        error,
                    ));
                }
            };
            let granted = assignments.into_iter().flat_map(|assignment| assignment.privileges);
            privileges.extend(granted.map(|it| it.privilege.replace('_', " ")));
        }
        Ok(privileges)
    }
}
