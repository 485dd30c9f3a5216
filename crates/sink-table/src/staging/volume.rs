//! The pipeline's own folder in the staging volume, `bricksink/WRITER/BATCH/`, and the one for
//! claims, `bricksink/shared/`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bricksink_sink::{BatchId, Context, ErrorKind, Notes, Result};
use bricksink_source::Claim;
use bricksink_volumes::{IfExists, VolumePath, Volumes};
use futures::StreamExt;
use tokio::sync::Semaphore;

use super::StagedFile;
use crate::failure;

const UPLOADS_AT_ONCE: usize = 4;
/// A claim's file of this age was left by a crash. Anyone who still needs it uploads it again.
const STALE: Duration = Duration::from_secs(24 * 3600);
/// The note that lists the folders in which this pipeline may have left files.
const FOLDERS_IN_USE: &str = "staging-folders";

#[derive(Clone)]
pub(crate) struct StagingVolume {
    volumes: Volumes,
    /// Nobody else writes here, so whatever no batch needs can be removed.
    own_folder: VolumePath,
    shared_folder: VolumePath,
    has_swept_shared: Arc<AtomicBool>,
    notes: Notes,
    uploads: Arc<Semaphore>,
    is_swept: Arc<AtomicBool>,
}

impl StagingVolume {
    pub(crate) async fn open(volumes: Volumes, volume: &VolumePath, notes: Notes) -> Result<Self> {
        let own_folder = join(volume, &format!("bricksink/{}", notes.writer_id()))?;
        let staging = Self {
            volumes,
            own_folder,
            shared_folder: join(volume, "bricksink/shared")?,
            is_swept: Arc::default(),
            has_swept_shared: Arc::default(),
            notes,
            uploads: Arc::new(Semaphore::new(UPLOADS_AT_ONCE)),
        };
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

    pub(crate) fn shared_folder(&self) -> &VolumePath {
        &self.shared_folder
    }

    /// Removes these claims' files, and the first time also those that crashes have left.
    pub(crate) async fn remove_claims(&self, claims: &[&Claim]) -> Result<()> {
        let folder = &self.shared_folder;
        let files = claims.iter().map(|claim| join(folder, &file_of_claim(claim)));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        if !self.has_swept_shared.swap(true, Ordering::Relaxed) {
            let entries = self.volumes.list(folder).collect().await.unwrap_or_default().into_iter();
            let age = |entry: &bricksink_volumes::Entry| entry.modified?.elapsed().ok();
            files.extend(entries.filter(|entry| age(entry) > Some(STALE)).map(|entry| entry.path));
        }
        // Another process may have been first, and whatever stays grows stale.
        let remove = |file| async move { drop(self.volumes.delete(&file).await) };
        futures::stream::iter(files).for_each_concurrent(UPLOADS_AT_ONCE, remove).await;
        Ok(())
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

pub(crate) fn file_of_claim(claim: &Claim) -> String {
    format!("{}.parquet", claim.name)
}

pub(crate) fn join(folder: &VolumePath, name: &str) -> Result<VolumePath> {
    folder.join(name).or_fail(ErrorKind::Settings, "could not name a staging folder")
}

pub(crate) fn parse(folder: &str) -> Result<VolumePath> {
    folder.parse().or_fail(ErrorKind::Storage, "the journal names an impossible staging folder")
}
