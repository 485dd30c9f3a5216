//! `bricksink run` from Kafka, each process with a state folder of its own.

mod chaos;
#[expect(dead_code, reason = "the Kafka crate's own tests use the rest")]
#[path = "../../../crates/source-kafka/tests/it/cluster.rs"]
mod cluster;
mod moves;
mod routes;
mod settings;

use std::fs::File;
use std::time::Instant;

use serde_json::Value;
use tokio::process::Child;

use self::cluster::{Cluster, PATIENCE};
use crate::support::{Ran, Site, TABLE, signal};

/// A topic, a workspace, and the config file that joins them.
struct Fleet {
    site: Site,
    kafka: Cluster,
}

impl Fleet {
    /// Delivers to [`TABLE`] with more keys for the sink.
    async fn to_table(partitions: i32, columns: &str, keys: &str) -> Self {
        let fleet = Self { site: Site::with_table(columns).await, kafka: Cluster::new(partitions) };
        fleet.configure("", &table_sink(keys));
        fleet
    }

    fn configure(&self, more_properties: &str, sink: &str) {
        let Cluster { brokers, topic, group, .. } = &self.kafka;
        let quick = self
            .kafka
            .quick_properties()
            .map(|(name, value)| format!("\"{name}={value}\", "))
            .concat();
        let config = format!(
            "[sources.in]\ntype = \"kafka\"\nbrokers = [\"{brokers}\"]\ntopics = [\"{topic}\"]\n\
             group = \"{group}\"\nproperties = [{quick}{more_properties}]\n\
             [sinks.out]\n{sink}\n[pipelines.events]\nsource = \"in\"\nsink = \"out\"\n"
        );
        self.site.write("pipelines.toml", config);
    }

    /// Starts a process on the machine of this name.
    fn start(&self, machine: &str) -> Child {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.site.path(&format!("{machine}.log")));
        let mut command = self.site.command(&["run", "pipelines.toml"]);
        command
            .env("BRICKSINK_STATE_DIR", self.site.path(machine))
            .stderr(log.unwrap())
            .spawn()
            .unwrap()
    }

    async fn stop(&self, process: Child) {
        signal(&process, "TERM").await;
        assert_eq!(Ran::of(process).await.code, Some(0), "{}", self.logs());
    }

    async fn letters(&self, machine: &str) -> Vec<Value> {
        let mut command = self.site.command(&["dlq", "list", "--json"]);
        command.env("BRICKSINK_STATE_DIR", self.site.path(machine));
        Ran::of(command.spawn().unwrap()).await.expect(0).json_lines()
    }

    fn logs(&self) -> String {
        let files =
            std::fs::read_dir(self.site.path("")).unwrap().map(|entry| entry.unwrap().path());
        let logs = files.filter(|path| path.extension().is_some_and(|it| it == "log"));
        logs.map(|path| {
            format!("\n{}:\n{}", path.display(), std::fs::read_to_string(&path).unwrap())
        })
        .collect()
    }

    async fn until(&self, mut holds: impl AsyncFnMut() -> bool) {
        let start = Instant::now();
        while !holds().await {
            assert!(start.elapsed() < PATIENCE, "{:?}{}", self.kafka.committed(), self.logs());
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }

    async fn until_committed(&self, count: i64) {
        self.until(async || self.kafka.committed_count() == count).await;
    }

    async fn until_held(&self) {
        let held = tokio::time::timeout(PATIENCE, self.site.workspace.wait_until_held()).await;
        assert!(held.is_ok(), "{}", self.logs());
    }
}

fn table_sink(keys: &str) -> String {
    format!("type = \"table\"\ntable = \"{TABLE}\"\nflush_interval = \"300ms\"\n{keys}")
}
