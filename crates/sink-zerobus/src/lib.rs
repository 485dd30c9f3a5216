//! Streams into Unity Catalog tables over Zerobus.
