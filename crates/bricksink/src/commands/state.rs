//! `bricksink state`: what is remembered about earlier loads.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use bricksink_service::PipelineSelection;
use bricksink_sink::{Error, ErrorKind, Lane, PipelineFolder, PipelineKey, State, StateReport};
use clap::Subcommand;
use serde::Serialize;

use super::heading;
use crate::exit::Exit;
use crate::terminal::{counted, print_json, print_table};

#[derive(Debug, Subcommand)]
pub(crate) enum StateCommand {
    /// List the files that were loaded, and the batches that are unfinished
    Show {
        /// Print one JSON object for each pipeline
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        pipelines: PipelineSelection,
    },
    /// Forget that files were loaded, so that the next load takes them again
    Forget {
        /// The files to forget [default: all that were loaded into --table or --to]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Give up unfinished batches instead. Records of theirs that did land will be loaded twice
        #[arg(long, conflicts_with = "files")]
        unfinished: bool,
        #[command(flatten)]
        pipelines: PipelineSelection,
    },
}

impl StateCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Show { json, pipelines } => {
                pipelines.pipelines()?.iter().try_for_each(|folder| show(folder, json))?
            }
            Self::Forget { files, pipelines, .. }
                if files.is_empty() && pipelines.destination().is_none() =>
            {
                return Err(Error::new(
                    ErrorKind::Settings,
                    "name the files to forget, or a destination with --table or --to",
                )
                .into());
            }
            Self::Forget { unfinished: true, pipelines, .. } => {
                let mut count = 0;
                for folder in pipelines.pipelines()? {
                    for lane in [Lane::Load, Lane::Replay] {
                        count += lock(&folder, lane)?.forget_unfinished()?;
                    }
                }
                tracing::info!("unfinished batches given up: {count}");
            }
            Self::Forget { files, pipelines, .. } => {
                let mut count = 0;
                for folder in pipelines.pipelines()? {
                    if folder.report()?.files.is_empty() {
                        continue;
                    }
                    let state = lock(&folder, Lane::Load)?;
                    let named = files.iter().map(|file| Some(file.as_path()));
                    for file in named.chain(files.is_empty().then_some(None)) {
                        count += state.forget_files(file)?;
                    }
                }
                tracing::info!("forgot {}", counted(count as u64, "file"));
            }
        }
        Ok(Exit::Success)
    }
}

pub(super) fn lock(folder: &PipelineFolder, lane: Lane) -> anyhow::Result<State> {
    let state = State::try_open(folder, lane, Default::default())?;
    state.with_context(|| format!("{} is running; stop it first", heading(folder)))
}

fn show(folder: &PipelineFolder, as_json: bool) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        key: &'a PipelineKey,
        folder: &'a std::path::Path,
        #[serde(flatten)]
        report: StateReport,
    }
    let (report, mut out) = (folder.report()?, io::stdout().lock());
    if as_json {
        return Ok(print_json(
            &mut out,
            &Shown { key: folder.key(), folder: folder.path(), report },
        )?);
    }
    writeln!(out, "{}\nkept in {}", heading(folder), folder.path().display())?;
    if !report.files.is_empty() {
        let rows = report.files.iter().map(|file| {
            let extent = match (file.unfinished_run, file.complete) {
                (true, _) => "by an unfinished run",
                (_, true) => "to its end",
                _ => "in part",
            };
            vec![file.path.display().to_string(), file.records.to_string(), extent.to_owned()]
        });
        print_table(&mut out, &["FILE", "RECORDS", "LOADED"], rows)?;
    }
    if !report.unfinished.is_empty() {
        let rows = report.unfinished.into_iter().map(|batch| {
            let inputs = Vec::from_iter(batch.inputs).join(", ");
            vec![batch.id.to_string(), batch.records.to_string(), batch.route, inputs]
        });
        print_table(&mut out, &["UNFINISHED BATCH", "RECORDS", "ROUTE", "FROM"], rows)?;
    }
    Ok(writeln!(out)?)
}
