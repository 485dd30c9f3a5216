//! Turns settings into running pipelines. The command line is a thin layer over this crate.
//!
//! Each job takes its options, which are [`clap::Args`], and a [`Control`] through which it is
//! watched and stopped.
//!
//! ```no_run
//! use bricksink_service::{Control, LoadOptions, load};
//! use clap::Parser;
//!
//! #[derive(Parser)]
//! struct Flags {
//!     #[command(flatten)]
//!     load: LoadOptions,
//! }
//!
//! # async fn example() -> bricksink_sink::Result<()> {
//! let flags = Flags::parse_from(["nightly", "events.jsonl", "--table", "main.default.events"]);
//! let control = Control::default();
//! load(&flags.load, &control).await?;
//! println!("{:?}", control.monitor().totals());
//! # Ok(())
//! # }
//! ```

mod control;
mod inputs;
mod job;
mod load;
mod options;
mod replay;
mod stage;
mod workspace;

pub use control::Control;
pub use load::{LoadOptions, dry_run, load};
pub use options::{
    BatchOptions, ChangeOptions, ConnectionOptions, ConversionOptions, CopyRouteOptions,
    DeliveryOptions, InputOptions, LetterOptions, MappingOptions, PipelineSelection, RunOptions,
    SchemaOptions, StateOptions, parse_duration,
};
pub use replay::{ReplayOptions, replay};
pub use stage::{StageOptions, stage};
