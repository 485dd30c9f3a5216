//! Inputs that never end.

pub mod follow;
pub mod http;
pub mod kafka;
