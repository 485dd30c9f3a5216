//! A durable queue of bytes on disk.
