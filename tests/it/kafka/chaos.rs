//! Three processes on twelve partitions, killed, paused and stopped at random under load.
//!
//! `BRICKSINK_TEST_SEED` and `BRICKSINK_TEST_ROUNDS` make other and longer runs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bricksink_local::Faults;
use serde_json::json;

use super::{Fleet, table_sink};
use crate::support::{TABLE, signal};

const MACHINES: [&str; 3] = ["a", "b", "c"];
const REFUSED_EVERY: i64 = 499;

#[derive(Clone, Copy)]
enum Mishap {
    Kill,
    KillAndLoseDisk,
    /// For so long that the others take its partitions.
    Pause,
    Stop,
}

struct Load<'a> {
    fleet: &'a Fleet,
    produced: i64,
}

impl Load<'_> {
    async fn produce_for(&mut self, time: Duration) {
        let start = Instant::now();
        while start.elapsed() < time {
            self.fleet.kafka.produce_ids(self.produced..self.produced + 24);
            self.produced += 24;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Produces until every partition is delivered up to where it ends now.
    async fn outlast_backlog(&mut self) {
        let (fleet, end) = (self.fleet, self.produced / 12);
        let has_passed = async || {
            self.produce_for(Duration::from_millis(100)).await;
            fleet.kafka.committed().iter().all(|(offset, _)| *offset > end)
        };
        fleet.until(has_passed).await;
    }
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

async fn each_record_lands_once(properties: &str) {
    let fleet = Fleet::to_table(12, "id BIGINT", "").await;
    fleet.configure(properties, &table_sink(""));
    fleet
        .site
        .sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT c CHECK (id % {REFUSED_EVERY} <> 0)"))
        .await;
    let seed = number("BRICKSINK_TEST_SEED", 1);
    // Slow statements keep batches in flight for most of the time.
    let slow = json!({"on": "statement", "matching": "COPY INTO", "times": 0, "do": "hold_before_commit", "ms": 200});
    let faults = json!({"seed": seed, "rate": 0.02, "rules": [slow]});
    fleet.site.workspace.set_faults(Faults::from_json(faults).unwrap());
    let (mut luck, mut load) =
        (fastrand::Rng::with_seed(seed), Load { fleet: &fleet, produced: 0 });
    let mut processes = Vec::from(MACHINES.map(|machine| fleet.start(machine)));
    let mut letters = Vec::new();
    load.outlast_backlog().await;

    for _ in 0..number("BRICKSINK_TEST_ROUNDS", 1) {
        let mut mishaps = [Mishap::Kill, Mishap::KillAndLoseDisk, Mishap::Pause, Mishap::Stop];
        luck.shuffle(&mut mishaps);
        for mishap in mishaps {
            load.produce_for(Duration::from_millis(luck.u64(200..1000))).await;
            let victim = luck.usize(..3);
            let (machine, mut process) = (MACHINES[victim], processes.remove(victim));
            match mishap {
                Mishap::Pause => {
                    signal(&process, "STOP").await;
                    load.produce_for(Duration::from_millis(500)).await;
                    load.outlast_backlog().await;
                    signal(&process, "CONT").await;
                }
                Mishap::Stop => {
                    signal(&process, "TERM").await;
                    process.wait().await.unwrap();
                }
                Mishap::Kill => process.kill().await.unwrap(),
                Mishap::KillAndLoseDisk => {
                    process.kill().await.unwrap();
                    letters.extend(fleet.letters(machine).await);
                    std::fs::remove_dir_all(fleet.site.path(machine)).unwrap();
                }
            }
            processes.insert(
                victim,
                if matches!(mishap, Mishap::Pause) { process } else { fleet.start(machine) },
            );
            // Otherwise the next mishap comes in the middle of the rebalance.
            if luck.bool() {
                load.outlast_backlog().await;
            }
        }
    }
    fleet.until_committed(load.produced).await;
    for (machine, process) in MACHINES.into_iter().zip(processes) {
        fleet.stop(process).await;
        letters.extend(fleet.letters(machine).await);
    }

    let (refused, good): (Vec<_>, Vec<_>) =
        (0..load.produced).partition(|id| id % REFUSED_EVERY == 0);
    let ids = fleet.site.ids().await;
    assert!(ids == good, "{} rows for {} records{}", ids.len(), good.len(), fleet.logs());
    let records = letters.iter().map(|letter| letter["record"].as_str().unwrap().to_owned());
    assert_eq!(
        BTreeSet::from_iter(records),
        refused.iter().map(|id| format!("{{\"id\":{id}}}")).collect()
    );
    // The run met what it is for: claims that came to a new owner.
    assert!(fleet.site.statements("COPY").iter().any(|sql| sql.contains("VALIDATE")));
}

#[tokio::test(flavor = "multi_thread")]
async fn with_eager_rebalances() {
    each_record_lands_once("").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_cooperative_rebalances() {
    each_record_lands_once("\"partition.assignment.strategy=cooperative-sticky\"").await;
}
