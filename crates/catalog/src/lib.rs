//! A client for Unity Catalog metadata.
