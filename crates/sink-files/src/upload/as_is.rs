//! Whole files, byte for byte. The volume itself is the record of what was uploaded.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bricksink_sink::{Context, Custody, Error, ErrorKind, Result, blocking, random_name};
use bricksink_volumes::{ErrorKind as VolumeErrorKind, IfExists, VolumePath, Volumes};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use xxhash_rust::xxh3::Xxh3;

use super::{PARALLEL_UPLOADS, failure};
use crate::{Settings, Template};

/// A local file, and the path that it should have in a volume.
#[derive(Debug, Clone)]
pub struct WholeFile {
    path: PathBuf,
    to: VolumePath,
}

impl WholeFile {
    /// A file that goes to `folder/partition/name`, where `name` may hold folders too.
    ///
    /// # Errors
    ///
    /// If it is not a regular file, or `partition` uses anything but the time, which here is when
    /// the file was last changed.
    pub fn new(
        path: PathBuf,
        folder: &VolumePath,
        partition: &Template,
        name: &str,
    ) -> Result<Self> {
        partition.check_as_folders()?;
        let unfit = format!("{} cannot be uploaded as it is", path.display());
        let changed = || {
            let file = Some(path.metadata()?).filter(std::fs::Metadata::is_file);
            let file = file.ok_or(io::Error::other("it is not a regular file"))?;
            Timestamp::try_from(file.modified()?).map_err(io::Error::other)
        };
        let partition = partition.at(changed().or_fail(ErrorKind::Settings, &unfit)?)?;
        let to = folder.join(format!("{partition}/{name}").trim_start_matches('/'));
        Ok(Self { to: to.or_fail(ErrorKind::Settings, &unfit)?, path })
    }

    /// Gives `false` if the same bytes were there already.
    async fn upload(&self, volumes: &Volumes, forced_tag: Option<&str>) -> Result<bool> {
        if self.upload_if_free(volumes, &self.to).await? {
            return Ok(true);
        }
        let path = self.path.clone();
        let unreadable = format!("could not read {}", path.display());
        let ours = blocking(move || digest_of(&path).or_fail(ErrorKind::Input, unreadable)).await?;
        let tag = match forced_tag {
            Some(tag) => tag.to_owned(),
            None if digest_at(volumes, &self.to).await? == ours => return Ok(false),
            None => format!("{:016x}", ours >> 64),
        };
        let tagged = self.tagged(&tag)?;
        let is_new = self.upload_if_free(volumes, &tagged).await?;
        if is_new {
            tracing::info!("{} is taken, so {} went to {tagged}", self.to, self.path.display());
        } else if digest_at(volumes, &tagged).await? != ours {
            let message = format!("{} and {tagged} both hold other content", self.to);
            return Err(Error::new(ErrorKind::Refused, message));
        }
        Ok(is_new)
    }

    async fn upload_if_free(&self, volumes: &Volumes, to: &VolumePath) -> Result<bool> {
        if volumes.stat(to).await.map_err(failure)?.is_some() {
            return Ok(false);
        }
        match volumes.upload_file(&self.path, to, IfExists::Fail).await {
            Err(error) if error.kind() == VolumeErrorKind::AlreadyExists => Ok(false),
            uploaded => uploaded.map(|()| true).map_err(failure),
        }
    }

    /// `report.csv.gz` as `report-TAG.csv.gz`.
    fn tagged(&self, tag: &str) -> Result<VolumePath> {
        let (path, name) = (self.to.as_str(), self.to.name());
        let dot =
            name.match_indices('.').map(|(at, _)| at).find(|at| *at > 0).unwrap_or(name.len());
        let (stem, extensions) = path.split_at(path.len() - name.len() + dot);
        format!("{stem}-{tag}{extensions}").parse().map_err(failure)
    }
}

/// Uploads files under their own names, counting each as one record.
///
/// Nothing is overwritten. A file whose bytes are there already is skipped, unless `force` is set,
/// and one whose name is taken gets a digest of its content added to the name. So a run that was
/// stopped can be repeated. Of the `settings`, only those about outages apply.
pub async fn upload_as_is(
    files: Vec<WholeFile>,
    force: bool,
    (volumes, settings): (&Volumes, &Settings),
    custody: &Custody,
) -> Result<()> {
    custody.hold(files.len() as u64, None);
    let uploads = stream::iter(files).map(|file| async move {
        let (forced_tag, mut has_failed) = (force.then(random_name), false);
        loop {
            match file.upload(volumes, forced_tag.as_deref()).await {
                Ok(is_new) => {
                    if is_new || has_failed {
                        custody.settle(1, 0);
                    } else {
                        custody.skip(file.path);
                    }
                    return Ok(());
                }
                Err(error)
                    if error.kind() == ErrorKind::Transient && settings.waits_out_outages =>
                {
                    if !std::mem::replace(&mut has_failed, true) {
                        tracing::warn!(
                            "{}; trying again every {:?}",
                            error.with_causes(),
                            settings.retry_interval
                        );
                    }
                    tokio::time::sleep(settings.retry_interval).await;
                }
                Err(error) => return Err(error),
            }
        }
    });
    uploads.buffer_unordered(PARALLEL_UPLOADS).try_collect().await
}

fn digest_of(file: &Path) -> io::Result<u128> {
    let (mut file, mut digest, mut buffer) =
        (std::fs::File::open(file)?, Xxh3::new(), vec![0; 1 << 18]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(digest.digest128()),
            read => digest.update(&buffer[..read]),
        }
    }
}

async fn digest_at(volumes: &Volumes, path: &VolumePath) -> Result<u128> {
    let (mut download, mut digest) = (volumes.download(path).await.map_err(failure)?, Xxh3::new());
    while let Some(bytes) = download.chunk().await.map_err(failure)? {
        digest.update(&bytes);
    }
    Ok(digest.digest128())
}
