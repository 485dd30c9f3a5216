//! Who may do what.

use super::{Catalog, Kind, Object, Securable};
use crate::failure::{Result, fail};

/// The metastore's administrator, who runs `bricksink-local sql` and is never refused.
pub(crate) const ADMIN: &str = "admin";
/// The service principal behind every token, which is also its client id.
pub(crate) const PRINCIPAL: &str = "bricksink-local";
const EVERYONE: &str = "account users";
const ALL: &str = "ALL PRIVILEGES";

/// Each privilege, with the innermost kind of object that it can be granted on.
pub(crate) const PRIVILEGES: [(&str, Option<Kind>); 15] = [
    (ALL, None),
    ("MANAGE", None),
    ("BROWSE", None),
    ("USE CATALOG", Some(Kind::Catalog)),
    ("CREATE SCHEMA", Some(Kind::Catalog)),
    ("USE SCHEMA", Some(Kind::Schema)),
    ("CREATE TABLE", Some(Kind::Schema)),
    ("CREATE VOLUME", Some(Kind::Schema)),
    ("SELECT", Some(Kind::Table)),
    ("MODIFY", Some(Kind::Table)),
    ("READ VOLUME", Some(Kind::Volume)),
    ("WRITE VOLUME", Some(Kind::Volume)),
    ("CREATE EXTERNAL TABLE", Some(Kind::ExternalLocation)),
    ("READ FILES", Some(Kind::ExternalLocation)),
    ("WRITE FILES", Some(Kind::ExternalLocation)),
];

/// Granted on each new catalog and location one by one, so that a test can revoke any of them.
pub(crate) const STARTING_PRIVILEGES: [&str; 13] = [
    "MANAGE",
    "USE CATALOG",
    "CREATE SCHEMA",
    "USE SCHEMA",
    "CREATE TABLE",
    "CREATE VOLUME",
    "SELECT",
    "MODIFY",
    "READ VOLUME",
    "WRITE VOLUME",
    "CREATE EXTERNAL TABLE",
    "READ FILES",
    "WRITE FILES",
];

impl Kind {
    /// Whether `privilege` can be granted on this kind of object.
    pub(crate) fn accepts(self, privilege: &str) -> bool {
        let holds = |inner: Self| {
            let is_container = matches!(self, Self::Catalog | Self::Schema);
            inner == self || (is_container && inner.depth() > self.depth())
        };
        PRIVILEGES.iter().any(|(name, inner)| *name == privilege && inner.is_none_or(holds))
    }
}

impl Catalog {
    /// Finds an object for a user who needs `privileges` on it, and USE on what contains it.
    pub(crate) fn access(
        &self,
        user: &str,
        securable: &Securable,
        privileges: &[&str],
    ) -> Result<&Object> {
        if let Some(parent) = securable.parent() {
            match self.access(user, &parent, &[&format!("USE {}", parent.kind.keyword())]) {
                // Spark reports a table in a missing schema as a missing table.
                Err(failure) if failure.class == "SCHEMA_NOT_FOUND" => Err(securable.not_found()),
                other => other,
            }?;
        }
        let object = self.find(securable).ok_or_else(|| securable.not_found())?;
        if let Some(missing) = privileges.iter().find(|name| !self.holds(user, securable, name)) {
            fail!(
                "INSUFFICIENT_PERMISSIONS",
                "Insufficient privileges: User does not have {missing} on {securable}."
            );
        }
        Ok(object)
    }

    /// The objects of a kind directly inside `parent` that the user can see.
    pub(crate) fn list(
        &self,
        user: &str,
        kind: Kind,
        parent: Option<&Securable>,
    ) -> Result<Vec<(Securable, &Object)>> {
        if let Some(parent) = parent {
            self.access(user, parent, &[&format!("USE {}", parent.kind.keyword())])?;
        }
        let inside =
            self.all().filter(|(name, _)| name.kind == kind && name.parent().as_ref() == parent);
        Ok(inside.filter(|(name, _)| self.is_visible(user, name)).collect())
    }

    /// Whether the user has any privilege on the object.
    pub(crate) fn is_visible(&self, user: &str, securable: &Securable) -> bool {
        let mut privileges = PRIVILEGES.iter().filter(|(name, _)| securable.kind.accepts(name));
        privileges.any(|(name, _)| self.holds(user, securable, name))
    }

    /// The grants that reach an object, as principal, privilege and where each was granted.
    /// Ownership is not among them.
    pub(crate) fn effective_grants(
        &self,
        securable: &Securable,
        user: Option<&str>,
    ) -> Vec<(&str, &str, Securable)> {
        let mut found = Vec::new();
        for source in securable.lineage() {
            let grants = self.find(&source).into_iter().flat_map(|object| &object.grants);
            for (principal, privileges) in grants {
                if user.is_none_or(|user| principal == user || principal == EVERYONE) {
                    let fitting = privileges.iter().filter(|name| securable.kind.accepts(name));
                    found.extend(fitting.map(|name| (&**principal, &**name, source.clone())));
                }
            }
        }
        found
    }

    fn holds(&self, user: &str, securable: &Securable, privilege: &str) -> bool {
        let owns = |securable: &Securable| self.find(securable).is_some_and(|it| it.owner == user);
        let manages = privilege == "MANAGE";
        let covers = |granted: &str| granted == privilege || (granted == ALL && !manages);
        user == ADMIN
            || owns(securable)
            || (manages && securable.lineage().iter().any(owns))
            || self.effective_grants(securable, Some(user)).iter().any(|grant| covers(grant.1))
    }
}
