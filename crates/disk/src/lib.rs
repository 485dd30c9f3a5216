//! Durable file operations behind a trait, with a fake disk for crash tests.
