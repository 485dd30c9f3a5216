use parquet::file::metadata::KeyValue;
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};

/// How files are written.
#[derive(Debug, Clone)]
pub struct Settings {
    /// All but each column's encoding and codec, which follow from its values.
    pub(crate) properties: WriterPropertiesBuilder,
    pub(crate) is_compressed: bool,
}

impl Settings {
    /// For files that are read once, whole, and then deleted, as by `COPY INTO`.
    ///
    /// They have no statistics or indexes. Each column gets the encoding and codec that suit its
    /// values, from those that Spark has read since version 3.4.
    pub fn staging() -> Self {
        let properties = WriterProperties::builder()
            .set_writer_version(WriterVersion::PARQUET_1_0)
            .set_key_value_metadata(Some(vec![calendar_key()]))
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(false)
            .set_write_batch_size(8192);
        Self { properties, is_compressed: true }
    }

    /// For files that never leave the machine. They are like staged ones, without the codecs.
    pub fn scratch() -> Self {
        Self { is_compressed: false, ..Self::staging() }
    }
}

/// Spark shifts dates before 1582 and timestamps before 1900, or refuses them, unless this key
/// tells it that the writer used the proleptic Gregorian calendar, as Spark 3 does.
pub(crate) fn calendar_key() -> KeyValue {
    KeyValue::new("org.apache.spark.version".to_owned(), "3.5.0".to_owned())
}
