//! `bricksink check`: what would stop a load, a line for each thing that it needs.

use std::io::{self, Write};

use bricksink_service::{CheckLine, ConnectionOptions, LoadOptions, Verdict, check_connection, check_load};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::exit::Exit;
use crate::terminal::{counted, print_json, printable};

#[derive(Debug)]
pub(crate) struct CheckCommand {
    subject: Subject,
    json: bool,
}

/// The flags that are given say which command is meant.
#[derive(Debug)]
enum Subject {
    Connection(Box<ConnectionOptions>),
    Load(Box<LoadOptions>),
}

impl CheckCommand {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let lines = match &self.subject {
            Subject::Connection(options) => check_connection(options).await,
            Subject::Load(options) => check_load(options).await,
        };
        Ok(show(&lines, self.json))
    }
}

/// Prints the lines and the missing grants, and gives the status that goes with them.
pub(super) fn show(lines: &[CheckLine], as_json: bool) -> Exit {
    let out = &mut io::stdout().lock();
    // The status must tell of a failure even if nobody reads the lines to their end.
    let _ = if as_json { lines.iter().try_for_each(|line| print_json(out, line)) } else { print(lines, out) };
    let count = |verdict| lines.iter().filter(|line| line.verdict == verdict).count() as u64;
    let (failed, unknown) = (count(Verdict::Failed), count(Verdict::Unknown));
    let doubt = if unknown > 0 { format!("; {unknown} could not be told") } else { String::new() };
    tracing::info!("{}: {failed} failed{doubt}", counted(lines.len() as u64, "check"));
    if failed > 0 { Exit::Failed } else { Exit::Success }
}

fn print(lines: &[CheckLine], out: &mut impl Write) -> io::Result<()> {
    for CheckLine { verdict, subject, detail, .. } in lines {
        let mark = match verdict {
            Verdict::Ok => "ok",
            Verdict::Failed => "FAILED",
            Verdict::Unknown => "?",
        };
        let detail = Vec::from_iter(detail.lines().map(printable)).join("\n        ");
        writeln!(out, "{mark:7} {}: {detail}", printable(subject))?;
    }
    let mut grants = Vec::new();
    for grant in lines.iter().filter_map(|line| line.grant.as_deref()).map(printable) {
        if !grants.contains(&grant) {
            grants.push(grant);
        }
    }
    if grants.is_empty() { Ok(()) } else { writeln!(out, "\nAsk an owner to run:\n{}", grants.join("\n")) }
}

impl Args for CheckCommand {
    fn augment_args(command: Command) -> Command {
        let json = Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print one JSON object a line");
        LoadOptions::augment_args(command).mut_args(|flag| flag.required(false)).arg(json.help_heading("Output"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CheckCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let subject = if matches.contains_id("table") || matches.contains_id("inputs") {
            Subject::Load(FromArgMatches::from_arg_matches(matches)?)
        } else {
            Subject::Connection(FromArgMatches::from_arg_matches(matches)?)
        };
        Ok(Self { subject, json: matches.get_flag("json") })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
