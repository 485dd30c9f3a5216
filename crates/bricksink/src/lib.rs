//! Loads records into Databricks Unity Catalog.
