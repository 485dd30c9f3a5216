//! Arrow batches to Parquet files that Databricks reads.
