//! Cuts a text whose end is not final into blocks of whole records.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use bricksink_record::{Block, FormatOptions, Framer, FramerPosition, Layout};
use bytes::{Bytes, BytesMut};
use serde::de::IgnoredAny;

use super::listing::{Opened, buffered};
use super::reader::unless_malformed;
use super::trace::Trace;
use crate::{ChunkLimits, Error, ErrorKind, Reading, Result};

/// How likely the writer is to be done with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Calm {
    Busy,
    /// Its first lines may tell its layout, however few they are.
    Settled,
    /// A last line that is a whole JSON object needs no line break.
    Quiet,
    /// No last line does.
    Finished,
}

/// Lets a plain file be read on without a pass over all that came before.
#[derive(Clone)]
pub(super) struct Bookmark {
    trace: Trace,
    layout: Layout,
}

/// Reads a file up to where it ended when it was opened.
pub(super) struct Tail {
    text: Box<dyn Read + Send>,
    /// The file, if its bytes are the text. It may be truncated at any moment.
    plain: Option<File>,
    is_truncated: bool,
    is_compressed: bool,
    /// A guess at how much is left to read, which spares small additions a large buffer.
    size_hint: u64,
    buffer: BytesMut,
    at_end: bool,
    /// Waits until the records before it have been returned.
    read_error: Option<io::Error>,
    framer: Framer,
    pub(super) trace: Trace,
}

impl Tail {
    /// `name` may tell the format.
    pub(super) fn from_start(file: &Opened, name: &str, reading: &Reading) -> Result<Self> {
        let options = FormatOptions { format: reading.format_of(name), ..reading.format.clone() };
        let (text, framer) = (file.text(reading)?, Framer::new(&options, &reading.rules));
        if text.is_plain {
            return Self::plain(file, framer, Trace::default());
        }
        Ok(Self {
            is_compressed: text.is_compressed,
            ..Self::new(text.reader, framer, Trace::default())
        })
    }

    /// Goes on at `position`. `None` if the text before it does not have this digest.
    pub(super) fn after(
        file: &Opened,
        name: &str,
        reading: &Reading,
        (position, digest): (&FramerPosition, u64),
        bookmark: Option<&Bookmark>,
    ) -> Result<Option<Self>> {
        let framer =
            |layout: &Layout| Framer::resume(layout.clone(), position.clone(), &reading.rules);
        if let Some(Bookmark { trace, layout }) = bookmark {
            let fits = trace.fits(&file.file)?;
            return fits.then(|| Self::plain(file, framer(layout), trace.clone())).transpose();
        }

        let Some(mut start) = unless_malformed(Self::from_start(file, name, reading))? else {
            return Ok(None);
        };
        let first = start.next(ChunkLimits { bytes: 64 << 10, records: 1 }, Calm::Finished);
        let mut trace = Trace::with_first_record(start.trace.print.first);
        let mut text = buffered(file.text(reading)?.reader);
        if !trace.read_to(&mut text, position.offset)? || trace.digest() != digest {
            return Ok(None);
        }
        let (Some(_), Some(layout)) = (first?, start.layout()) else {
            return Err(Error::new(
                ErrorKind::Malformed,
                "under these settings, what was loaded holds no record",
            ));
        };
        if start.is_plain() {
            return Self::plain(file, framer(layout), trace).map(Some);
        }
        let tail = Self::new(Box::new(text), framer(layout), trace);
        Ok(Some(Self { is_compressed: start.is_compressed, ..tail }))
    }

    fn new(text: Box<dyn Read + Send>, framer: Framer, trace: Trace) -> Self {
        Self {
            text,
            plain: None,
            is_truncated: false,
            is_compressed: false,
            size_hint: u64::MAX,
            buffer: BytesMut::new(),
            at_end: false,
            read_error: None,
            framer,
            trace,
        }
    }

    fn plain(opened: &Opened, framer: Framer, trace: Trace) -> Result<Self> {
        let (mut file, left) =
            (opened.file.try_clone()?, opened.stamp.len.saturating_sub(trace.offset));
        file.seek(SeekFrom::Start(trace.offset))?;
        let plain = Some(file.try_clone()?);
        Ok(Self { plain, size_hint: left, ..Self::new(Box::new(file.take(left)), framer, trace) })
    }

    /// The block's offset is that in the whole text.
    pub(super) fn next(&mut self, limits: ChunkLimits, calm: Calm) -> Result<Option<Block>> {
        if self.buffer.len() < limits.bytes / 2 {
            self.fill(limits.bytes - self.buffer.len())?;
        }
        loop {
            if let Some(block) = self.cut(false, limits.records)? {
                return Ok(Some(block));
            }
            if self.at_end {
                break;
            }
            // Doubling keeps the repeated search for the end of a long record linear.
            let held = self.buffer.len();
            self.fill(limits.bytes.saturating_sub(held).max(held).max(1))?;
        }
        if let Some(error) = self.read_error.take() {
            return Err(error.into());
        }
        if self.is_compressed
            || calm == Calm::Finished
            || (calm == Calm::Quiet && self.holds_an_object())
        {
            return self.cut(true, limits.records);
        }
        let lines = memchr::memrchr(b'\n', &self.buffer);
        let Some(last_break) = lines.filter(|_| calm >= Calm::Settled && self.layout().is_none())
        else {
            return Ok(None);
        };
        let unfinished = self.buffer.split_off(last_break + 1);
        let block = self.cut(true, 1);
        self.buffer.unsplit(unfinished);
        block
    }

    pub(super) fn layout(&self) -> Option<&Layout> {
        self.framer.layout()
    }

    pub(super) fn position(&self) -> FramerPosition {
        let mut position = self.framer.position();
        position.offset = self.trace.offset;
        position
    }

    pub(super) fn is_plain(&self) -> bool {
        self.plain.is_some()
    }

    /// Whether it is already plain that no record is left, whole or unfinished.
    pub(super) fn is_exhausted(&self) -> bool {
        self.at_end && self.read_error.is_none() && !self.is_truncated && !self.holds_more()
    }

    pub(super) fn holds_more(&self) -> bool {
        !matches!(self.buffer.trim_ascii(), b"" | b"]")
    }

    pub(super) fn next_byte(&mut self) -> Result<Option<u8>> {
        self.fill(1)?;
        Ok(self.buffer.first().copied())
    }

    /// A short text is not worth one: reading it again costs less than remembering it.
    pub(super) fn bookmark(&self) -> Option<Bookmark> {
        let layout = self.layout().filter(|_| self.is_plain() && self.trace.offset > 64 << 10)?;
        Some(Bookmark { trace: self.trace.clone(), layout: layout.clone() })
    }

    fn holds_an_object(&self) -> bool {
        matches!(self.layout(), None | Some(Layout::JsonLines))
            && self.buffer.trim_ascii_end().ends_with(b"}")
            && serde_json::from_slice::<IgnoredAny>(&self.buffer).is_ok()
    }

    fn cut(&mut self, at_end: bool, records: usize) -> Result<Option<Block>> {
        if self.layout().is_none() {
            // A writer that keeps its offset in a truncated file leaves a hole of zeros before it.
            let hole = self.buffer.iter().take_while(|&&byte| byte == 0).count();
            self.trace.update(&self.buffer.split_to(hole));
        }
        if self.trace.print.first == 0
            && let Some(first) =
                self.framer.clone().next_block(&mut self.buffer.clone(), at_end, 1)?
        {
            let ahead = first.offset - self.framer.position().offset;
            self.trace.print.first =
                self.trace.offset + ahead + first.text.trim_ascii_end().len() as u64;
        }
        let trace = &mut self.trace;
        let block =
            self.framer.next_block_observed(&mut self.buffer, at_end, records, &mut |bytes| {
                trace.update(bytes);
            })?;
        Ok(block.map(|block| Block { offset: trace.offset - block.text.len() as u64, ..block }))
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        if self.at_end {
            return Ok(());
        }
        let mut filled =
            Vec::with_capacity(self.buffer.len() + self.size_hint.min(bytes as u64) as usize);
        filled.extend_from_slice(&self.buffer);
        match self.text.by_ref().take(bytes as u64).read_to_end(&mut filled) {
            Ok(len) => self.at_end = len < bytes,
            Err(error) => (self.at_end, self.read_error) = (true, Some(error)),
        }
        // Checked after the read, so that what was read cannot be from after a truncation.
        if let Some(file) = &self.plain
            && !self.trace.fits(file)?
        {
            (filled, self.at_end, self.is_truncated) = (Vec::new(), true, true);
        }
        self.buffer = Bytes::from(filled).into();
        Ok(())
    }
}
