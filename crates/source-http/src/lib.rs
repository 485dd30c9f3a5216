//! Records posted over HTTP, answered once they are on disk.
//!
//! A [`Listener`] stores each request in a spool through an [`Intake`](bricksink_source::Intake),
//! whose [`source`](bricksink_source::Intake::source) yields the records for delivery. [`Access`]
//! and [`serve`] are its access rules and its server, for other endpoints to use too.
//!
//! ```
//! use std::sync::Arc;
//! use bricksink_source::{Intake, Reading, WhenFull};
//! use bricksink_source_http::{Listener, Settings};
//! use bricksink_spool::{Limits, Spool};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (disk, folder) = (bricksink_disk::MemoryDisk::new(0), "/spool");
//! let intake = Intake::new(Spool::open(Arc::new(disk), folder, Limits::default())?, WhenFull::Block);
//! let listener = Listener::bind(Settings::new("127.0.0.1:0".parse()?)).await?;
//! let url = format!("http://{}", listener.address());
//! tokio::spawn(listener.run(intake.clone(), Reading::default(), std::future::pending()));
//!
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! for _ in 0..2 {
//!     let request = client.post(&url).header("Idempotency-Key", "order-7");
//!     request.body(r#"[{"id": 1}, {"id": 2}]"#).send().await?.error_for_status()?;
//! }
//! assert_eq!(intake.backlog_records(), 2);
//! # Ok(())
//! # }
//! ```
//!
//! # Guarantees
//!
//! - A request is stored whole or not at all, and success is answered only once it is synced.
//! - An `Idempotency-Key` is stored atomically with its records. Until it expires, the same request
//!   succeeds again without being stored again, also after a crash or after delivery.
//! - Memory is bounded however many clients there are and whatever they send.

mod access;
mod body;
mod connections;
mod error;
mod listener;
mod post;
mod refusal;
mod writer;

pub use access::Access;
pub use connections::serve;
pub use error::{Error, ErrorKind, Result};
pub use listener::{Listener, Settings};
