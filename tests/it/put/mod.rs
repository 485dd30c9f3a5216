//! Files in a Volume.
