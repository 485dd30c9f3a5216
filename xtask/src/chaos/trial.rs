//! One scenario from an empty workspace to the last check.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::ops::{AddAssign, Range};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use serde_json::Value;

use super::data::{Fate, Form, Record, id_in};
use super::process::{Moment, Running};
use super::scenario::{Feed, Replay, Scenario};
use super::site::{Site, json_lines, output};
use super::target::TABLE;
use super::{Options, check};

const RECORDS: usize = 240;
/// The most records that one run gets on stdin.
const PIPED_RECORDS: usize = 60;
/// About 25 records, so that a load is many batches.
const BATCH_BYTES: &str = "1200";
const MOST_KILLS: u32 = 25;
/// Faults may end a run, but not this many.
const MOST_FAILURES: u32 = 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) kills: u64,
    failed_runs: u64,
    records: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.kills += other.kills;
        self.failed_runs += other.failed_runs;
        self.records += other.records;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} kills, {} runs ended by faults, {} records",
            self.kills, self.failed_runs, self.records
        )
    }
}

pub(super) struct Trial<'a> {
    site: Site<'a>,
    scenario: &'a Scenario,
    options: &'a Options,
    rng: Rng,
    records: Vec<Record>,
    /// The ids that each run got on stdin, and the end of those that it is known to have accepted.
    piped: Vec<(Range<usize>, usize)>,
    tally: Tally,
}

impl<'a> Trial<'a> {
    pub(super) fn run(
        programs: &'a Path,
        folder: &'a Path,
        scenario: &'a Scenario,
        seed: u64,
        options: &'a Options,
    ) -> Result<Tally> {
        let (site, rng) = (Site::new(programs, folder), Rng::with_seed(seed).fork());
        let mut trial = Self {
            site,
            scenario,
            options,
            rng,
            records: Vec::new(),
            piped: Vec::new(),
            tally: Tally::default(),
        };
        trial.site.serve(seed, options.fault_rate)?;
        scenario.target.create(&trial.site, scenario.has_constraint)?;

        let load = trial.prepare_load()?;
        let mut commands = vec![load];
        // A replay's kills are better spent on the replay.
        trial.repeat_until_done(
            &commands[0],
            if scenario.replay.is_some() { 0 } else { MOST_KILLS },
        )?;
        trial.check_places()?;
        if let Some(replay) = scenario.replay {
            commands.push(trial.prepare_replay(replay)?);
            trial.repeat_until_done(&commands[1], MOST_KILLS)?;
            trial.check_places()?;
        }

        // Once more and without faults, which must change nothing but clear what they left behind.
        trial.site.serve(seed, 0.0)?;
        commands.iter().try_for_each(|command| trial.repeat_until_done(command, 0))?;
        trial.check_places()?;
        let leftovers = trial.site.leftovers();
        ensure!(leftovers.is_empty(), "these were left behind: {leftovers:#?}");
        let tables = trial.site.sql("SHOW TABLES IN main.default")?;
        ensure!(tables.len() == 1, "temporary tables were left behind: {tables:?}");
        let records =
            trial.records.iter().filter(|record| record.fate != Fate::Nowhere).count() as u64;
        Ok(Tally { records, ..trial.tally })
    }

    /// Makes the records and any files, and gives the command that loads them.
    fn prepare_load(&mut self) -> Result<Vec<String>> {
        let mut command = words(&self.scenario.target.command());
        command.extend(words(self.scenario.flags));
        match self.scenario.feed {
            Feed::Stdin(form) => {
                self.add_records(2 * RECORDS, form);
                command.extend(words(&["-", "--format", form.extension()]));
            }
            Feed::Files(forms) => {
                for (index, &form) in forms.iter().enumerate() {
                    let name = format!("input-{index}.{}", form.extension());
                    let content = form.write(self.add_records(RECORDS / forms.len(), form))?;
                    fs::write(self.site.folder.join(&name), content)?;
                    command.push(name);
                }
            }
        }
        self.scenario.target.decide(&mut self.records);
        Ok(command)
    }

    fn add_records(&mut self, count: usize, form: Form) -> &mut [Record] {
        // With few bad records, some batches have none and take the plain way.
        let bad_share = if self.scenario.replay.is_some() { 0.25 } else { 0.06 };
        let (first, has_constraint) = (self.records.len(), self.scenario.has_constraint);
        self.records.extend(
            (first..first + count)
                .map(|id| Record::new(id, form, bad_share, has_constraint, &mut self.rng)),
        );
        &mut self.records[first..]
    }

    /// Removes the cause of some of the rejects, and gives the command that replays them.
    fn prepare_replay(&mut self, replay: Replay) -> Result<Vec<String>> {
        let Replay::Edited(percent) = replay else {
            self.site.sql(&format!("ALTER TABLE {TABLE} DROP CONSTRAINT sound"))?;
            let convertible = self
                .records
                .iter_mut()
                .filter(|it| it.fate == Fate::DeadLetter && it.amount.is_some());
            convertible.for_each(|record| record.fate = Fate::Delivered);
            return Ok(words(&["dlq", "replay"]));
        };
        let mut edited = File::create(self.site.folder.join("edited.jsonl"))?;
        for mut letter in json_lines(&output(&mut self.site.bricksink(&["dlq", "export"]))?)? {
            let id = letter["record"]
                .as_str()
                .and_then(id_in)
                .context("an exported letter has no record")?;
            let record = &mut self.records[id];
            if self.rng.u8(..100) < percent {
                (record.amount, record.fate) = (Some(1), Fate::Delivered);
                letter["record"] = record.text().into();
            }
            writeln!(edited, "{letter}")?;
        }
        Ok(words(&["dlq", "replay", "edited.jsonl"]))
    }

    fn repeat_until_done(&mut self, command: &[String], most_kills: u32) -> Result<()> {
        let (mut kills, mut failures) = (0, 0);
        loop {
            let moment =
                if kills < most_kills { Moment::draw(&mut self.rng, kills) } else { Moment::Never };
            match self.run_once(command, moment)? {
                None => kills += 1,
                Some(1 | 4) => failures += 1,
                Some(0 | 3) if self.next_to_pipe().is_some() => {}
                Some(0 | 3) => break,
                Some(status) => bail!("bricksink exited with {status}"),
            }
            ensure!(failures < MOST_FAILURES, "{failures} runs failed");
        }
        self.tally += Tally { kills: kills.into(), failed_runs: failures.into(), records: 0 };
        Ok(())
    }

    /// The exit status, or `None` if the run was killed.
    fn run_once(&mut self, args: &[String], moment: Moment) -> Result<Option<i32>> {
        if self.options.lose_state && self.site.state().exists() {
            fs::remove_dir_all(self.site.state())?;
        }
        let (mut log, summary_path) = (self.site.log()?, self.site.folder.join("summary.json"));
        writeln!(log, "\n$ bricksink {} (kill: {moment:?})", args.join(" "))?;
        let mut command = self.site.bricksink(args);
        command.args(["--json", "--verbose", "--batch-bytes", BATCH_BYTES]);
        command.stdin(Stdio::piped()).stdout(File::create(&summary_path)?).stderr(log.try_clone()?);

        let ids = self
            .next_to_pipe()
            .map(|first| first..self.records.len().min(first + self.rng.usize(1..PIPED_RECORDS)));
        let input = ids
            .clone()
            .map(|ids| self.records[ids.start].form.write(&mut self.records[ids]))
            .transpose()?;
        let mut running = Running::start(&mut command)?;
        running.feed(input.unwrap_or_default(), self.rng.fork());
        let status = running.end(moment, &self.site.state())?;
        writeln!(
            log,
            "{}",
            status.map_or("killed".to_owned(), |status| format!("exit status {status}"))
        )?;

        let summary = match status {
            Some(status @ (0 | 1 | 3 | 4)) => {
                let summary: Value = serde_json::from_slice(&fs::read(summary_path)?)
                    .context("a run gave no summary")?;
                check::summary(&summary, status)?;
                Some(summary)
            }
            _ => None,
        };
        if let Some(ids) = ids {
            let accepted = match (status, summary) {
                (Some(0 | 3), _) => ids.end,
                (_, Some(summary)) => ids.start + check::total(&summary, "accepted")? as usize,
                _ => self.spooled_end()?.max(ids.start),
            };
            self.piped.push((ids, accepted));
        }
        Ok(status)
    }

    fn next_to_pipe(&self) -> Option<usize> {
        let next = self.piped.last().map_or(0, |(ids, _)| ids.end);
        (matches!(self.scenario.feed, Feed::Stdin(_)) && next < self.records.len()).then_some(next)
    }

    /// The id after the last that the spool holds.
    fn spooled_end(&self) -> Result<usize> {
        let backlog = output(&mut self.site.bricksink(&["spool", "export"]))?;
        Ok(backlog.lines().filter_map(id_in).max().map_or(0, |id| id + 1))
    }

    fn check_places(&mut self) -> Result<()> {
        let rows = self.scenario.target.rows(&self.site)?;
        let found = check::sort_out(self.records.len(), rows, self.site.letters()?)?;
        // A killed run accepted some first part of its stdin: at least what was seen in its spool,
        // and all up to the last record that arrived anywhere.
        for (ids, accepted) in &self.piped {
            let is_missing =
                |&id: &usize| found[id].rows.is_empty() && found[id].letters.is_empty();
            (*accepted..ids.end)
                .rev()
                .take_while(is_missing)
                .for_each(|id| self.records[id].fate = Fate::Nowhere);
        }
        Ok(check::places(&self.records, &found, self.scenario)?)
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}
