//! Loads records into a Unity Catalog table through Parquet files staged in a volume: appends with
//! `COPY INTO`, change feeds with `MERGE`, and whole replacements.
//!
//! A [`TableDestination`] holds the settings. Run it with a [`Pipeline`](bricksink_sink::Pipeline)
//! over a source, or push to it through a [`Producer`](bricksink_sink::Producer).
//!
//! ```no_run
//! use bricksink_sink_table::{Intent, Mode, TableDestination};
//!
//! #[derive(serde::Serialize)]
//! struct User<'a> {
//!     id: i64,
//!     name: &'a str,
//! }
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let producer = TableDestination::from_env("main.default.users", "main.default.staging")?
//!     .with_intent(Intent::new(Mode::Merge).with_keys(["id"]))
//!     .producer("/var/lib/signup", "signup")?;
//! producer.push(&User { id: 7, name: "Ada" }).await?;
//! println!("{:?}", producer.close().await?.totals);
//! # Ok(())
//! # }
//! ```
//!
//! # Guarantees
//!
//! - Each record lands exactly once, through retries, lost replies and crashes.
//! - In a keyed [`Mode`], the table ends up as if the records had been applied one at a time.
//! - A row that a constraint refuses becomes a dead letter, and the rest of its batch lands.

mod change;
mod column_rule;
mod convert;
mod delivery;
mod destination;
mod failure;
mod folder;
mod intent;
mod sink;
mod sql;
mod staging;
mod survey;
mod table;

pub use column_rule::ColumnRule;
pub use convert::Rows;
pub use destination::{DEFAULT_FLUSH_INTERVAL, TableDestination};
pub use folder::{FolderBatch, FolderDestination};
pub use intent::{Intent, Mode, NewFields};
pub use sink::TableSink;
pub use sql::CopyOptions;
pub use staging::{Staging, TableBatch};
pub use survey::{ColumnSource, DryRun, RejectGroup, infer};
pub use table::NewTable;
