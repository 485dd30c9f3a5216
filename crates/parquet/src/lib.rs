//! Arrow batches to Parquet files that Spark and Databricks read.
//!
//! The work is split so that it can use every core. An [`Encoder`] turns one batch into one
//! [`RowGroup`], on any thread. A [`RollingWriter`] then copies finished row groups to files, in
//! the order in which it gets them, and joins small batches on the way.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Int64Array, RecordBatch};
//! use bricksink_parquet::{Encoder, RollingWriter, Settings};
//!
//! let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
//! let batch = RecordBatch::try_from_iter([("id", ids)])?;
//! let folder = tempfile::tempdir()?;
//!
//! let encoder = Encoder::new(batch.schema(), &Settings::staging())?;
//! let mut writer = RollingWriter::new(encoder.clone(), folder.path().into(), "part", 64 << 20);
//! let mut files = Vec::from_iter(writer.append(encoder.encode(&batch)?)?);
//! files.extend(writer.close()?);
//! assert_eq!((files[0].name.as_str(), files[0].rows), ("part-00000.parquet", 3));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! For a file that is kept and queried, a [`FileWriter`] follows the user's [`FileSettings`].
//!
//! Only Arrow types that have a Delta counterpart are accepted, so a file that Spark would refuse
//! is never written. The crate has no features.

mod encoder;
mod error;
mod file_settings;
mod file_writer;
mod preview;
mod rolling;
mod settings;
mod tuning;
mod types;
mod waiting;

pub use encoder::{Encoder, RowGroup};
pub use error::{Error, ErrorKind};
pub use file_settings::{Codec, FileSettings, FormatVersion, PageVersion};
pub use file_writer::FileWriter;
pub use preview::Preview;
pub use rolling::{ClosedFile, RollingWriter};
pub use settings::Settings;
