//! Tests of the disks and of frames.
#![expect(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod disks;
mod frames;
