//! Pushes a workload through the library, as another team's program would, and prints the time.
#![expect(clippy::print_stdout, reason = "the benchmark reads this")]

use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use bricksink_sink_table::TableDestination;
use clap::{Parser, ValueEnum};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde::{Deserialize, Serialize};

#[derive(Parser)]
struct Args {
    table: String,
    feed: Feed,
    files: Vec<PathBuf>,
    #[arg(long, env = "BRICKSINK_STATE_DIR")]
    state_dir: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Feed {
    /// The `events` workload, one record at a time
    Structs,
    /// Parquet files, a batch at a time
    Arrow,
}

#[derive(Serialize, Deserialize)]
struct Event {
    id: i64,
    event_id: String,
    ts: String,
    user_id: i64,
    kind: String,
    amount: f64,
    is_mobile: bool,
    url: String,
    geo: Place,
    tags: Vec<String>,
    coupon: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    country: String,
    lat: f64,
    lon: f64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let (mut events, mut batches) = (Vec::<Event>::new(), Vec::new());
    for file in &args.files {
        match args.feed {
            Feed::Structs => {
                for line in std::fs::read_to_string(file)?.lines() {
                    events.push(serde_json::from_str(line)?);
                }
            }
            Feed::Arrow => {
                for batch in ParquetRecordBatchReader::try_new(File::open(file)?, 8192)? {
                    batches.push(batch?);
                }
            }
        }
    }

    let started = Instant::now();
    let destination = TableDestination::from_env(&args.table, "main.default.staging")?;
    let producer = destination.producer(&args.state_dir, "bench")?;
    for event in &events {
        producer.push(event).await?;
    }
    for batch in &batches {
        producer.push_batch(batch).await?;
    }
    producer.close().await?;
    println!("{}", serde_json::json!({"seconds": started.elapsed().as_secs_f64()}));
    Ok(())
}
