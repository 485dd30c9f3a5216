//! Running the pipelines of a config file until stopped.
