//! Settings resolved into running pipelines.
