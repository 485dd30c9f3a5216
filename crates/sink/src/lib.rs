//! The delivery engine: batching, journal, checkpoints and totals.
