use std::io;

use bricksink_disk::if_found;

use crate::dlq::{Dlq, Stage};
use crate::error::Error;
use crate::file::FileWriter;
use crate::letter::Letter;

/// Letters on their way into a [`Dlq`]. Dropping it leaves any earlier draft of its name as it is.
#[derive(Debug)]
pub struct Draft {
    dlq: Dlq,
    name: String,
    writer: Option<FileWriter>,
    /// After a failed write the file lacks a letter, so it must never be finished.
    broken: bool,
}

impl Draft {
    pub(crate) fn new(dlq: Dlq, name: String) -> Self {
        Self { dlq, name, writer: None, broken: false }
    }

    /// Adds a letter. After an error the draft cannot be finished: start it again.
    pub fn write(&mut self, letter: &Letter) -> Result<(), Error> {
        let was_broken = std::mem::replace(&mut self.broken, true);
        self.writer()?.write(letter).map_err(Error::writing(self.dlq.dir()))?;
        self.broken = was_broken;
        Ok(())
    }

    /// Makes the letters durable, in place of any earlier draft of this name. They are not listed
    /// until [`Dlq::publish`]. A draft without letters leaves no file.
    pub fn finish(self) -> Result<(), Error> {
        let partial = self.dlq.path(&self.name, Stage::Partial)?;
        let finished = self.dlq.path(&self.name, Stage::Draft)?;
        let disk = self.dlq.disk();
        let outcome = match self.writer {
            _ if self.broken => Err(io::Error::other("an earlier write failed")),
            Some(writer) => writer.finish().and_then(|()| disk.rename(&partial, &finished)),
            None => if_found(disk.remove_file(&finished)).map(drop),
        };
        outcome.map_err(Error::writing(&finished))?;
        self.dlq.sync()
    }

    fn writer(&mut self) -> Result<&mut FileWriter, Error> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                let path = self.dlq.path(&self.name, Stage::Partial)?;
                let disk = self.dlq.disk();
                disk.create_dir_all(self.dlq.dir()).map_err(Error::writing(self.dlq.dir()))?;
                FileWriter::create(disk, &path).map_err(Error::writing(&path))?
            }
        };
        Ok(self.writer.insert(writer))
    }
}
