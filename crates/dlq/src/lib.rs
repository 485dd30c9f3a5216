//! Dead letters: records that could not be delivered, with their original bytes and the reason.
//!
//! A [`Dlq`] is a folder of JSON Lines files. Letters are written to a [`Draft`], which is durable
//! but not listed, and appear all at once when it is published. A caller that journals the
//! draft's name in between gets each letter exactly once through any crash.
//!
//! ```
//! use std::sync::Arc;
//! use bricksink_disk::MemoryDisk;
//! use bricksink_dlq::{Dlq, Letter};
//!
//! let dlq = Dlq::new(Arc::new(MemoryDisk::new(0)), "/state/dlq");
//! let mut draft = dlq.draft("batch-1");
//! draft.write(&Letter {
//!     id: "batch-1-7".into(),
//!     source: "events.jsonl".into(),
//!     line: 7,
//!     reason: "1.9 is not a whole number".into(),
//!     record: br#"{"id":1.9}"#.to_vec(),
//!     ..Letter::default()
//! })?;
//! draft.finish()?;
//! assert_eq!(dlq.letters().count(), 0);
//! dlq.publish("batch-1")?;
//! assert_eq!(dlq.letters().count(), 1);
//! # Ok::<(), bricksink_dlq::Error>(())
//! ```
//!
//! Any number of processes may read, publish, retire and purge side by side, as long as they
//! publish different names.

mod dlq;
mod draft;
mod edits;
mod error;
mod file;
mod letter;

pub use dlq::{Dlq, StoredLetters};
pub use draft::Draft;
pub use edits::Edits;
pub use error::{Error, ErrorKind};
pub use letter::{Filter, Letter, Stored};
