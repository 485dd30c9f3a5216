//! Watched files, folders and globs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bricksink_sink::{Context, Error, ErrorKind, Result, blocking};
use bricksink_source::{Follow, expand, is_pipe};
use clap::Args;

use super::{Endless, Opened, Surroundings};
use crate::options::parse;

/// Whether and how the inputs are watched.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Following")]
pub struct FollowOptions {
    /// Keep loading new files and new lines until stopped
    #[arg(long)]
    pub follow: bool,
    /// How often to look for more [default: 250ms]
    #[arg(long, value_name = "TIME", value_parser = poll_interval)]
    pub poll_interval: Option<Duration>,
}

struct Watch {
    inputs: Vec<String>,
    poll_interval: Option<Duration>,
}

pub(crate) fn watch(inputs: &[String], options: &FollowOptions) -> Arc<dyn Endless> {
    Arc::new(Watch { inputs: inputs.to_vec(), poll_interval: options.poll_interval })
}

#[async_trait]
impl Endless for Watch {
    fn describe(&self) -> String {
        format!("files in {}", self.inputs.join(", "))
    }

    fn validate(&self) -> Result<()> {
        if self.inputs.is_empty() {
            return Err(Error::new(
                ErrorKind::Settings,
                "name the files, folders or globs to follow",
            ));
        }
        match self.inputs.iter().find(|input| *input == "-" || is_pipe(Path::new(input))) {
            None => Ok(()),
            Some(pipe) => Err(Error::new(
                ErrorKind::Settings,
                format!(
                    "{pipe} cannot be followed; without --follow, a pipe is read until it ends"
                ),
            )),
        }
    }

    async fn check(&self) -> Result<String> {
        let inputs = self.inputs.clone();
        let found = blocking(move || {
            let count = |input| match expand(std::slice::from_ref(input)) {
                Err(error) if error.kind() == bricksink_source::ErrorKind::Usage => {
                    Ok(error.to_string())
                }
                found => found.map(|files| format!("{input}: {} files", files.len())),
            };
            let found = inputs.iter().map(count).collect::<Result<Vec<_>, _>>();
            found.or_fail(ErrorKind::Input, "could not list the input")
        });
        Ok(found.await?.join("; "))
    }

    async fn open(&self, around: Surroundings<'_>) -> Result<Opened> {
        let follow = Follow::new(self.inputs.clone(), around.reading.clone(), around.memory);
        let follow = around.folder.path().parent().into_iter().fold(follow, Follow::without_folder);
        Ok(Opened::new(self.poll_interval.into_iter().fold(follow, Follow::with_poll_interval)))
    }
}

fn poll_interval(text: &str) -> Result<Duration, String> {
    let range = Duration::from_millis(1)..=Duration::from_secs(3600);
    Some(parse::duration(text)?)
        .filter(|time| range.contains(time))
        .ok_or_else(|| "expected from 1ms to 1h".to_owned())
}
