//! A strict local Databricks workspace on real Delta tables.
