//! A workspace that runs inside this process.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::answer::Answer;
use crate::catalog::PRINCIPAL;
use crate::cluster::CLUSTER_ID;
use crate::error::{Error, ErrorKind, Result};
use crate::faults::Faults;
use crate::rest::azure::TENANT;
use crate::server::Server;
use crate::warehouse::WAREHOUSE_ID;

/// A running workspace, which stops when it is dropped.
///
/// It serves on threads of its own, so it keeps answering while the caller's thread is blocked.
pub struct Workspace {
    server: Server,
}

impl Workspace {
    /// Serves the workspace in `dir`, creating it if it is new.
    ///
    /// Fails if the folder is being served already, was written by a newer release, or one of its
    /// ports is taken.
    pub async fn start(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref().to_owned();
        let started = tokio::task::spawn_blocking(move || Server::start(&dir)).await;
        Ok(Self { server: started.map_err(|panic| Error::sql(panic.into()))?? })
    }

    /// The environment variables that point bricksink and the official SDKs at this workspace.
    pub fn env(&self) -> Vec<(String, String)> {
        self.server.state.identity.env()
    }

    /// The workspace's URL, which stays the same each time that its folder is served.
    pub fn host(&self) -> String {
        self.server.state.host()
    }

    /// A personal access token of the service principal.
    pub fn token(&self) -> &str {
        &self.server.state.identity.token
    }

    /// The service principal's client id, which is also its name in GRANT and REVOKE.
    pub fn client_id(&self) -> &str {
        PRINCIPAL
    }

    /// The service principal's OAuth secret.
    pub fn client_secret(&self) -> &str {
        &self.server.state.identity.client_secret
    }

    /// The id of the SQL warehouse.
    pub fn warehouse_id(&self) -> &str {
        WAREHOUSE_ID
    }

    /// The id of the all-purpose cluster.
    pub fn cluster_id(&self) -> &str {
        CLUSTER_ID
    }

    /// Terminates the cluster, which ends its commands.
    pub fn stop_cluster(&self) {
        self.server.state.cluster.terminate();
    }

    /// How many execution contexts are open on the cluster.
    pub fn open_contexts(&self) -> usize {
        self.server.state.cluster.context_count()
    }

    /// The service principal's Entra tenant. The workspace's host also serves as Entra, and as a
    /// Key Vault that holds the secrets `token` and `client-secret`.
    pub fn entra_tenant(&self) -> &str {
        TENANT
    }

    /// The service principal's Entra secret.
    pub fn entra_secret(&self) -> String {
        self.server.state.identity.entra_secret()
    }

    /// An identity provider's token that the workspace trades for one of its own.
    pub fn identity_token(&self) -> String {
        self.server.state.identity.identity_token()
    }

    /// Runs one statement as the administrator, free of faults, and gives an object for each row.
    ///
    /// Decimals, dates and times are strings, binary values are base64, and a VARIANT is its JSON
    /// value. The statement runs to its end even if the future is dropped.
    pub async fn sql(&self, statement: &str) -> Result<Vec<serde_json::Value>> {
        let computed = Answer::compute(self.server.state.clone(), statement.to_owned());
        let answer = self.server.runtime.spawn(computed).await;
        let answer = answer.unwrap_or_else(|panic| Err(panic.into())).map_err(Error::sql)?;
        let rows = answer.json_lines().map(|row| serde_json::from_str(&row));
        let too_deep =
            |error| Error::new(ErrorKind::Sql, "a row cannot be read as JSON").caused_by(error);
        rows.collect::<Result<_, _>>().map_err(too_deep)
    }

    /// The text of every statement that clients have submitted, oldest first.
    pub fn statements(&self) -> Vec<String> {
        self.server.state.warehouse.statements().iter().map(|it| it.text.clone()).collect()
    }

    /// Where a volume (`main.default.staging`) or a path in one (`/Volumes/main/...`) is on disk.
    pub fn volume_path(&self, volume_or_path: &str) -> PathBuf {
        let folder = &self.server.state.folder;
        match volume_or_path.strip_prefix("/Volumes/") {
            Some(path) => folder.volume("").join(path),
            None => folder.volume(volume_or_path),
        }
    }

    /// The folder of the managed Delta table with this full name.
    pub fn table_path(&self, table: &str) -> PathBuf {
        self.server.state.folder.table(table)
    }

    /// Replaces the faults, counting calls from now. Any outage ends, and holds are released.
    pub fn set_faults(&self, faults: Faults) {
        self.server.state.faults.set(faults);
    }

    /// The faults since [`Workspace::set_faults`], each as call and fault: `upload lose_reply`.
    pub fn injected_faults(&self) -> Vec<String> {
        self.server.state.faults.injected()
    }

    /// Breaks every connection at its next request, until [`Workspace::end_outage`].
    pub fn start_outage(&self) {
        self.server.state.faults.set_outage(true);
    }

    /// Ends an outage, however it began.
    pub fn end_outage(&self) {
        self.server.state.faults.set_outage(false);
    }

    /// Waits until a fault is holding a statement.
    pub async fn wait_until_held(&self) {
        while self.server.state.faults.held() == 0 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Lets the statements that are held now go on.
    pub fn release(&self) {
        self.server.state.faults.release();
    }

    /// Stops serving and frees the folder. A statement that is held before its commit is lost.
    pub async fn shutdown(self) {
        drop(tokio::task::spawn_blocking(move || drop(self)).await);
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").field("host", &self.host()).finish_non_exhaustive()
    }
}
