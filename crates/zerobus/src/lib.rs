//! A client for Zerobus Ingest: gRPC streams that append already encoded records to a Delta table.
//!
//! A [`Zerobus`] opens [`Stream`]s to one table, in one of three [`Format`]s.
//!
//! ```no_run
//! use bricksink_http::Settings;
//! use bricksink_zerobus::{Format, Zerobus};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let zerobus = Zerobus::new(&Settings::from_env()?, &"main.default.events".parse()?)?;
//! let mut stream = zerobus.open(Format::Json).await?;
//! for id in 0..1000 {
//!     stream.push(format!(r#"{{"id":{id}}}"#)).await?;
//! }
//! println!("{} records are durable", stream.close().await?.acknowledged);
//! # Ok(())
//! # }
//! ```
//!
//! # Guarantees
//!
//! - Records are stored in order. Sending waits only for room in a window of unacknowledged bytes.
//! - A stream outlives its connections. After a rotation or a transient failure it sends again
//!   what was not acknowledged, so delivery is at least once.
//! - A persistent stream asks the server what it has instead, so delivery is exactly once.
//! - One bad record ends a stream with [`ErrorKind::Refused`]. The server does not say which it
//!   was; the `bricksink-sink-zerobus` crate finds it.

mod arena;
mod batch;
mod client;
mod connection;
mod error;
mod network;
mod options;
mod stream;

#[expect(unreachable_pub, clippy::enum_variant_names, reason = "generated code")]
mod generated {
    pub(crate) mod flight {
        include!("generated/arrow.flight.protocol.rs");
    }

    pub(crate) mod rows {
        include!("generated/databricks.zerobus.rs");
    }
}

pub use arena::Arena;
pub use batch::{
    Batch, Format, MAX_BATCH_BYTES, MAX_BATCH_RECORDS, MAX_RECORD_BYTES, RecordBuffer,
    write_length_delimited,
};
pub use client::Zerobus;
pub use error::{Error, ErrorKind};
pub use options::Options;
pub use stream::{Progress, Stream};
