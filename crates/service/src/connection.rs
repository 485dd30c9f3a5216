//! Flags, a named connection, the environment, a profile and `[defaults]`, merged in that order.

use bricksink_http::{Origin, Setting, Settings};
use bricksink_sink::{Context, Error, ErrorKind, Result};
use clap::parser::ValueSource;

use crate::config::{NamedConnection, Switches};
use crate::workspace::Purpose;
use crate::{ConnectionOptions, PartialName, SchemaName};

pub(crate) const WRONG: &str = "the connection is not set up";

/// A value, and where it came from.
pub(crate) type Placed<T> = Option<(T, String)>;

/// The settings of one connection.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) settings: Settings,
    pub(crate) default_schema: Placed<SchemaName>,
    pub(crate) volume: Placed<PartialName>,
    pub(crate) temporary_location: Placed<String>,
    switches: Placed<Switches>,
}

impl Connection {
    pub(crate) fn resolve(options: &ConnectionOptions) -> Result<Self> {
        let (from, choice) = (&options.provenance, Choice::of(options)?);
        let named = choice
            .connection
            .map(|name| NamedConnection::find(options.config(), name))
            .transpose()?;
        let ca_file = options.ca_file.as_ref().map(|file| file.to_string_lossy().into_owned());
        let flags = [
            (Setting::Host, "host", choice.host),
            (Setting::Profile, "profile", choice.profile),
            (Setting::WarehouseId, "warehouse", options.warehouse.as_ref()),
            (Setting::ClusterId, "cluster", options.cluster.as_ref()),
            (Setting::ZerobusEndpoint, "zerobus_endpoint", options.zerobus_endpoint.as_ref()),
            (Setting::CaFile, "ca_file", ca_file.as_ref()),
        ];
        let (mut settings, mut defaults) = (Settings::new(), Settings::new());
        for (setting, field, value) in flags {
            let (value, origin) =
                (value.map_or("", String::as_str), Origin::Other(from.place(field)));
            if from.source(field) == ValueSource::DefaultValue
                && !matches!(setting, Setting::Host | Setting::Profile)
            {
                defaults = defaults.with_origin(setting, value, origin);
            } else {
                settings = settings.with_origin(setting, value, origin);
            }
        }
        let vaults =
            options.config().map(|config| config.vaults()).transpose()?.unwrap_or_default();
        settings = vaults
            .into_iter()
            .fold(settings, |settings, (name, vault)| settings.with_vault(name, vault));
        settings = named.iter().fold(settings, |settings, named| settings.or(&named.settings));

        let merged = Merger { options, named: named.as_ref() };
        Ok(Self {
            settings: settings.fill_from_env().or_fail(ErrorKind::Settings, WRONG)?.or(&defaults),
            default_schema: merged
                .pick("default_schema", &options.default_schema, |it| it.default_schema.clone()),
            volume: merged.pick("volume", &options.volume, |it| it.volume.clone()),
            temporary_location: merged.named(|it| it.temporary_location.clone()),
            switches: merged.named(|it| Some(it.switches)),
        })
    }

    pub(crate) fn permit(&self, purpose: Purpose) -> Result<()> {
        let Some((switches, place)) = &self.switches else { return Ok(()) };
        let (switch, action) = match purpose {
            Purpose::Read if !switches.can_import => ("can_import", "reading"),
            Purpose::Load if !switches.can_persist => ("can_persist", "loading"),
            Purpose::Edit if !switches.can_live_edit => ("can_live_edit", "editing"),
            _ => return Ok(()),
        };
        Err(Error::new(
            ErrorKind::Settings,
            format!("{place} forbids {action}: it has {switch} = false"),
        ))
    }
}

/// The options that choose a workspace, without those that a stronger choice overrides.
struct Choice<'a> {
    connection: Option<&'a String>,
    host: Option<&'a String>,
    profile: Option<&'a String>,
}

impl<'a> Choice<'a> {
    fn of(options: &'a ConnectionOptions) -> Result<Self> {
        let source = |field, value: &Option<String>| {
            value.as_ref().map(|_| options.provenance.source(field))
        };
        let connection = source("connection", &options.connection);
        let (host, profile) = (source("host", &options.host), source("profile", &options.profile));
        // Without this, a default would send to its own workspace what was meant for the environment's.
        let variables = [Setting::Host, Setting::Profile].into_iter().flat_map(Setting::variables);
        let is_in_environment =
            variables.filter_map(std::env::var_os).any(|value| !value.is_empty());
        let strongest = connection
            .max(host)
            .max(profile)
            .max(is_in_environment.then_some(ValueSource::EnvVariable));
        if connection.is_some() && connection == strongest && profile == strongest {
            return Err(Error::new(
                ErrorKind::Settings,
                "name a connection or a profile, not both",
            ));
        }
        let kept =
            |value: &'a Option<String>, source| value.as_ref().filter(|_| source == strongest);
        Ok(Self {
            connection: kept(&options.connection, connection),
            host: kept(&options.host, host),
            profile: kept(&options.profile, profile),
        })
    }
}

struct Merger<'a> {
    options: &'a ConnectionOptions,
    named: Option<&'a NamedConnection>,
}

impl Merger<'_> {
    fn named<T>(&self, get: impl Fn(&NamedConnection) -> Option<T>) -> Placed<T> {
        self.named.and_then(|named| Some((get(named)?, named.place.clone())))
    }

    /// The connection's own value wins only over `[defaults]`.
    fn pick<T: Clone>(
        &self,
        field: &str,
        flag: &Option<T>,
        get: impl Fn(&NamedConnection) -> Option<T>,
    ) -> Placed<T> {
        let from = &self.options.provenance;
        let (flag, named) = (flag.clone().map(|value| (value, from.place(field))), self.named(get));
        if from.source(field) == ValueSource::DefaultValue {
            named.or(flag)
        } else {
            flag.or(named)
        }
    }
}
