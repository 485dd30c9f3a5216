//! A client for the Databricks Files API.
