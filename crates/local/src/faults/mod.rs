//! Faults on demand: `script` says which, and `injector` decides when.

mod injector;
mod script;

pub(crate) use injector::Injector;
pub use script::Faults;
pub(crate) use script::{Call, DEFAULT_DELAY, Effect, Fate, Fault};
