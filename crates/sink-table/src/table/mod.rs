//! The target table: what it looks like now, and making it fit the load.

mod columns;
mod evolution;
mod server;
mod target;
mod view;

pub(crate) use self::columns::{Columns, DELETES, ROW, absent_flag};
pub use self::evolution::NewTable;
pub(crate) use self::evolution::{Evolution, Wanted};
pub(crate) use self::server::{Server, tagged};
pub(crate) use self::target::Target;
pub(crate) use self::view::{View, guards, mentions};
