//! Finding out what would stop a load, without changing any table.

mod compute;
mod config;
mod connection;
mod grants;
mod load;
mod report;
mod volume;

use bricksink_catalog::{Identity, Securable};

pub use self::config::check_config;
pub use self::load::check_load;
use self::report::Report;
pub use self::report::{CheckLine, Verdict};
pub use self::volume::check_put;
use crate::ConnectionOptions;
use crate::workspace::{Purpose, Workspace};

/// A workspace that has been signed in to, and what has been found out so far.
struct Checker<'a> {
    workspace: Workspace,
    caller: Identity,
    report: &'a mut Report,
    /// The catalogs and schemas that have had their line, and whether each can be used.
    parents: Vec<(Securable, bool)>,
}

/// Checks the settings, the sign-in and the compute, for no destination in particular.
pub async fn check_connection(options: &ConnectionOptions) -> Vec<CheckLine> {
    let mut report = Report::default();
    if let Some(mut checker) = Checker::sign_in(options, Purpose::Browse, &mut report).await {
        checker.compute().await;
    }
    report.lines
}
