//! Delivering dead letters again.

use std::path::PathBuf;

use bricksink_schema::TableName;
use bricksink_sink::{Destination, Error, ErrorKind, Lane, PipelineFolder, RejectLimit, Result};
use bricksink_source::Letters;
use clap::Args;

use crate::job::lock;
use crate::load::{copy, zerobus};
use crate::workspace::Workspace;
use crate::{
    BatchOptions, ConnectionOptions, Control, ConversionOptions, CopyRouteOptions, LetterOptions,
    PipelineSelection, Route, RunOptions, ZerobusOptions,
};

/// The settings of [`replay`].
#[derive(Debug, Clone, Args)]
#[expect(missing_docs, reason = "the groups document themselves")]
pub struct ReplayOptions {
    /// A mended file from `dlq export` [default: the records as they are stored]
    #[arg(value_name = "FILE")]
    pub edited: Option<PathBuf>,
    /// Replay changes that have no --sequence, although their rows may have changed since
    #[arg(long)]
    pub overwrite_newer: bool,
    #[command(flatten)]
    pub pipelines: PipelineSelection,
    #[command(flatten)]
    pub letters: LetterOptions,
    #[command(flatten)]
    pub conversion: ConversionOptions,
    #[command(flatten)]
    pub connection: ConnectionOptions,
    #[command(flatten)]
    pub batch: BatchOptions,
    #[command(flatten)]
    pub copy: CopyRouteOptions,
    #[command(flatten)]
    pub zerobus: ZerobusOptions,
    #[command(flatten)]
    pub limits: RunOptions,
}

/// Delivers the chosen letters of each chosen pipeline to this workspace, and retires those that land.
pub async fn replay(options: &ReplayOptions, control: &Control) -> Result<()> {
    let workspace = Workspace::new(&options.connection)?;
    if let Some(file) = options.edited.as_ref().filter(|file| !file.is_file()) {
        return Err(Error::new(
            ErrorKind::Settings,
            format!("there is no file {}", file.display()),
        ));
    }
    let (host, filter) = (workspace.client.host().to_string(), options.letters.filter());
    let mut found_any = false;
    for folder in options.pipelines.pipelines()? {
        let report = folder.report()?;
        let has_letters =
            folder.dlq().letters().any(|stored| stored.map_or(true, |s| filter.matches(&s.letter)));
        let key = folder.key();
        if !has_letters && report.unfinished.is_empty() {
            continue;
        } else if key.host != host {
            tracing::info!("leaving the letters for {}, which is not in {host}", key.destination);
            continue;
        }
        found_any = true;
        let table: TableName = key.destination.parse().map_err(|_| {
            Error::new(ErrorKind::Settings, format!("{} is not a table", key.destination))
        })?;
        if options.zerobus.route()? == Route::Zerobus {
            let route = zerobus::destination(&table, &workspace, &options.zerobus, &options.batch)?;
            replay_into(route, &folder, options, control).await?;
            continue;
        }
        let destination =
            copy::destination(&table, &workspace, &options.copy, &options.batch).await?;
        replay_into(destination.for_replay(options.overwrite_newer), &folder, options, control)
            .await?;
    }
    if !found_any {
        tracing::info!("there are no dead letters to replay");
    }
    Ok(())
}

async fn replay_into(
    destination: impl Destination,
    folder: &PipelineFolder,
    options: &ReplayOptions,
    control: &Control,
) -> Result<()> {
    let state = lock(folder, Lane::Replay, Default::default(), control).await?;
    let conversion = options.conversion.clone();
    let letters = Letters::new(folder.dlq(), options.letters.filter(), options.edited.clone());
    // Letters that are all rejected again are no sign of a run gone wrong.
    let limit = options.limits.max_rejects.unwrap_or(RejectLimit::NONE);
    let pipeline = options.limits.pipeline(destination, state, control).with_reject_limit(limit);
    let pipeline = pipeline.with_stop(control.stop_token().clone());
    pipeline.run(letters.with_rules(move |stored| conversion.over(stored))).await.map(drop)
}
