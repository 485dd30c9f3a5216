//! One visit to a file: the chunks that it has gained, and how much of it that makes.

use std::sync::Arc;

use bricksink_record::{Layout, Records};
use xxhash_rust::xxh3::xxh3_64;

use super::listing::Opened;
use super::logs::Log;
use super::tail::{Bookmark, Calm, Tail};
use super::trace::Print;
use crate::chunk::Extent;
use crate::files::memory::{Loaded, Reach};
use crate::files::reader::{FileReader, unfinished_line};
use crate::{Chunk, ChunkLimits, ErrorKind, Origin, Reading, Result, Span};

pub(super) struct Reader {
    pub(super) file: Opened,
    reading: Arc<Reading>,
    content: Content,
    loaded: Option<Loaded>,
    /// Whether the last record loaded had no line break, and nothing has been read since.
    follows_open_line: bool,
}

enum Content {
    Text { tail: Box<Tail>, bookmark: Option<Bookmark> },
    Parquet(Box<FileReader>),
}

impl Reader {
    pub(super) fn from_start(file: Opened, reading: &Arc<Reading>) -> Result<Self> {
        let content = if file.is_parquet(reading)? {
            Content::Parquet(Box::new(parquet(&file, reading)?))
        } else {
            Content::Text {
                tail: Box::new(Tail::from_start(&file, &file.name, reading)?),
                bookmark: None,
            }
        };
        Ok(Self {
            file,
            reading: Arc::clone(reading),
            content,
            loaded: None,
            follows_open_line: false,
        })
    }

    /// Goes on after what was loaded of `log`. `None` if the file does not start with that.
    pub(super) fn after(log: &Log, file: Opened, reading: &Arc<Reading>) -> Result<Option<Self>> {
        let Log { loaded, trail, bookmark, .. } = log;
        let content = match &loaded.reach {
            Reach::Text { position, .. } => {
                let reached = (position, loaded.digest);
                let tail =
                    Tail::after(&file, &trail.first_name, reading, reached, bookmark.as_ref())?;
                tail.map(|tail| Content::Text { bookmark: tail.bookmark(), tail: Box::new(tail) })
            }
            Reach::Rows(_) => match unless_malformed(parquet(&file, reading))? {
                Some(mut reader) => {
                    reader.continue_after(loaded)?.then(|| Content::Parquet(Box::new(reader)))
                }
                None => None,
            },
        };
        Ok(content.map(|content| Self {
            file,
            reading: Arc::clone(reading),
            content,
            loaded: Some(loaded.clone()),
            follows_open_line: matches!(loaded.reach, Reach::Text { terminated: false, .. }),
        }))
    }

    pub(super) fn next(&mut self, limits: ChunkLimits, calm: Calm) -> Result<Option<Chunk>> {
        let (tail, bookmark) = match &mut self.content {
            Content::Text { tail, bookmark } => (tail, bookmark),
            Content::Parquet(reader) => {
                let chunk = reader.next(limits)?;
                self.loaded = reader.loaded().cloned();
                return Ok(chunk);
            }
        };
        // The rest of a JSON line is rejected, but that of any other could pass for a record.
        if std::mem::take(&mut self.follows_open_line)
            && tail.layout() != Some(&Layout::JsonLines)
            && !matches!(tail.next_byte()?, None | Some(b'\n' | b'\r'))
        {
            return Err(unfinished_line(tail.position().line));
        }
        let (Some(block), Some(layout)) = (tail.next(limits, calm)?, tail.layout()) else {
            self.loaded.iter_mut().for_each(|loaded| loaded.complete = tail.is_exhausted());
            return Ok(None);
        };

        let origin =
            Origin::File { path: (&self.file.name).into(), charset: self.reading.charset.clone() };
        let input = self.reading.input(&self.file.path.to_string_lossy(), layout.clone(), origin);
        let mut span = Span::new(Arc::new(input), block.first_line, block.records as u64);
        let (offset, len) = (block.offset, block.text.len() as u64);
        span.extent = Extent::Text { offset, len, digest: xxh3_64(&block.text) };
        let chunk = Chunk::new(span, Records::Text(block.text));

        let mut sample = self.loaded.take().map(|loaded| loaded.sample).unwrap_or_default();
        sample.add(layout, &chunk.records, chunk.span.records);
        let reach = Reach::Text { position: tail.position(), terminated: block.terminated };
        let (digest, complete) = (tail.trace.digest(), tail.is_exhausted());
        self.loaded = Some(Loaded { reach, digest, complete, sample });
        *bookmark = tail.bookmark();
        Ok(Some(chunk))
    }

    /// What is loaded once all chunks so far are. `None` before the first record.
    pub(super) fn loaded(&self) -> Option<(&Loaded, Print, Option<Bookmark>)> {
        let loaded = self.loaded.as_ref()?;
        Some(match &self.content {
            Content::Parquet(_) => (loaded, Print::of_parquet(loaded.digest), None),
            Content::Text { tail, bookmark } => {
                // Blank lines and brackets after the last record have been taken in too.
                let mut print = tail.trace.print.clone();
                let within =
                    (0..print.digests.len()).filter(|&it| print.covered(it) <= loaded.offset());
                print.digests.truncate(within.count());
                (loaded, print, bookmark.clone())
            }
        })
    }

    /// Whether the file ends in something that is not yet a record.
    pub(super) fn has_unfinished_record(&self) -> bool {
        matches!(&self.content, Content::Text { tail, .. } if tail.holds_more())
    }

    /// Whether the next visit can start where this one ends, without reading up to there.
    pub(super) fn can_seek(&self) -> bool {
        matches!(&self.content, Content::Text { tail, .. } if tail.is_plain())
    }
}

fn parquet(file: &Opened, reading: &Arc<Reading>) -> Result<FileReader> {
    FileReader::of(file.rewound()?, &file.path, &file.name, reading, true)
}

/// A file that cannot be understood is not one that was read before. One that cannot be read may be.
pub(super) fn unless_malformed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() != ErrorKind::Io => Ok(None),
        other => other.map(Some),
    }
}
