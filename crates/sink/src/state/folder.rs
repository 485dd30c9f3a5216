//! Finding a pipeline's folder. Nothing here takes a lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, OsDisk, if_found, replace_file};
use bricksink_dlq::Dlq;
use serde::{Deserialize, Serialize};

use crate::batch::digest;
use crate::{Context, ErrorKind, Result};

const KEY_FILE: &str = "pipeline.json";

/// The folder that holds every pipeline's journal, spool and dead letters.
#[derive(Debug, Clone)]
pub struct StateFolder {
    disk: Arc<dyn Disk>,
    root: PathBuf,
}

/// What a pipeline's state is keyed by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PipelineKey {
    /// The workspace's address.
    pub host: String,
    /// The table or the folder that records go to.
    pub destination: String,
    /// Tells apart loads that go to one destination side by side.
    pub pipeline: String,
}

/// One of a pipeline's two journals. They have separate locks, so that dead letters can be replayed
/// beside a running load.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// For the pipeline's own input.
    Load,
    /// For its dead letters.
    Replay,
}

/// One pipeline's part of a [`StateFolder`]. It need not exist yet.
#[derive(Debug, Clone)]
pub struct PipelineFolder {
    pub(super) disk: Arc<dyn Disk>,
    path: PathBuf,
    key: PipelineKey,
}

impl StateFolder {
    /// The state at this path. What is created there is private to the user.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self::on_disk(Arc::new(OsDisk), root)
    }

    /// Like [`StateFolder::new`], on another disk. Sinks still stage their files on the real one.
    pub fn on_disk(disk: Arc<dyn Disk>, root: impl Into<PathBuf>) -> Self {
        Self { disk, root: root.into() }
    }

    /// The folder for this key.
    pub fn pipeline(&self, key: PipelineKey) -> PipelineFolder {
        let name =
            format!("{}-{}-{}", readable(&key.destination), readable(&key.pipeline), digest(&key));
        PipelineFolder { disk: Arc::clone(&self.disk), path: self.root.join(name), key }
    }

    /// Every pipeline that has stored anything here.
    pub fn pipelines(&self) -> Result<Vec<PipelineFolder>> {
        let list = || {
            let mut found = Vec::new();
            for name in if_found(self.disk.list(&self.root))?.unwrap_or_default() {
                match self.disk.read(&self.root.join(&name).join(KEY_FILE)) {
                    Ok(key) => found.push(self.pipeline(serde_json::from_slice(&key)?)),
                    Err(error) if is_absent(&error) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(found)
        };
        list().or_fail(ErrorKind::Storage, format_args!("could not read {}", self.root.display()))
    }
}

fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory)
}

/// The end of a name in characters that any file system takes. The digest keeps folders apart.
fn readable(name: &str) -> String {
    const LONGEST: usize = 60;
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' };
    let name: String = name.chars().map(plain).collect();
    name[name.len().saturating_sub(LONGEST)..].trim_start_matches(['.', '_']).to_owned()
}

impl PipelineFolder {
    /// Whose folder this is.
    pub fn key(&self) -> &PipelineKey {
        &self.key
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The pipeline's dead letters.
    pub fn dlq(&self) -> Dlq {
        Dlq::new(Arc::clone(&self.disk), self.path.join("dlq"))
    }

    /// Where the pipeline's spool is, if it has one.
    pub fn spool_path(&self) -> PathBuf {
        self.path.join("spool")
    }

    pub(super) fn lane_path(&self, lane: Lane) -> PathBuf {
        self.path.join(if lane == Lane::Load { "load" } else { "replay" })
    }

    /// Makes the folder, and names it so that it can be listed.
    pub(super) fn create(&self) -> Result<()> {
        let create = || {
            let file = self.path.join(KEY_FILE);
            if if_found(self.disk.open(&file))?.is_none() {
                self.disk.create_dir_all(&self.path)?;
                // Two first runs would otherwise write the same temporary file.
                let _lock = self.disk.lock(&file.with_extension("lock"))?;
                replace_file(&*self.disk, &file, &serde_json::to_vec_pretty(&self.key)?)?;
            }
            std::io::Result::Ok(())
        };
        create()
            .or_fail(ErrorKind::Storage, format_args!("could not create {}", self.path.display()))
    }
}
