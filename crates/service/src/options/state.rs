//! Where state is kept, and choosing pipelines and dead letters in it.

use std::path::PathBuf;

use bricksink_dlq::Filter;
use bricksink_http::Host;
use bricksink_schema::TableName;
use bricksink_sink::{Context, ErrorKind, PipelineFolder, PipelineKey, Result, StateFolder};
use bricksink_volumes::VolumePath;
use clap::Args;
use etcetera::BaseStrategy;

/// Where a run keeps its journal, spool and dead letters.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "State")]
pub struct StateOptions {
    /// The folder for journals, spools and dead letters [default: ~/.local/state/bricksink]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Names the state of one of several loads to a destination, so that they run side by side
    #[arg(long, value_name = "NAME")]
    pub pipeline: Option<String>,
}

/// Some of the pipelines in a state folder; by default all.
#[derive(Debug, Clone, Default, Args)]
pub struct PipelineSelection {
    /// Only the pipelines to this table
    #[arg(long, value_name = "C.S.T")]
    pub table: Option<TableName>,
    /// Only the pipelines to this folder in a volume
    #[arg(long, value_name = "PATH", conflicts_with = "table")]
    pub to: Option<VolumePath>,
    #[command(flatten)]
    #[expect(missing_docs, reason = "clap would show it as the command's description")]
    pub state: StateOptions,
}

/// Some of the dead letters; by default all.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Which letters")]
pub struct LetterOptions {
    /// Only this letter (repeatable)
    #[arg(long, value_name = "ID")]
    pub id: Vec<String>,
    /// Only letters with this code, such as invalid_value
    #[arg(long)]
    pub code: Option<String>,
    /// Only letters about this column
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    /// Only letters from this input, as `dlq list` names it
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Only letters older than this, such as 720h
    #[arg(long, value_name = "TIME", value_parser = super::parse::duration)]
    pub older_than: Option<std::time::Duration>,
}

impl StateOptions {
    /// The state folder.
    pub fn folder(&self) -> Result<StateFolder> {
        if let Some(dir) = &self.state_dir {
            return Ok(StateFolder::new(dir));
        }
        let user = etcetera::choose_base_strategy();
        let user =
            user.or_fail(ErrorKind::Settings, "there is no home folder, so pass --state-dir")?;
        Ok(StateFolder::new(user.state_dir().unwrap_or_else(|| user.data_dir()).join("bricksink")))
    }

    /// The folder of this pipeline to a destination. `host` is `None` for a local one.
    pub(crate) fn pipeline_folder(
        &self,
        host: Option<&Host>,
        destination: String,
    ) -> Result<PipelineFolder> {
        let host = host.map(Host::to_string).unwrap_or_default();
        let pipeline = self.pipeline.clone().unwrap_or_else(|| "default".to_owned());
        Ok(self.folder()?.pipeline(PipelineKey { host, destination, pipeline }))
    }
}

impl PipelineSelection {
    /// The table or folder that was named, if one was.
    pub fn destination(&self) -> Option<String> {
        self.table
            .as_ref()
            .map(TableName::to_string)
            .or(self.to.as_ref().map(VolumePath::to_string))
    }

    /// The chosen pipelines that have stored anything.
    pub fn pipelines(&self) -> Result<Vec<PipelineFolder>> {
        let destination = self.destination();
        let mut pipelines = self.state.folder()?.pipelines()?;
        pipelines.retain(|folder| {
            destination.as_ref().is_none_or(|named| *named == folder.key().destination)
                && self.state.pipeline.as_ref().is_none_or(|name| *name == folder.key().pipeline)
        });
        Ok(pipelines)
    }
}

impl LetterOptions {
    /// The same choice, as the dead-letter queue takes it.
    pub fn filter(&self) -> Filter {
        let before = |age| jiff::Timestamp::now().checked_sub(age).unwrap_or(jiff::Timestamp::MIN);
        Filter {
            ids: self.id.clone(),
            source: self.source.clone(),
            column: self.column.clone(),
            code: self.code.clone(),
            before: self.older_than.map(before),
        }
    }
}
