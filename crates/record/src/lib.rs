//! Conversion of JSON, CSV and Arrow records to Arrow batches typed to a Delta schema.
