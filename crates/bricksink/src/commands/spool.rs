//! `bricksink spool`: records that were accepted and are not yet delivered.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bricksink_disk::OsDisk;
use bricksink_service::PipelineSelection;
use bricksink_sink::{Error, ErrorKind, Lane, PipelineFolder};
use bricksink_source::{Notice, export_spool};
use bricksink_spool::Report;
use clap::Subcommand;
use indicatif::HumanBytes;
use serde_json::json;

use super::state::lock;
use super::{heading, write_output};
use crate::exit::Exit;
use crate::terminal::{counted, print_json};

#[derive(Debug, Subcommand)]
pub(crate) enum SpoolCommand {
    /// Show the size and age of each backlog
    Status {
        /// Print one JSON object for each pipeline
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        pipelines: PipelineSelection,
    },
    /// Check every checksum, and fail if there is damage
    Verify {
        #[command(flatten)]
        pipelines: PipelineSelection,
    },
    /// Write a backlog out as the text that it came as
    Export {
        /// The new file [default: stdout]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Then remove the records from the spool, so that they are never delivered
        #[arg(long, requires = "out")]
        clear: bool,
        #[command(flatten)]
        pipelines: PipelineSelection,
    },
    /// Trim a torn tail and set damage aside, as the next load would
    Repair {
        #[command(flatten)]
        pipelines: PipelineSelection,
    },
}

impl SpoolCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Status { json, pipelines } => {
                pipelines.pipelines()?.iter().try_for_each(|folder| status(folder, json))?
            }
            Self::Verify { pipelines } => {
                let mut is_sound = true;
                for folder in pipelines.pipelines()? {
                    let report = bricksink_spool::verify(Arc::new(OsDisk), &folder.spool_path())?;
                    is_sound &= !report.needs_repair();
                    show(&folder, report)?;
                }
                anyhow::ensure!(
                    is_sound,
                    "a spool is damaged; `bricksink spool repair` sets the damage aside"
                );
            }
            Self::Repair { pipelines } => {
                for folder in pipelines.pipelines()? {
                    show(
                        &folder,
                        bricksink_spool::repair(Arc::new(OsDisk), &folder.spool_path())?,
                    )?;
                }
            }
            Self::Export { out, clear, pipelines } => export(&pipelines, out, clear)?,
        }
        Ok(Exit::Success)
    }
}

fn status(folder: &PipelineFolder, as_json: bool) -> anyhow::Result<()> {
    let (status, mut out) =
        (bricksink_spool::status(Arc::new(OsDisk), &folder.spool_path())?, io::stdout());
    if as_json {
        let key = folder.key();
        let shown = json!({
            "host": key.host, "destination": key.destination, "pipeline": key.pipeline,
            "records": status.records, "bytes": status.bytes, "oldest": status.oldest, "set_aside": status.set_aside,
        });
        return Ok(print_json(&mut out, &shown)?);
    }
    let since =
        status.oldest.map(|oldest| format!(", the oldest from {oldest:.0}")).unwrap_or_default();
    writeln!(
        out,
        "{}: {} in {}{since}",
        heading(folder),
        counted(status.records, "record"),
        HumanBytes(status.bytes)
    )?;
    Ok(status
        .set_aside
        .iter()
        .try_for_each(|file| writeln!(out, "  damage is set aside in {}", file.display()))?)
}

fn show(folder: &PipelineFolder, report: Report) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{}: {}", heading(folder), counted(report.records, "sound record"))?;
    if report.torn_bytes > 0 {
        writeln!(
            out,
            "  {} of an unfinished write, which was never accepted",
            HumanBytes(report.torn_bytes)
        )?;
    }
    if report.cursor_damaged {
        writeln!(out, "  the note of where the backlog starts is damaged")?;
    }
    report.damage.into_iter().try_for_each(|damage| writeln!(out, "  {}", Notice::from(damage)))
}

fn export(pipelines: &PipelineSelection, out: Option<PathBuf>, clear: bool) -> anyhow::Result<()> {
    let mut waiting = Vec::new();
    for folder in pipelines.pipelines()? {
        let records = bricksink_spool::status(Arc::new(OsDisk), &folder.spool_path())?.records;
        waiting.extend((records > 0).then_some(folder));
    }
    let folder = match &waiting[..] {
        [] => {
            tracing::info!("no records are spooled");
            return Ok(());
        }
        [only] => only,
        several => {
            let names: Vec<_> = several.iter().map(heading).collect();
            let message = format!("choose one with --table and --pipeline:\n{}", names.join("\n"));
            return Err(Error::new(ErrorKind::Settings, message).into());
        }
    };
    let state = clear.then(|| lock(folder, Lane::Load)).transpose()?;
    if !folder.report()?.unfinished.is_empty() {
        anyhow::ensure!(
            !clear,
            "a batch of these records is unfinished: run the load again, or `bricksink state forget --unfinished`"
        );
        tracing::warn!("a batch is unfinished, so some of these records may already have landed");
    }
    let exported = write_output(out.as_deref(), |out| {
        Ok(export_spool(Arc::new(OsDisk), &folder.spool_path(), out)?)
    })?;
    exported.damage.iter().for_each(|damage| tracing::warn!("{damage}"));
    if exported.sections > 1 {
        tracing::warn!(
            "the records are in {} runs with different formats or headers",
            exported.sections
        );
    }
    if let Some(spool) = state.as_ref().and_then(|state| state.spool()) {
        spool.release(spool.end())?;
    }
    tracing::info!("exported {}", counted(exported.records, "record"));
    Ok(())
}
