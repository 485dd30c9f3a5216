//! Makes a closed file from its runs. The result is not synced, since it can be made again.

mod outbox;
mod parquet;

use std::io::{self, Write};

use bricksink_dlq::Letter;

pub(crate) use self::outbox::Outbox;
use crate::compress::Compressor;
use crate::shape::Content;
use crate::staging::ClosedFile;

/// How much of the runs that were too short to compress alone is compressed together.
const GATHERED_BYTES: usize = 1 << 20;

/// Writes the file, and passes on a letter for each record that had to be left out.
pub(crate) fn assemble(
    file: &ClosedFile,
    mut out: impl Write + Send,
    reject: &mut dyn FnMut(Letter) -> io::Result<()>,
) -> io::Result<()> {
    match &file.shape.content {
        Content::Text { compression, level, header } => {
            write_text(file, header.as_deref(), Compressor::new(*compression, *level)?, &mut out)?;
        }
        Content::Parquet(content) => parquet::write(file, content, &mut out, reject)?,
    }
    out.flush()
}

fn write_text(
    file: &ClosedFile,
    header: Option<&str>,
    mut compressor: Compressor,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut gathered = header.map(|header| format!("{header}\n").into_bytes()).unwrap_or_default();
    for run in file.runs() {
        let run = run?;
        if !gathered.is_empty() && (run.is_compressed || gathered.len() >= GATHERED_BYTES) {
            out.write_all(compressor.compress(&gathered)?)?;
            gathered.clear();
        }
        if run.is_compressed { out.write_all(&run.bytes)? } else { gathered.extend(run.bytes) }
    }
    if gathered.is_empty() { Ok(()) } else { out.write_all(compressor.compress(&gathered)?) }
}
