//! Loads into Unity Catalog tables through staged Parquet.
