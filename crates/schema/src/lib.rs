//! Delta types, table schemas and table names.
