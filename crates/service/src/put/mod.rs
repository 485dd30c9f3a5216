//! Writing files to a Volume.
