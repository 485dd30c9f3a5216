//! Watched files and HTTP.
