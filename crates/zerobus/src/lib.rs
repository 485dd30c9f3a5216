//! A client for Zerobus Ingest streams.
