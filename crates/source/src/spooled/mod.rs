//! Input that goes through the spool: an [`Intake`] writes it, and [`Spooled`] reads it back.

mod entries;
mod export;
mod intake;
mod source;

pub(crate) use self::entries::EntryReader;
pub use self::export::{Exported, export_spool};
pub use self::intake::{Intake, Ticket, WhenFull};
pub use self::source::Spooled;
