//! A folder in a volume, as the engine's destination.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bricksink_disk::OsDisk;
use bricksink_sink::{
    Context, Destination, Error, ErrorKind, Notes, PipelineFolder, Result, blocking, from_stored,
    to_stored,
};
use bricksink_volumes::Volumes;
use serde_json::Value;

use crate::encode::Plan;
use crate::staging::Staging;
use crate::upload::Forwarder;
use crate::{FilesSink, Intent, Settings};

/// The note that names the staging folder for as long as it may hold records.
pub(crate) const STAGING_NOTE: &str = "staging-folder";

/// Writes records to files in a volume.
#[derive(Debug, Clone)]
pub struct FilesDestination {
    volumes: Volumes,
    intent: Intent,
    settings: Settings,
    pipeline: PipelineFolder,
}

impl FilesDestination {
    /// `pipeline` must be the folder whose state the run uses. Nothing is touched yet.
    ///
    /// # Errors
    ///
    /// If the [intent](Intent::validate) or the [settings](Settings::validate) cannot work.
    pub fn new(
        volumes: Volumes,
        intent: Intent,
        settings: Settings,
        pipeline: &PipelineFolder,
    ) -> Result<Self> {
        intent.validate().and(settings.validate())?;
        Ok(Self { volumes, intent, settings, pipeline: pipeline.clone() })
    }

    /// The folder that an earlier run left records in, or else the one that the settings name.
    async fn staging_folder(&self, notes: &Notes) -> Result<PathBuf> {
        let root = self.settings.staging_dir.clone();
        let root = root.unwrap_or_else(|| self.pipeline.path().join("staging"));
        let wanted = std::path::absolute(root.join(notes.writer_id()));
        let wanted = wanted.or_fail(ErrorKind::Settings, "--staging-dir is no path")?;
        let Some(earlier) = notes.get::<PathBuf>(STAGING_NOTE)? else { return Ok(wanted) };

        let (shown, folder) = (earlier.display(), earlier.clone());
        let failure = format!("could not read {shown}");
        let exists = move || Staging::exists(&OsDisk, &folder).or_fail(ErrorKind::Storage, failure);
        if !blocking(exists).await? {
            notes.set::<PathBuf>(STAGING_NOTE, None).await?;
            let message = format!(
                "the staging folder {shown} is gone, with any records that an earlier run had not \
                 uploaded; the next run goes on without them, unless the folder is back"
            );
            return Err(Error::new(ErrorKind::Storage, message));
        }
        if earlier != wanted {
            tracing::info!("staging in {shown} once more, where an earlier run did not finish");
        }
        Ok(earlier)
    }
}

#[async_trait]
impl Destination for FilesDestination {
    type Sink = FilesSink;

    const ROUTE: &'static str = "put";

    fn intent(&self) -> Value {
        to_stored(&self.intent).unwrap_or_default()
    }

    async fn open(&self, intent: &Value, notes: Notes) -> Result<FilesSink> {
        let plan = Plan {
            intent: from_stored(intent.clone())?,
            pipeline: self.pipeline.key().pipeline.clone(),
            run_bytes: self.settings.rolling.run_bytes(),
            misfits: Arc::default(),
        };
        let folder = self.staging_folder(&notes).await?;
        let (Self { volumes, settings, pipeline, .. }, own_notes) = (self.clone(), notes.clone());
        let (place, misfits) = (folder.clone(), Arc::clone(&plan.misfits));
        let open = move || Forwarder::open(place, volumes, settings, pipeline, &own_notes, misfits);
        let forwarder = blocking(open).await?;
        notes.set(STAGING_NOTE, Some(&folder)).await?;
        Ok(FilesSink { plan: Arc::new(plan), forwarder: Arc::new(forwarder), notes })
    }
}
