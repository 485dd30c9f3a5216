//! Runs the main end-to-end cases, and tries the facts of docs/unconfirmed.md, in a scratch schema.
#![expect(clippy::print_stdout, reason = "it talks to a developer")]

mod commands;
mod every_type;
mod facts;
mod local;
mod site;
mod trial;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{ArgGroup, Parser};

use crate::site::{Engine, Site};
use crate::trial::Trial;

/// Makes a schema, runs each case in it, and drops it. This starts compute, which costs money.
#[derive(Parser)]
#[command(bin_name = "cargo xtask live", group = ArgGroup::new("workspace").required(true))]
struct Args {
    /// The workspace, as a profile in ~/.databrickscfg
    #[arg(long, value_name = "NAME", group = "workspace", requires = "catalog")]
    profile: Option<String>,
    /// The workspace's address, with credentials from the environment
    #[arg(long, value_name = "URL", group = "workspace", requires = "catalog")]
    host: Option<String>,
    /// A new local workspace, with its cluster, its Zerobus service and an external location
    #[arg(long, group = "workspace")]
    local: bool,
    /// The catalog in which to make the schema
    #[arg(long, value_name = "NAME", conflicts_with = "local")]
    catalog: Option<String>,
    /// The SQL warehouse [default: that of the profile or the environment]
    #[arg(long, value_name = "ID", conflicts_with = "local")]
    warehouse: Option<String>,
    /// An all-purpose cluster on which to run the cases too
    #[arg(long, value_name = "ID", conflicts_with = "local")]
    cluster: Option<String>,
    /// The Zerobus service [default: that of the profile or the environment]
    #[arg(long, value_name = "URL", conflicts_with = "local")]
    zerobus_endpoint: Option<String>,
    /// An external location under which a temporary table may be made
    #[arg(long, value_name = "NAME", conflicts_with = "local")]
    external_location: Option<String>,
    /// The cases to run [default: all]
    #[arg(value_name = "CASE", value_parser = Vec::from_iter(CASES.iter().map(|case| case.0)))]
    cases: Vec<String>,
}

/// What a case runs on.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Warehouse,
    EachCompute,
    /// Each compute, and an external location.
    Location,
    Zerobus,
}

type Case = (&'static str, Needs, fn(&Trial) -> Result<()>);

const CASES: &[Case] = &[
    ("check", Needs::EachCompute, commands::check),
    ("append", Needs::EachCompute, commands::append),
    ("changes", Needs::EachCompute, commands::changes),
    ("refused-rows", Needs::EachCompute, commands::refused_rows),
    ("new-columns", Needs::EachCompute, commands::new_columns),
    ("external-table", Needs::Location, commands::external_table),
    ("export", Needs::EachCompute, commands::export),
    ("large-result", Needs::EachCompute, commands::large_result),
    ("edit", Needs::EachCompute, commands::edit),
    ("put", Needs::Warehouse, commands::put),
    ("stream", Needs::Zerobus, commands::stream),
    ("stream-refusal", Needs::Zerobus, commands::stream_refusal),
    ("stream-exactly-once", Needs::Zerobus, commands::stream_exactly_once),
    ("uploads", Needs::Warehouse, facts::uploads),
    ("copy-memory", Needs::EachCompute, facts::copy_memory),
    ("column-metadata", Needs::Warehouse, facts::column_metadata),
    ("error-classes", Needs::EachCompute, facts::error_classes),
    ("literals", Needs::EachCompute, facts::literals),
    ("char-keys", Needs::EachCompute, facts::char_keys),
    ("query-tags", Needs::Warehouse, facts::query_tags),
];

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let site = Site::open(&args)?;
    // Said first, so that a run which is interrupted can be cleaned up by hand.
    println!("Working in the new schema {} of {}.", site.schema, site.client.host());
    let failures = site.create_schema().map(|()| run_cases(&site, &args.cases));
    let dropped = site.drop_schema();
    let failures = failures?;
    dropped?;
    println!("{failures} failed. docs/unconfirmed.md says what each case tries.");
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the number of failures.
fn run_cases(site: &Site, chosen: &[String]) -> usize {
    let mut failures = 0;
    let is_chosen = |case: &&Case| chosen.is_empty() || chosen.iter().any(|name| name == case.0);
    for &(name, needs, case) in CASES.iter().filter(is_chosen) {
        let warehouse = Some(&site.warehouse);
        let engines = match needs {
            Needs::Warehouse | Needs::Zerobus => vec![("", warehouse)],
            Needs::EachCompute | Needs::Location => {
                vec![(", on the warehouse", warehouse), (", on a cluster", site.cluster.as_ref())]
            }
        };
        for (place, engine) in engines {
            let title = format!("{name}{place}");
            let started = Instant::now();
            let run = |engine| Trial::new(site, engine, name).and_then(|trial| case(&trial));
            match provided(site, needs, engine).map(run) {
                Err(flag) => println!("skipped {title}: it needs {flag}"),
                Ok(Ok(())) => println!("ok      {title} ({:.1?})", started.elapsed()),
                Ok(Err(error)) => {
                    failures += 1;
                    println!("FAILED  {title}: {error:#}");
                }
            }
        }
    }
    failures
}

/// The engine, or else the flag that is missing.
fn provided<'a>(
    site: &Site,
    needs: Needs,
    engine: Option<&'a Engine>,
) -> Result<&'a Engine, &'static str> {
    match needs {
        Needs::Location if site.external_location.is_none() => Err("--external-location"),
        Needs::Zerobus if !site.has_zerobus() => Err("--zerobus-endpoint"),
        _ => engine.ok_or("--cluster"),
    }
}
