//! Pushing records from a program, through the spool.

mod producer;
mod queue;
mod receipt;

pub use self::producer::Producer;
pub use self::receipt::{Receipt, Rejected};
