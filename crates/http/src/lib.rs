//! Databricks workspace settings, credentials, retries and errors.
