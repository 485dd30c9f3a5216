//! What files hold, and what they are called.

use bricksink_parquet::FileSettings;
use bricksink_record::FieldPath;
use bricksink_schema::Schema;
use bricksink_sink::{Context, ErrorKind, Result};
use bricksink_volumes::VolumePath;
use serde::{Deserialize, Serialize};

use crate::template::EVENT_TIME;
use crate::{Compression, Level, Template, system_fields, wrong};

/// What files hold, and what they are called. It is stored with spooled records and dead letters,
/// which are therefore never written under a later command's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    /// The folder that the partitions go in.
    pub to: VolumePath,
    /// The folders below it. If empty, the record's `__partition` field, or else none.
    pub partition: Template,
    /// The field that `_time` stands for in templates: epoch seconds or ISO text.
    pub time_field: FieldPath,
    /// The start of a file's name.
    pub prefix: Template,
    /// The end of a file's name. By default, the extension of the format and compression.
    pub suffix: Option<Template>,
    /// How records are written.
    pub format: OutputFormat,
    /// By default gzip for text, and Snappy for Parquet.
    pub compression: Option<Compression>,
    /// How hard gzip and zstd try.
    pub level: Level,
    /// The first line of each text file.
    pub header: Option<String>,
    /// Patterns such as `host` or `*`, for the system fields to add to each record.
    pub system_fields: Vec<String>,
    /// The columns of Parquet files. By default they are inferred for each file.
    pub columns: Option<Schema>,
    /// The layout of Parquet files.
    pub parquet: FileSettings,
}

/// How records are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OutputFormat {
    /// One JSON object a line.
    #[default]
    #[serde(alias = "jsonl")]
    Json,
    /// The record's `_raw` field, or else its line of the input.
    Raw,
    /// Apache Parquet.
    Parquet,
}

impl Intent {
    /// Gzipped JSON Lines, in a folder for each day of `_time`.
    pub fn new(to: VolumePath) -> Self {
        Self {
            to,
            partition: Template::by_day(),
            time_field: FieldPath::field(EVENT_TIME),
            prefix: Template::literal("bricksink"),
            suffix: None,
            format: OutputFormat::default(),
            compression: None,
            level: Level::default(),
            header: None,
            system_fields: Vec::new(),
            columns: None,
            parquet: FileSettings::default(),
        }
    }

    /// Fails on a setting that cannot work, or that the format would ignore.
    pub fn validate(&self) -> Result<()> {
        self.partition.check_as_folders()?;
        self.prefix.check_as_prefix()?;
        self.suffix.as_ref().map_or(Ok(()), Template::check_as_suffix)?;
        system_fields::check(&self.system_fields)?;
        self.parquet.validate().or_fail(ErrorKind::Settings, "the Parquet settings cannot work")?;

        let is_parquet = self.format == OutputFormat::Parquet;
        let is_leveled = self.compression.map_or(!is_parquet, |it| it != Compression::None);
        let problem = if !is_parquet && self.columns.is_some() {
            "only Parquet files have columns; add --output-format parquet"
        } else if !is_parquet && self.parquet != FileSettings::default() {
            "the Parquet settings need --output-format parquet"
        } else if is_parquet && self.header.is_some() {
            "a Parquet file has no header line; --parquet-metadata adds text to its footer"
        } else if self.header.as_ref().is_some_and(|header| header.contains(['\n', '\r'])) {
            "the header must be one line"
        } else if self.format == OutputFormat::Raw && !self.system_fields.is_empty() {
            "a raw line has no place for system fields; write JSON or Parquet"
        } else if !is_leveled && self.level != Level::default() {
            "a compression level needs --compression gzip or zstd"
        } else {
            return Ok(());
        };
        Err(wrong(problem))
    }

    pub(crate) fn text_compression(&self) -> Compression {
        self.compression.unwrap_or(Compression::Gzip)
    }

    pub(crate) fn extension(&self) -> String {
        match self.format {
            OutputFormat::Json => format!(".json{}", self.text_compression().extension()),
            OutputFormat::Raw => format!(".txt{}", self.text_compression().extension()),
            OutputFormat::Parquet => ".parquet".to_owned(),
        }
    }
}
