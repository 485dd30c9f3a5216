//! Where rows wait for a statement: local Parquet files, their copies in a volume, temporary tables.

mod files;
mod temporary_table;
pub(crate) mod volume;
mod writer;

pub(crate) use self::files::{
    FILE_BYTES, FILE_PER_CHUNK, Rewriter, StagedFile, StagedRows, UNWRITABLE, encode, encoder, sync,
};
pub use self::temporary_table::Staging;
pub(crate) use self::temporary_table::TemporaryTables;
pub(crate) use self::volume::StagingVolume;
pub use self::writer::TableBatch;
