//! Dead letters in plain files: write, list and read back.
