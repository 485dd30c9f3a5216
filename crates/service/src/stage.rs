//! Converting to Parquet in a local folder.

use std::path::PathBuf;

use bricksink_sink::{Context, Destination, Error, ErrorKind, Result, State};
use bricksink_sink_table::FolderDestination;
use bricksink_source::Memory;
use clap::Args;

use crate::inputs::Inputs;
use crate::{Control, InputOptions, RunOptions, SchemaOptions, StateOptions};

/// The settings of [`stage`].
#[derive(Debug, Clone, Args)]
#[expect(missing_docs, reason = "the groups document themselves")]
pub struct StageOptions {
    /// The folder for the files
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Replace the files of an earlier run
    #[arg(long)]
    pub overwrite: bool,
    #[command(flatten)]
    pub input: InputOptions,
    #[command(flatten)]
    pub schema: SchemaOptions,
    #[command(flatten)]
    pub limits: RunOptions,
    #[command(flatten)]
    pub state: StateOptions,
}

/// Writes the Parquet files that a load would upload. Only dead letters are kept in the state folder.
pub async fn stage(options: &StageOptions, control: &Control) -> Result<()> {
    let columns = options.schema.read()?;
    let columns = columns.ok_or_else(|| {
        Error::new(ErrorKind::Settings, "give the columns with --columns or --schema")
    })?;
    let inputs = Inputs::resolve(&options.input)?;
    if !inputs.has_files() && !inputs.has_stdin {
        return Err(Error::new(ErrorKind::Settings, "name an input, or - for stdin"));
    }
    let out = std::path::absolute(&options.out).or_fail(ErrorKind::Settings, "--out is no path")?;
    let state = State::forgetful(&options.state.pipeline_folder(None, out.display().to_string())?)?;
    let destination = FolderDestination::new(out, &columns)?.with_overwrite(options.overwrite);
    let reading = options.input.reading(destination.intent(), Some(&columns))?;
    let source = inputs.chain(&reading, Memory::Off, inputs.unspooled_stdin(&reading)?);
    let pipeline = options.limits.pipeline(destination, state, control);
    pipeline.with_stop(control.stop_token().clone()).run(source).await.map(drop)
}
