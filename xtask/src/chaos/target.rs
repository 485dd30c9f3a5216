//! Where a trial's records go: making the place, naming it to `bricksink`, and reading it back.

use std::fs::File;
use std::io::read_to_string;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::data::{COLUMNS, CONSTRAINT, Fate, Record, merge_by_slot};
use super::site::{Site, json_lines, walk};

pub(super) const TABLE: &str = "main.default.chaos";
const FOLDER: &str = "/Volumes/main/default/drops";
const LOCAL_FOLDER: &str = "workspace/volumes/main/default/drops";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    /// A table that gets a row for each record.
    Table,
    /// A table that is merged into by `slot`.
    MergedTable,
    /// Gzipped JSON Lines in a folder for each `amount`. With no schema, no record is rejected.
    JsonFiles,
    /// Parquet files that have the table's columns.
    ParquetFiles,
}

impl Target {
    pub(super) fn create(self, site: &Site, has_constraint: bool) -> Result<()> {
        site.sql(&format!("CREATE TABLE {TABLE} ({COLUMNS})"))?;
        if has_constraint {
            site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT sound CHECK ({CONSTRAINT})"))?;
        }
        if matches!(self, Self::JsonFiles | Self::ParquetFiles) {
            site.sql("CREATE VOLUME main.default.drops")?;
        }
        Ok(())
    }

    pub(super) fn command(self) -> Vec<&'static str> {
        let (load, put) = (["load", "--table", TABLE], ["put", "--to", FOLDER]);
        let (start, rest): (_, &[_]) = match self {
            Self::Table => (load, &[]),
            Self::MergedTable => (load, &["--mode=merge", "--key=slot", "--delete-when=amount=0"]),
            Self::JsonFiles => (put, &["--partition={amount}", "--max-file-size=1KiB"]),
            Self::ParquetFiles => {
                (put, &["--output-format=parquet", "--max-file-size=2KiB", "--columns", COLUMNS])
            }
        };
        [&start, rest].concat()
    }

    /// Changes the fates that do not follow from each record alone.
    pub(super) fn decide(self, records: &mut [Record]) {
        match self {
            Self::MergedTable => merge_by_slot(records),
            Self::JsonFiles => records.iter_mut().for_each(|it| it.fate = Fate::Delivered),
            Self::Table | Self::ParquetFiles => {}
        }
    }

    pub(super) fn rows(self, site: &Site) -> Result<Vec<Value>> {
        match self {
            Self::Table | Self::MergedTable => site.sql(&format!("SELECT * FROM {TABLE}")),
            Self::JsonFiles => partitioned_rows(site),
            Self::ParquetFiles => {
                site.sql(&format!("SELECT * FROM read_files('{FOLDER}', format => 'parquet', schemaEvolutionMode => 'none')"))
            }
        }
    }
}

fn partitioned_rows(site: &Site) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for file in walk(&site.folder.join(LOCAL_FOLDER)).filter(|it| it.file_type().is_file()) {
        let path = file.path();
        let partition = path.parent().and_then(|it| it.file_name()).context("no partition")?;
        for row in json_lines(&read_to_string(MultiGzDecoder::new(File::open(path)?))?)? {
            let amount = row["amount"].to_string();
            ensure!(partition == amount.trim_matches('"'), "{row} is in {}", path.display());
            rows.push(row);
        }
    }
    Ok(rows)
}
