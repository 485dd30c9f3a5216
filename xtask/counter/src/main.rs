//! A stand-in for Databricks that only counts rows, so that a benchmark measures the client.
//!
//! It checks nothing: `bricksink-local` is the one to test against. It prints
//! the environment that points a client at it, as one line of JSON, and then serves until killed.

mod catalog;
mod files;
mod keep;
mod rest;
mod results;
mod statements;
mod zerobus;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use bricksink_schema::Schema;
use clap::Parser;
use serde_json::json;
use tokio::net::TcpListener;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// Column lists. NAME.ddl becomes the table main.default.NAME
    tables: Vec<PathBuf>,
    /// How long after a Zerobus message its acknowledgement is sent
    #[arg(long, default_value_t = 0)]
    ack_delay_ms: u64,
    /// Write uploads to this folder instead of counting their rows
    #[arg(long)]
    keep: Option<PathBuf>,
    /// A Parquet file whose rows answer any SELECT (repeatable)
    #[arg(long)]
    result: Vec<PathBuf>,
}

#[derive(Default)]
struct Counter {
    tables: BTreeMap<String, Schema>,
    ack_delay: Duration,
    keep: Option<PathBuf>,
    results: results::Results,
    is_down: AtomicBool,
    /// Rows that a statement loaded or a stream received.
    rows: AtomicU64,
    /// The rows of each uploaded file, by path.
    files: Mutex<BTreeMap<String, u64>>,
    /// The rows that each statement loaded. Its id is its index.
    statements: Mutex<Vec<u64>>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let mut tables = BTreeMap::new();
    for path in &args.tables {
        let name = path.file_stem().context("a table needs a file name")?.display();
        tables
            .insert(format!("main.default.{name}"), Schema::from_ddl(&fs::read_to_string(path)?)?);
    }
    let ack_delay = Duration::from_millis(args.ack_delay_ms);
    let results = results::Results::read(&args.result)?;
    let counter =
        Arc::new(Counter { tables, ack_delay, keep: args.keep, results, ..Counter::default() });

    let http = TcpListener::bind("127.0.0.1:0").await?;
    let grpc = TcpListener::bind("127.0.0.1:0").await?;
    let environment = json!({
        "DATABRICKS_HOST": format!("http://{}", http.local_addr()?),
        "DATABRICKS_CLIENT_ID": "counter",
        "DATABRICKS_CLIENT_SECRET": "unchecked",
        "DATABRICKS_WAREHOUSE_ID": "counter",
        "BRICKSINK_VOLUME": "main.default.staging",
        "BRICKSINK_ZEROBUS_ENDPOINT": format!("http://{}", grpc.local_addr()?),
    });
    #[expect(clippy::print_stdout, reason = "the benchmark reads this line")]
    {
        println!("{environment}");
    }
    tokio::try_join!(rest::serve(http, counter.clone()), zerobus::serve(grpc, counter))?;
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
