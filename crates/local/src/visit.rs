//! Using a folder's workspace for a while, whichever process serves it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::answer::Answer;
use crate::error::{Error, ErrorKind, Result};
use crate::failure::failure;
use crate::faults::Faults;
use crate::folder::{Folder, Identity};
use crate::rest::control;
use crate::workspace::Workspace;

/// How long another process may take from locking the folder to answering.
const START_PATIENCE: Duration = Duration::from_secs(30);

/// A stay in a workspace. It uses the folder's server if there is one, and else starts its own.
pub struct Visit {
    folder: Folder,
    identity: Identity,
    http: reqwest::Client,
    own: Option<Workspace>,
    /// Each visit holds this shared, so the one that serves can tell when the others are done.
    presence: File,
}

impl Visit {
    /// Fails as [`Workspace::start`] does, except that the folder may be in use.
    pub async fn begin(dir: &Path) -> Result<Self> {
        let folder = Folder::create(dir)?;
        let presence = folder.lock_file("visits.lock")?;
        presence.lock_shared().map_err(|error| Error::io(dir, error))?;
        // Loopback needs no certificates, and loading the system's takes long.
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .map_err(unreachable)?;
        let began = Instant::now();
        loop {
            let own = match Workspace::start(dir).await {
                Err(error)
                    if error.kind() == ErrorKind::InUse && began.elapsed() < START_PATIENCE =>
                {
                    None
                }
                started => Some(started?),
            };
            if let Some(identity) = folder.identity()?
                && (own.is_some() || http.get(identity.host() + control::BASE).send().await.is_ok())
            {
                return Ok(Self { folder, identity, http, own, presence });
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// See [`Workspace::env`].
    pub fn env(&self) -> Vec<(String, String)> {
        self.identity.env()
    }

    /// A folder for bricksink's state, which then lives and goes with the workspace.
    pub fn state_dir(&self) -> PathBuf {
        self.folder.root().join("state")
    }

    /// See [`Workspace::sql`].
    pub async fn sql(&self, statement: &str) -> Result<Answer> {
        self.call(Method::POST, "sql", statement.to_owned()).await
    }

    /// See [`Workspace::set_faults`].
    pub async fn set_faults(&self, faults: &Faults) -> Result<()> {
        self.call::<Value>(Method::PUT, "faults", serde_json::json!(faults).to_string())
            .await
            .map(drop)
    }

    /// Leaves. A visit that serves goes on doing so until the others have left too.
    pub async fn end(self) {
        let Some(workspace) = self.own else { return };
        drop(self.presence.unlock());
        while matches!(self.presence.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        workspace.shutdown().await;
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<T> {
        let url = format!("{}{}/{path}", self.identity.host(), control::BASE);
        let request = self.http.request(method, url).bearer_auth(&self.identity.client_secret);
        let reply = request.body(body).send().await.map_err(unreachable)?;
        if reply.status().is_success() {
            return reply.json().await.map_err(unreachable);
        }
        let error: Value = reply.json().await.map_err(unreachable)?;
        let [class, message] =
            ["error_code", "message"].map(|key| error[key].as_str().unwrap_or_default());
        Err(Error::sql(failure!(class, "{message}")))
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::new(ErrorKind::Io, "the workspace's server did not answer").caused_by(error)
}
