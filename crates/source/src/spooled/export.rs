use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use bricksink_disk::Disk;
use bricksink_record::{Layout, originals};
use bricksink_spool::Item;

use super::entries::{self, Labels};
use crate::{Error, ErrorKind, Notice, Origin, Result};

/// What [`export_spool`] wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exported {
    /// The number of records.
    pub records: u64,
    /// The runs of records with one format and header. If there are several, the output must be
    /// split before it can be loaded.
    pub sections: u64,
    /// What could not be read.
    pub damage: Vec<Notice>,
}

/// Writes the backlog of the spool in `dir` as its original text, with a line break after each
/// record and a header before CSV rows. Arrow rows become JSON Lines.
///
/// It changes nothing, and works beside a running writer.
pub fn export_spool(disk: Arc<dyn Disk>, dir: &Path, output: impl Write) -> Result<Exported> {
    let failed =
        |error: io::Error| Error::new(ErrorKind::Io, "cannot write the export").with_source(error);
    let mut output = BufWriter::with_capacity(128 << 10, output);
    let (mut exported, mut labels, mut section) = (Exported::default(), Labels::default(), None);
    for item in bricksink_spool::backlog(disk, dir)? {
        let entry = match item? {
            Item::Entry(entry) => entry,
            Item::Damage(damage) => {
                exported.damage.push(damage.into());
                continue;
            }
        };
        let layout = &labels.input(&entry.label, &Origin::Stream)?.layout;
        if section.as_ref() != Some(layout) {
            write_header(layout, &mut output).map_err(failed)?;
            exported.sections += 1;
            section = Some(layout.clone());
        }
        for record in
            originals(layout, &entries::decode(layout, &entry.data)?).skip(entry.passed as usize)
        {
            output
                .write_all(&record.bytes)
                .and_then(|()| output.write_all(b"\n"))
                .map_err(failed)?;
            exported.records += 1;
        }
    }
    output.flush().map_err(failed)?;
    Ok(exported)
}

fn write_header(layout: &Layout, output: impl Write) -> io::Result<()> {
    let Layout::Csv { delimiter, header: Some(header), .. } = layout else { return Ok(()) };
    let mut writer = csv::WriterBuilder::new().delimiter(*delimiter).from_writer(output);
    writer.write_record(header)?;
    writer.flush()
}
