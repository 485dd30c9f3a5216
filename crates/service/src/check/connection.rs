//! The settings, the host and the identity.

use std::sync::Arc;

use bricksink_http::{Client, Setting, Token};

use super::{Checker, Report};
use crate::ConnectionOptions;
use crate::connection::{Connection, Placed};
use crate::workspace::{Purpose, Workspace};

impl<'a> Checker<'a> {
    /// `None` if nothing further can be checked.
    pub(super) async fn sign_in(
        options: &ConnectionOptions,
        purpose: Purpose,
        report: &'a mut Report,
    ) -> Option<Self> {
        let signed_in = async {
            let connection = report.require("settings", Connection::resolve(options))?;
            list_settings(&connection, report);
            report.require("connection", connection.permit(purpose));

            // The host is worth a line even if the credentials are missing.
            let anonymous =
                Client::with_credentials(&connection.settings, Arc::new(Token::new("")));
            let anonymous = report.require("host", anonymous)?;
            let is_reachable = report.require("host", anonymous.ping().await).is_some();
            if is_reachable {
                report.ok("host", format_args!("{} answers", anonymous.host()));
            }
            let workspace = report
                .require("credentials", Workspace::of(connection))
                .filter(|_| is_reachable)?;
            report.require("credentials", workspace.client.token().await)?;
            let caller = report.require("identity", workspace.catalog().identity().await)?;
            let way = workspace.client.settings().auth_type().map_or("", |way| way.name());
            report.ok(
                "identity",
                format_args!("{} is in the workspace, signed in by {way}", caller.name),
            );
            Some((workspace, caller))
        };
        let Some((workspace, caller)) = signed_in.await else {
            report.unknown(
                "compute, grants and destination",
                "they can be seen only after signing in",
            );
            return None;
        };
        Some(Self { workspace, caller, report, parents: Vec::new() })
    }
}

fn list_settings(connection: &Connection, report: &mut Report) {
    fn text<T: ToString>(placed: &Placed<T>) -> Placed<String> {
        placed.as_ref().map(|(value, place)| (value.to_string(), place.clone()))
    }
    let settings = &connection.settings;
    let of_client = Setting::ALL.iter().map(|&setting| {
        let placed = settings.shown(setting).zip(settings.origin(setting));
        (setting.key(), placed.map(|(value, origin)| (value.to_owned(), origin.to_string())))
    });
    let others = [
        ("default_schema", text(&connection.default_schema)),
        ("volume", text(&connection.volume)),
        ("temporary_location", text(&connection.temporary_location)),
    ];
    for (name, placed) in of_client.chain(others) {
        if let Some((value, place)) = placed {
            report.ok(format_args!("setting {name}"), format_args!("{value}, from {place}"));
        }
    }
}
