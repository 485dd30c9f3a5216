//! Privileges, from what Unity Catalog lists and from who owns what.

use bricksink_catalog::{ErrorKind, Securable};
use bricksink_schema::TableName;
use bricksink_sql::{quote_identifier, quote_path};

use super::report::with_causes;
use super::{Checker, Verdict};

impl Checker<'_> {
    /// Gives lines to USE CATALOG and USE SCHEMA above `name`, and says whether both may be held.
    pub(super) async fn parents_of(&mut self, name: &TableName) -> bool {
        let catalog = Securable::Catalog(name.catalog().to_owned());
        let mut is_open = true;
        for (parent, privilege) in [(catalog, "USE CATALOG"), (schema_of(name), "USE SCHEMA")] {
            match self.parents.iter().find(|(known, _)| *known == parent) {
                Some((_, was_open)) => is_open = *was_open,
                None => {
                    is_open &= self.privileges(&parent, &[privilege], is_open).await;
                    self.parents.push((parent, is_open));
                }
            }
        }
        is_open
    }

    /// Gives each privilege a line, and says whether none is known to be missing. While something
    /// above is closed, a refusal says nothing about this object.
    pub(super) async fn privileges(
        &mut self,
        on: &Securable,
        needed: &[&str],
        is_open_above: bool,
    ) -> bool {
        let catalog = self.workspace.catalog();
        let (owner, granted) =
            tokio::join!(catalog.owner(on), catalog.privileges(on, &self.caller));
        let refusal =
            owner.as_ref().err().map(bricksink_catalog::Error::kind).filter(|_| is_open_above);
        if refusal == Some(ErrorKind::NotFound) {
            self.report.failed(on, "does not exist");
            return false;
        }
        let is_hidden = refusal == Some(ErrorKind::Permission);
        let is_owner = match &owner {
            Ok(owner) => owner.as_deref().map(|owner| self.caller.is(owner)),
            // An owner can always look up what it owns.
            Err(_) => is_hidden.then_some(false),
        };
        let mut may_hold_all = true;
        for &privilege in needed {
            let subject = format!("{privilege} on {on}");
            let is_granted = granted
                .as_ref()
                .map(|all| all.contains(privilege) || all.contains("ALL PRIVILEGES"));
            let is_missing = match (is_owner, &is_granted) {
                (Some(false), Ok(false)) => true,
                (_, Err(_)) => is_hidden && is_needed_to_look(on, privilege),
                _ => false,
            };
            match (is_owner, is_granted) {
                _ if is_missing => self.report.add(
                    Verdict::Failed,
                    subject,
                    "not granted",
                    Some(self.grant(privilege, on)),
                ),
                (_, Ok(true)) => self.report.ok(subject, "granted"),
                (Some(true), _) => self.report.ok(subject, "held as the owner"),
                _ if !is_open_above => {
                    self.report.unknown(subject, "what it is in must be usable first")
                }
                (_, Err(error)) => self.report.unknown(subject, with_causes(error)),
                _ => self.report.unknown(subject, "it is not granted, and the owner is not shown"),
            }
            may_hold_all &= !is_missing;
        }
        may_hold_all
    }

    fn grant(&self, privilege: &str, on: &Securable) -> String {
        let name = quote_path(on.parts());
        format!(
            "GRANT {privilege} ON {} {name} TO {};",
            on.kind(),
            quote_identifier(&self.caller.name)
        )
    }
}

pub(super) fn schema_of(name: &TableName) -> Securable {
    Securable::Schema(name.catalog().to_owned(), name.schema().to_owned())
}

/// Any privilege on an external location lets its holder look it up.
fn is_needed_to_look(on: &Securable, privilege: &str) -> bool {
    matches!(on, Securable::ExternalLocation(_))
        || ["USE CATALOG", "USE SCHEMA", "SELECT", "READ VOLUME"].contains(&privilege)
}
