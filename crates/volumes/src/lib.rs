//! Files in Unity Catalog volumes, through the Files API.
//!
//! ```no_run
//! use bricksink_volumes::{IfExists, VolumePath, Volumes};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let volumes = Volumes::from_env()?;
//! let folder: VolumePath = "/Volumes/main/default/staging/reports".parse()?;
//! volumes.upload_file("q1.csv".as_ref(), &folder.join("q1.csv")?, IfExists::Fail).await?;
//! for entry in volumes.list(&folder).collect().await? {
//!     println!("{} has {} bytes", entry.path, entry.size);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Transfers are streamed, so memory does not grow with a file's size. Every call is safe to
//! repeat and is retried by the client's policy. A call whose future is dropped may still take
//! effect.

mod download;
mod error;
mod listing;
mod path;
mod volumes;

/// The crate of the client and its settings, so that this one is dependency enough.
pub use bricksink_http as http;

pub use download::Download;
pub use error::{Error, ErrorKind};
pub use listing::{Entry, Listing};
pub use path::VolumePath;
pub use volumes::{FileInfo, IfExists, MAX_FILE_BYTES, Volumes};
