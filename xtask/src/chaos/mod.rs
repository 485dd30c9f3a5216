//! Runs the real programs under seeded faults and `kill -9`, and checks where every record ended up.
//!
//! A trial is one scenario with one seed, in a workspace and a state folder of its own. The seed
//! fixes the input, the faults and the moments of the kills, though not the scheduling of threads.

mod check;
mod data;
mod process;
mod scenario;
mod site;
mod target;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::PossibleValuesParser;

use self::scenario::{SCENARIOS, Scenario};
use self::trial::{Tally, Trial};
use crate::workspace::Workspace;

#[derive(clap::Args, Clone)]
pub(crate) struct Options {
    /// Go on until this many live processes have been killed, and each scenario has run
    #[arg(long, value_name = "N", default_value_t = 500)]
    kills: u64,
    /// The first trial's seed; later trials count up from it
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Only the scenarios of this route (repeatable)
    #[arg(long)]
    route: Vec<String>,
    /// Only this scenario (repeatable)
    #[arg(long, value_parser = PossibleValuesParser::new(SCENARIOS.iter().map(|it| it.name)))]
    scenario: Vec<String>,
    /// The share of the workspace's calls that fail
    #[arg(long, value_name = "RATE", default_value_t = 0.05)]
    fault_rate: f64,
    /// How many trials run side by side
    #[arg(long, value_name = "N", default_value_t = 4)]
    jobs: usize,
    /// A folder that holds bricksink and bricksink-local, instead of building them
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,
    /// Delete the state folder after every run, which the checks must notice
    #[arg(long)]
    lose_state: bool,
}

pub(crate) fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let programs = match &options.bin_dir {
        Some(folder) => folder.canonicalize().context("could not find --bin-dir")?,
        None => workspace.build_programs()?,
    };
    let is_chosen =
        |names: &[String], name: &str| names.is_empty() || names.iter().any(|it| it == name);
    let chosen = |it: &&Scenario| {
        is_chosen(&options.route, it.route) && is_chosen(&options.scenario, it.name)
    };
    let scenarios: Vec<_> = SCENARIOS.iter().filter(chosen).collect();
    ensure!(!scenarios.is_empty(), "no scenario has that route and name");

    let (started, campaign) = (Instant::now(), Mutex::new(Campaign::default()));
    std::thread::scope(|scope| {
        for _ in 0..options.jobs.max(1) {
            scope.spawn(|| work(&campaign, &programs, &scenarios, options));
        }
    });
    let Campaign { trials, tally, failure } =
        campaign.into_inner().map_err(|_| anyhow!("a trial crashed"))?;
    failure.map_or(Ok(()), Err)?;
    let seconds = started.elapsed().as_secs();
    println!("{trials} trials in {seconds} s: {tally}. No record was lost or doubled.");
    Ok(())
}

/// Each scenario once, and then a proof that the checks can fail.
pub(crate) fn run_briefly(workspace: &Workspace) -> Result<()> {
    let options = Options {
        kills: 0,
        seed: 1,
        route: Vec::new(),
        scenario: Vec::new(),
        fault_rate: 0.05,
        jobs: 4,
        bin_dir: None,
        lose_state: false,
    };
    run(workspace, &options)?;

    let (folder, options) = (tempfile::tempdir()?, Options { lose_state: true, ..options });
    let outcome =
        Trial::run(&workspace.build_programs()?, folder.path(), &SCENARIOS[0], 1, &options);
    let noticed = outcome.is_err_and(|error| error.is::<check::Misplaced>());
    ensure!(noticed, "the state folder was deleted between runs, yet no doubled record was found");
    Ok(())
}

#[derive(Default)]
struct Campaign {
    trials: u64,
    tally: Tally,
    failure: Option<anyhow::Error>,
}

fn work(campaign: &Mutex<Campaign>, programs: &Path, scenarios: &[&Scenario], options: &Options) {
    let next_trial = || {
        let mut campaign = campaign.lock().ok()?;
        let is_done =
            campaign.tally.kills >= options.kills && campaign.trials >= scenarios.len() as u64;
        campaign.trials += u64::from(!is_done);
        (!is_done && campaign.failure.is_none()).then(|| campaign.trials - 1)
    };
    while let Some(index) = next_trial() {
        let (scenario, seed) =
            (scenarios[index as usize % scenarios.len()], options.seed.wrapping_add(index));
        let outcome = try_scenario(programs, scenario, seed, options);
        let Ok(mut campaign) = campaign.lock() else { return };
        match outcome {
            Ok(tally) => {
                println!("{:<18} seed {seed}: {tally}", scenario.name);
                campaign.tally += tally;
            }
            Err(error) => drop(campaign.failure.get_or_insert(error)),
        }
    }
}

fn try_scenario(
    programs: &Path,
    scenario: &Scenario,
    seed: u64,
    options: &Options,
) -> Result<Tally> {
    let folder = tempfile::Builder::new().prefix("bricksink-chaos-").tempdir()?;
    let outcome = Trial::run(programs, folder.path(), scenario, seed, options);
    outcome.with_context(|| {
        format!(
            "`cargo xtask chaos --kills 0 --scenario {} --seed {seed} --fault-rate {}` failed; its files and log are in {}",
            scenario.name,
            options.fault_rate,
            folder.keep().display()
        )
    })
}
