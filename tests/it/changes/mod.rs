//! Merges, updates, deletes and replaces; mapping; new tables and new columns.

mod dry_run;
mod mapping;
mod model;
mod modes;
mod new_tables;
mod replace;
mod settling;
