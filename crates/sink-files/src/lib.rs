//! Lands records as files in a Unity Catalog volume, for Auto Loader or an archive.
//!
//! A [`FilesDestination`] runs under the engine of `bricksink-sink`. Its [`Intent`] says what the
//! files hold and what they are called, and its [`Settings`] when they close and how they wait.
//! [`upload_as_is`] copies whole files instead, and [`FailedFiles`] sends those that were set aside.
//!
//! ```no_run
//! use bricksink_sink::{Pipeline, PipelineFolder, Producer, Result, State};
//! use bricksink_sink_files::{FilesDestination, Intent, Settings};
//! use bricksink_volumes::{VolumePath, Volumes};
//!
//! async fn send_one(volumes: Volumes, to: VolumePath, folder: PipelineFolder) -> Result<()> {
//!     let intent = Intent { partition: "{_time:%Y/%m/%d}/{service}".parse()?, ..Intent::new(to) };
//!     let destination = FilesDestination::new(volumes, intent, Settings::default(), &folder)?;
//!     let producer = Producer::start(Pipeline::new(destination, State::open(&folder)?))?;
//!     producer.push_json(br#"{"_time": 1767225600, "service": "cart"}"#).await?;
//!     producer.close().await.map(drop)
//! }
//! ```
//!
//! # The way of a record
//!
//! ```text
//! encode (workers)           staging                          assemble          upload
//! sort into partitions, ───▶ one synced segment a batch; ───▶ a closed file's ─▶ under its
//! compress runs              a file is a list of runs         runs, joined      fixed name
//! ```
//!
//! # Guarantees
//!
//! - Each record lands in exactly one file, through outages and crashes, and is pending until then.
//! - A file's name and records are on disk before its first upload, so a retry makes no second copy.
//! - No value of a record can place a file outside its partition, or hide it from Spark.

mod assemble;
mod compress;
mod destination;
mod encode;
mod intent;
mod settings;
mod shape;
mod sink;
mod staging;
mod system_fields;
mod template;
mod threads;
mod upload;

pub use bricksink_parquet::{FileSettings as ParquetSettings, FormatVersion, PageVersion};
pub use compress::{Compression, Level};
pub use destination::FilesDestination;
pub use intent::{Intent, OutputFormat};
pub use settings::{AtShutdown, DeadLettering, Rolling, Settings};
pub use sink::FilesSink;
pub use template::Template;
pub use upload::{FailedFile, FailedFiles, WholeFile, upload_as_is};

fn wrong(message: impl Into<String>) -> bricksink_sink::Error {
    bricksink_sink::Error::new(bricksink_sink::ErrorKind::Settings, message)
}
