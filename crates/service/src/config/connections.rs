//! `[connections.NAME]` and `[vaults.NAME]`.

use bricksink_http::{Host, Origin, Setting, Settings};
use bricksink_sink::{Error, ErrorKind, Result};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::section::bare_command;
use super::{Config, Section, suggestion};
use crate::{PartialName, SchemaName};

const VAULT_SETTINGS: [Setting; 5] = [
    Setting::AzureTenantId,
    Setting::AzureClientId,
    Setting::AzureClientSecret,
    Setting::AzureEnvironment,
    Setting::AzureLoginEndpoint,
];

/// A workspace with a name: the keys of a Databricks profile, and what to use in it.
#[derive(Debug, Args)]
pub(crate) struct NamedConnection {
    #[arg(skip)]
    pub(crate) place: String,
    #[arg(skip)]
    pub(crate) settings: Settings,
    #[arg(long, conflicts_with_all = ["warehouse_id", "cluster", "cluster_id"])]
    warehouse: Option<String>,
    #[arg(long, conflicts_with_all = ["warehouse_id", "cluster_id"])]
    cluster: Option<String>,
    #[arg(long)]
    pub(crate) default_schema: Option<SchemaName>,
    #[arg(long)]
    pub(crate) volume: Option<PartialName>,
    #[arg(long)]
    pub(crate) temporary_location: Option<String>,
    #[command(flatten)]
    pub(crate) switches: Switches,
}

/// What may be done through a connection.
#[derive(Debug, Clone, Copy, Args)]
pub(crate) struct Switches {
    #[arg(long, action = ArgAction::Set, default_value_t = true)]
    pub(crate) can_import: bool,
    #[arg(long, action = ArgAction::Set, default_value_t = true)]
    pub(crate) can_persist: bool,
    #[arg(long, action = ArgAction::Set, default_value_t = true)]
    pub(crate) can_live_edit: bool,
}

impl NamedConnection {
    pub(crate) fn find(config: Option<&Config>, name: &str) -> Result<Self> {
        let missing = |why: String| {
            Error::new(ErrorKind::Settings, format!("there is no connection `{name}`{why}"))
        };
        let config = config.ok_or_else(|| {
            missing(", as there is no config file: name one with --config".into())
        })?;
        let sections = config.sections("connections")?;
        Self::of(sections.iter().find(|section| section.name() == name).ok_or_else(|| {
            missing(format!(
                " in {}{}",
                config.path().display(),
                suggestion(name, sections.iter().map(Section::name))
            ))
        })?)
    }

    pub(super) fn of(section: &Section) -> Result<Self> {
        let matches = section.read(Self::augment_args(command_of(Setting::ALL)))?;
        let connection =
            Self::from_arg_matches(&matches).map_err(|error| section.error("", error))?;
        let mut settings = settings_of(section, &matches, Setting::ALL);
        for (setting, id) in [
            (Setting::WarehouseId, &connection.warehouse),
            (Setting::ClusterId, &connection.cluster),
        ] {
            settings = settings.with_origin(
                setting,
                id.as_deref().unwrap_or_default(),
                origin_of(section),
            );
        }
        for setting in [Setting::Host, Setting::ZerobusEndpoint] {
            settings
                .get(setting)
                .map(|address| require_address(section, setting.key(), address))
                .transpose()?;
        }
        if !section.has("host") && !section.has("profile") {
            return Err(section.error("", format!("{section} needs a `host` or a `profile`")));
        }
        Ok(Self { place: section.place(), settings, ..connection })
    }
}

impl Config {
    /// Each vault's name, with its address and the principal that reads it.
    pub(crate) fn vaults(&self) -> Result<Vec<(String, Settings)>> {
        let vault = |section: &Section| {
            let matches = section.read(
                command_of(&VAULT_SETTINGS).arg(Arg::new("url").long("url").required(true)),
            )?;
            let url = matches.get_one::<String>("url").map_or("", String::as_str);
            require_address(section, "url", url)?;
            let settings = settings_of(section, &matches, &VAULT_SETTINGS);
            Ok((
                section.name().to_owned(),
                settings.with_origin(Setting::Host, url, origin_of(section)),
            ))
        };
        self.sections("vaults")?.iter().map(vault).collect()
    }
}

fn command_of(settings: &[Setting]) -> Command {
    bare_command().args(settings.iter().map(|setting| Arg::new(setting.key()).long(setting.key())))
}

fn settings_of(section: &Section, matches: &ArgMatches, keys: &[Setting]) -> Settings {
    let given = keys
        .iter()
        .filter_map(|setting| Some((*setting, matches.get_one::<String>(setting.key())?)));
    given.fold(Settings::new(), |settings, (setting, value)| {
        let file = value
            .split_at_checked("@File(".len())
            .filter(|(start, _)| start.eq_ignore_ascii_case("@File("));
        let value = match (setting, file) {
            (Setting::CaFile | Setting::ConfigFile | Setting::OidcTokenFile, _) => {
                section.resolve(value)
            }
            (_, Some((start, rest))) => format!("{start}{}", section.resolve(rest.trim_start())),
            _ => value.clone(),
        };
        settings.with_origin(setting, value, origin_of(section))
    })
}

fn origin_of(section: &Section) -> Origin {
    Origin::Connection(section.place())
}

fn require_address(section: &Section, key: &str, address: &str) -> Result<Host> {
    address.parse().map_err(|error| section.error(key, format!("`{key}` is wrong: {error}")))
}
