//! A client for Databricks SQL statements, with SQL quoting.
