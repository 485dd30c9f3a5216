//! Streams records into a managed Delta table over Zerobus, with no warehouse and no volume.
//!
//! [`ZerobusDestination`] is a route for the engine in `bricksink-sink`. It converts records by the
//! same rules as every other route, and sends them in one of the [`Encoding`]s.
//!
//! ```no_run
//! use bricksink_http::Settings;
//! use bricksink_sink::{Pipeline, State};
//! use bricksink_sink_zerobus::ZerobusDestination;
//! use bricksink_source::Files;
//! use bricksink_zerobus::Zerobus;
//!
//! # async fn run(state: State, files: Files) -> Result<(), Box<dyn std::error::Error>> {
//! let client = Zerobus::new(&Settings::from_env()?, &"main.default.events".parse()?)?;
//! let destination = ZerobusDestination::new(client).with_exactly_once(true).build()?;
//! let summary = Pipeline::new(destination, state).run(files).await?;
//! println!("{summary:?}");
//! # Ok(())
//! # }
//! ```
//!
//! # Guarantees
//!
//! - Delivery is at least once, and the summary's `resent` is the most copies that the table can
//!   have too many. With [`ZerobusDestination::with_exactly_once`] there are none, even after a
//!   crash.
//! - A record that the server refuses is found and dead-lettered alone. If the server accepts
//!   nothing at all, no record is blamed and the data stays pending.
//! - One stream stores records in the order of the input.

mod delivery;
mod destination;
mod encode;
mod encoding;
mod failure;
mod sink;
mod target;

pub use destination::{MAX_STREAMS, ZerobusDestination};
pub use encode::Messages;
pub use encoding::Encoding;
pub use sink::{ZerobusBatch, ZerobusSink};
