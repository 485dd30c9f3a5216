//! Looking at a cluster, and starting it.

use std::collections::BTreeMap;
use std::time::Duration;

use bricksink_http::{Client, Request};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::Cluster;
use crate::compute::{MAX_PENDING_TIME, poll_interval};
use crate::{Error, ErrorKind};

/// Starting takes minutes, so asking more often than this is only noise.
const MIN_PAUSE: Duration = Duration::from_millis(100);

/// A cluster as the workspace describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterInfo {
    /// What [`Cluster::new`] takes.
    #[serde(rename = "cluster_id")]
    pub id: String,
    /// Its name in the workspace.
    #[serde(rename = "cluster_name")]
    pub name: String,
    /// Such as `RUNNING` or `TERMINATED`.
    pub state: String,
    /// Why it is in that state.
    pub state_message: String,
    /// The Spark configuration that its owner gave it.
    pub spark_conf: BTreeMap<String, String>,
}

impl Cluster {
    /// The all-purpose clusters that the caller may see.
    pub async fn list(client: &Client) -> Result<Vec<ClusterInfo>, Error> {
        // The other sources are jobs, pipelines and the like, whose clusters take no commands.
        let request = Request::get("/api/2.1/clusters/list")
            .with_query("filter_by.cluster_sources", "UI")
            .with_query("filter_by.cluster_sources", "API");
        let pages = client.pages(request, "clusters");
        pages.collect().await.map_err(|error| Error::http("cannot list clusters".into(), error))
    }

    /// Looks the cluster up, without starting it.
    pub async fn info(&self) -> Result<ClusterInfo, Error> {
        let request = Request::get("/api/2.1/clusters/get").with_query("cluster_id", &self.id);
        self.client.json(&request).await.map_err(|error| self.unusable(error))
    }

    /// Starts the cluster if it is stopped, and waits until it runs.
    pub(super) async fn ensure_running(&self) -> Result<(), Error> {
        let (started, mut was_asked, mut is_coming_up) = (Instant::now(), false, false);
        while started.elapsed() < MAX_PENDING_TIME {
            let ClusterInfo { state, state_message, .. } = self.info().await?;
            match state.as_str() {
                "RUNNING" => return Ok(()),
                "TERMINATED" if !is_coming_up => {
                    if !std::mem::replace(&mut was_asked, true) {
                        self.start().await?;
                    }
                }
                "TERMINATING" => {}
                "PENDING" | "RESTARTING" | "RESIZING" => {
                    if !std::mem::replace(&mut is_coming_up, true) {
                        tracing::info!("waiting for {self}, which is starting up");
                    }
                }
                _ => {
                    let message = format!("{self} does not start: it is {state}. {state_message}");
                    return Err(Error::new(ErrorKind::Setup, message.trim_end()));
                }
            }
            tokio::time::sleep(poll_interval(started.elapsed()).max(MIN_PAUSE)).await;
        }
        Err(Error::new(ErrorKind::Unavailable, format!("{self} did not start within an hour")))
    }

    async fn start(&self) -> Result<(), Error> {
        let request = Request::post("/api/2.1/clusters/start").with_repeatable(true);
        match self.client.send(&request.with_json(&json!({"cluster_id": self.id}))).await {
            // Someone else, or an attempt whose reply was lost, has started it.
            Err(error) if error.code() != Some("INVALID_STATE") => {
                Err(Error::http(format!("cannot start {self} (it takes CAN RESTART)"), error))
            }
            _ => Ok(()),
        }
    }
}
