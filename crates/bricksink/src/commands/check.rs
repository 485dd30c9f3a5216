//! `bricksink check`: what would stop a load, a put or a config file, a line for each need.

use std::io::{self, Write};
use std::path::PathBuf;

use bricksink_service::put::{FilesOptions, PutOptions};
use bricksink_service::run::Selection;
use bricksink_service::{
    CheckLine, ConnectionOptions, LoadOptions, Verdict, check_config, check_connection, check_load,
    check_put,
};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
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
    Put(Box<PutOptions>),
    Config(PathBuf, ConfigFlags),
}

#[derive(Debug, Args)]
#[command(next_help_heading = "For a config file, given as the INPUT")]
struct ConfigFlags {
    /// Check only the file itself, without the network or credentials
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    selection: Selection,
}

impl CheckCommand {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let lines = match &self.subject {
            Subject::Connection(options) => check_connection(options).await,
            Subject::Load(options) => check_load(options).await,
            Subject::Put(options) => check_put(options).await,
            Subject::Config(file, flags) => {
                check_config(file, &flags.selection, flags.offline).await?
            }
        };
        Ok(show(&lines, self.json))
    }
}

/// Prints the lines and the missing grants, and gives the status that goes with them.
fn show(lines: &[CheckLine], as_json: bool) -> Exit {
    let out = &mut io::stdout().lock();
    // The status must tell of a failure even if nobody reads the lines to their end.
    let _ = if as_json {
        lines.iter().try_for_each(|line| print_json(out, line))
    } else {
        print(lines, out)
    };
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
    if grants.is_empty() {
        Ok(())
    } else {
        writeln!(out, "\nAsk an owner to run:\n{}", grants.join("\n"))
    }
}

impl Args for CheckCommand {
    fn augment_args(command: Command) -> Command {
        let json = Arg::new("json")
            .long("json")
            .action(ArgAction::SetTrue)
            .help("Print one JSON object a line");
        let command = FilesOptions::augment_args(LoadOptions::augment_args(command));
        ConfigFlags::augment_args(command)
            .mut_args(|flag| flag.required(false))
            .arg(json.help_heading("Output"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CheckCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { subject: Subject::of(matches)?, json: matches.get_flag("json") })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Subject {
    /// The environment and `[defaults]` may name both a table and a folder, so flags decide first.
    fn of(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_flag = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        let of_files = FilesOptions::augment_args(Command::new("put"));
        let has_put_flag = of_files.get_arguments().any(|flag| is_flag(flag.get_id().as_str()));
        let wrong = |message: &str| {
            Err(clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")))
        };
        let mut inputs = matches.get_many::<String>("inputs").into_iter().flatten();
        if let Some(file) =
            inputs.next().filter(|input| input.to_ascii_lowercase().ends_with(".toml"))
        {
            if inputs.next().is_some() || has_put_flag || is_flag("table") {
                return wrong(
                    "a config file is checked alone, without other inputs, --table or --to",
                );
            }
            Ok(Self::Config(file.into(), FromArgMatches::from_arg_matches(matches)?))
        } else if is_flag("offline") {
            wrong("--offline is for a config file; `bricksink stage` converts input offline")
        } else if has_put_flag && is_flag("table") {
            wrong("check a load or a put, not both: --table belongs to a load")
        } else if !has_put_flag && matches.contains_id("table") {
            FromArgMatches::from_arg_matches(matches).map(Self::Load)
        } else if has_put_flag || matches.contains_id("to") {
            FromArgMatches::from_arg_matches(matches).map(Self::Put)
        } else if matches.contains_id("inputs") {
            wrong("say where the input is to go, with --table or --to")
        } else {
            FromArgMatches::from_arg_matches(matches).map(Self::Connection)
        }
    }
}
