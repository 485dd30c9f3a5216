//! The pipeline's own folder in the staging volume: `bricksink/WRITER/BATCH/`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bricksink_sink::{BatchId, Context, ErrorKind, Notes, Result};
use bricksink_volumes::{IfExists, VolumePath, Volumes};
use tokio::sync::Semaphore;

use super::StagedFile;
use crate::failure;

const UPLOADS_AT_ONCE: usize = 4;
/// The note that lists the folders in which this pipeline may have left files.
const FOLDERS_IN_USE: &str = "staging-folders";

#[derive(Clone)]
pub(crate) struct StagingVolume {
    volumes: Volumes,
    /// Nobody else writes here, so whatever no batch needs can be removed.
    own_folder: VolumePath,
    notes: Notes,
    uploads: Arc<Semaphore>,
    is_swept: Arc<AtomicBool>,
}

impl StagingVolume {
    pub(crate) async fn open(volumes: Volumes, volume: &VolumePath, notes: Notes) -> Result<Self> {
        let own_folder = join(volume, &format!("bricksink/{}", notes.writer_id()))?;
        let uploads = Arc::new(Semaphore::new(UPLOADS_AT_ONCE));
        let staging = Self { volumes, own_folder, notes, uploads, is_swept: Arc::default() };
        let mut in_use = staging.folders_in_use()?;
        if !in_use.contains(&staging.own_folder.to_string()) {
            in_use.push(staging.own_folder.to_string());
            staging.notes.set(FOLDERS_IN_USE, Some(&in_use)).await?;
        }
        Ok(staging)
    }

    pub(crate) fn folder_for(&self, batch: &BatchId) -> Result<VolumePath> {
        join(&self.own_folder, batch.as_str())
    }

    /// A name always stands for the same records, so replacing an earlier try's file is harmless.
    pub(crate) async fn upload(
        &self,
        local: &Path,
        file: &StagedFile,
        folder: &VolumePath,
    ) -> Result<()> {
        let _turn = self.uploads.acquire().await;
        let remote = join(folder, file.remote_name())?;
        let uploaded =
            self.volumes.upload_file(&local.join(&file.name), &remote, IfExists::Overwrite).await;
        uploaded.map_err(|cause| failure::of_volume(folder, cause))
    }

    pub(crate) async fn upload_all(
        &self,
        local: &Path,
        files: &[StagedFile],
        folder: &VolumePath,
    ) -> Result<()> {
        let uploads = files.iter().map(|file| self.upload(local, file, folder));
        futures::future::try_join_all(uploads).await.map(drop)
    }

    pub(crate) async fn remove(&self, folder: &VolumePath) -> Result<()> {
        self.volumes.remove_all(folder).await.map_err(|cause| failure::of_volume(folder, cause))
    }

    /// Removes all that this pipeline has staged, also in a volume that it used before.
    pub(crate) async fn sweep(&self) -> Result<()> {
        self.is_swept.store(false, Ordering::Relaxed);
        for folder in &self.folders_in_use()? {
            self.remove(&parse(folder)?).await?;
        }
        self.is_swept.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Follows the last sweep. A note that stays tells a later run that there may be leftovers.
    pub(crate) async fn close(&self) -> Result<()> {
        match self.is_swept.load(Ordering::Relaxed) {
            true => self.notes.set::<Vec<String>>(FOLDERS_IN_USE, None).await,
            false => Ok(()),
        }
    }

    fn folders_in_use(&self) -> Result<Vec<String>> {
        Ok(self.notes.get(FOLDERS_IN_USE)?.unwrap_or_default())
    }
}

pub(crate) fn join(folder: &VolumePath, name: &str) -> Result<VolumePath> {
    folder.join(name).or_fail(ErrorKind::Settings, "could not name a staging folder")
}

pub(crate) fn parse(folder: &str) -> Result<VolumePath> {
    folder.parse().or_fail(ErrorKind::Storage, "the journal names an impossible staging folder")
}
