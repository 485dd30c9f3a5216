//! The workspace that the user named, and the scratch schema in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use bricksink_http::{Client, Setting, Settings};
use bricksink_sql::{Cluster, Compute, Statement, Warehouse, quote_identifier};
use tokio::runtime::Runtime;

use crate::Args;
use crate::local::{self, LocalWorkspace};

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

pub(crate) struct Site {
    pub(crate) client: Client,
    pub(crate) runtime: Runtime,
    /// `catalog.schema`, in a form that suits both SQL and the command line.
    pub(crate) schema: String,
    /// The path of the schema's one volume.
    pub(crate) volume: String,
    pub(crate) warehouse: Engine,
    pub(crate) cluster: Option<Engine>,
    pub(crate) external_location: Option<String>,
    /// What tells the command line the workspace.
    flags: Vec<String>,
    environment: BTreeMap<String, String>,
    _local: Option<LocalWorkspace>,
}

pub(crate) struct Engine {
    pub(crate) compute: Box<dyn Compute>,
    /// What chooses it on the command line.
    pub(crate) flag: String,
}

impl Site {
    pub(crate) fn open(args: &Args) -> Result<Self> {
        let (local, environment) = args.local.then(LocalWorkspace::start).transpose()?.unzip();
        let environment = environment.unwrap_or_else(own_environment);
        let named = [
            (Setting::Profile, "profile", &args.profile),
            (Setting::Host, "host", &args.host),
            (Setting::ZerobusEndpoint, "zerobus-endpoint", &args.zerobus_endpoint),
        ];
        let (mut settings, mut flags) = (Settings::new(), Vec::new());
        for (setting, flag, value) in named {
            settings = settings.with_optional(setting, value.as_ref());
            flags.extend(value.iter().map(|value| format!("--{flag}={value}")));
        }
        let settings = settings.with_optional(Setting::WarehouseId, args.warehouse.as_ref());
        let client =
            Client::new(&settings.fill_from_variables(|name| environment.get(name).cloned())?)?;

        let runtime = Runtime::new()?;
        let id = client
            .settings()
            .get(Setting::WarehouseId)
            .context("name a warehouse with --warehouse")?;
        let warehouse = Engine {
            compute: Box::new(Warehouse::new(client.clone(), id)),
            flag: format!("--warehouse={id}"),
        };
        let (cluster, external_location) = match args.local {
            true => (
                runtime.block_on(Cluster::list(&client))?.pop().map(|it| it.id),
                Some(local::LOCATION.to_owned()),
            ),
            false => (args.cluster.clone(), args.external_location.clone()),
        };
        let cluster = cluster.map(|id| Engine {
            compute: Box::new(Cluster::new(client.clone(), &id)),
            flag: format!("--cluster={id}"),
        });

        let catalog = args.catalog.as_deref().unwrap_or("main");
        let name = format!("bricksink_live_{:016x}", fastrand::u64(..));
        let (schema, volume) = (
            format!("{}.{name}", quote_identifier(catalog)),
            format!("/Volumes/{catalog}/{name}/files"),
        );
        flags.push(format!("--volume={schema}.files"));
        Ok(Self {
            client,
            runtime,
            schema,
            volume,
            warehouse,
            cluster,
            external_location,
            flags,
            environment,
            _local: local,
        })
    }

    pub(crate) fn has_zerobus(&self) -> bool {
        self.client.settings().get(Setting::ZerobusEndpoint).is_some()
    }

    pub(crate) fn create_schema(&self) -> Result<()> {
        self.execute(format!("CREATE SCHEMA {}", self.schema))?;
        self.execute(format!("CREATE VOLUME {}.files", self.schema))
    }

    pub(crate) fn drop_schema(&self) -> Result<()> {
        self.execute(format!("DROP SCHEMA IF EXISTS {} CASCADE", self.schema))
    }

    /// `bricksink`, with the flags that lead to this site if the command has a use for them.
    pub(crate) fn command(&self, arguments: &[&str], engine: Option<&Engine>) -> Result<Command> {
        let mut command = Command::new(program("bricksink")?);
        command.env_clear().envs(&self.environment).args(arguments);
        if let Some(engine) = engine {
            command.args(&self.flags).arg(&engine.flag);
        }
        Ok(command)
    }

    fn execute(&self, sql: String) -> Result<()> {
        let statement = Statement::new(&sql);
        let ended = self.runtime.block_on(self.warehouse.compute.execute(&statement, TIME_LIMIT));
        ended.map(drop).context(sql)
    }
}

/// A program that was built beside this one.
pub(crate) fn program(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

/// Without the variables that would change what the cases do, such as `BRICKSINK_MODE`.
fn own_environment() -> BTreeMap<String, String> {
    let is_of_client = |name: &str| Setting::ALL.iter().any(|it| it.variables().contains(&name));
    let all = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, _)| !name.starts_with("BRICKSINK_") || is_of_client(name)).collect()
}
