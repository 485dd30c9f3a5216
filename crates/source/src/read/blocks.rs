//! Feeds text to the framer.

use std::io::{self, Read};

use bricksink_record::{Block, FormatOptions, Framer, FramerPosition, Layout, Rules};
use bytes::{Bytes, BytesMut};
use xxhash_rust::xxh3::Xxh3;

use super::{Reading, Text};
use crate::{ChunkLimits, Error, Result};

/// How much is read at a time when the bytes are only hashed.
const SKIP_BYTES: usize = 256 << 10;

/// The blocks of whole records in a text.
pub(crate) struct Blocks<'a> {
    reader: Box<dyn Read + Send + 'a>,
    framer: Framer,
    buffer: BytesMut,
    /// The likely size of the whole text, which spares small files a large buffer.
    size_hint: usize,
    /// Set if a block should be cut after every read, rather than once it is full.
    eager_buffer: Option<Vec<u8>>,
    last_block_bytes: usize,
    at_end: bool,
    /// Waits until the records before it have been returned.
    read_error: Option<io::Error>,
    /// Covers every byte that the framer has taken.
    hasher: Option<Box<Xxh3>>,
}

impl<'a> Blocks<'a> {
    /// `name` may tell the format.
    pub(crate) fn new(text: Text<'a>, name: &str, reading: &Reading) -> Self {
        let options = FormatOptions { format: reading.format_of(name), ..reading.format.clone() };
        Self {
            reader: text.reader,
            framer: Framer::new(&options, &reading.rules),
            buffer: BytesMut::new(),
            size_hint: usize::MAX,
            eager_buffer: None,
            last_block_bytes: 0,
            at_end: false,
            read_error: None,
            hasher: None,
        }
    }

    pub(crate) fn with_size_hint(self, bytes: u64) -> Self {
        Self { size_hint: usize::try_from(bytes).unwrap_or(usize::MAX), ..self }
    }

    pub(crate) fn hashed(self) -> Self {
        Self { hasher: Some(Box::default()), ..self }
    }

    /// Never waits for the reader while it holds a whole record.
    pub(crate) fn eager(self) -> Self {
        Self { eager_buffer: Some(Vec::new()), ..self }
    }

    pub(crate) fn next(&mut self, limits: ChunkLimits) -> Result<Option<(Block, &Layout)>> {
        if self.eager_buffer.is_none() && self.buffer.len() <= self.last_block_bytes {
            self.fill(limits.bytes.saturating_sub(self.buffer.len()));
        }
        loop {
            let hasher = &mut self.hasher;
            let mut hash = |bytes: &[u8]| hasher.iter_mut().for_each(|hasher| hasher.update(bytes));
            let block = self.framer.next_block_observed(
                &mut self.buffer,
                self.at_end,
                limits.records,
                &mut hash,
            )?;
            if let Some(block) = block {
                self.last_block_bytes = block.text.len();
                return Ok(self.framer.layout().map(|layout| (block, layout)));
            }
            // Growing by a share keeps the repeated search for the end of a long record linear.
            let held = self.buffer.len();
            let growth = held.min(limits.bytes).max(held / 4).max(1);
            if !self.fill_or_fail(limits.bytes.saturating_sub(held).max(growth))? {
                return Ok(None);
            }
        }
    }

    pub(crate) fn position(&self) -> FramerPosition {
        self.framer.position()
    }

    /// The digest of the text before [`position`](Self::position).
    pub(crate) fn digest(&self) -> Option<u64> {
        self.hasher.as_ref().map(|hasher| hasher.digest())
    }

    /// Whether it is already plain that no record is left.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.at_end && matches!(self.buffer.trim_ascii(), b"" | b"]")
    }

    /// Goes on at a position of an earlier reading. False if the text ends before it.
    pub(crate) fn skip_to(&mut self, position: FramerPosition, rules: &Rules) -> Result<bool> {
        let first = self.next(ChunkLimits { bytes: SKIP_BYTES, records: 1 })?;
        let layout = first.map(|(_, layout)| layout.clone());
        let ahead = position.offset.checked_sub(self.position().offset);
        let (Some(layout), Some(mut ahead)) = (layout, ahead) else { return Ok(false) };
        while ahead > 0 {
            if self.buffer.is_empty() && !self.fill_or_fail(SKIP_BYTES)? {
                return Ok(false);
            }
            let passed = self.buffer.split_to(ahead.min(self.buffer.len() as u64) as usize);
            self.hasher.iter_mut().for_each(|hasher| hasher.update(&passed));
            ahead -= passed.len() as u64;
        }
        self.framer = Framer::resume(layout, position, rules);
        self.last_block_bytes = usize::MAX;
        Ok(true)
    }

    pub(crate) fn next_byte(&mut self) -> Result<Option<u8>> {
        while self.buffer.is_empty() && self.fill_or_fail(SKIP_BYTES)? {}
        Ok(self.buffer.first().copied())
    }

    /// False if the end had been reached before.
    fn fill_or_fail(&mut self, bytes: usize) -> Result<bool, Error> {
        if let Some(error) = self.read_error.take() {
            return Err(error.into());
        }
        let had_more = !self.at_end;
        self.fill(bytes);
        Ok(had_more)
    }

    fn fill(&mut self, bytes: usize) {
        if bytes == 0 || self.at_end || self.read_error.is_some() {
            return;
        }
        let outcome = match &mut self.eager_buffer {
            Some(scratch) => {
                if scratch.len() < bytes {
                    scratch.resize(bytes, 0);
                }
                self.reader.read(&mut scratch[..bytes]).map(|len| {
                    self.buffer.extend_from_slice(&scratch[..len]);
                    len == 0
                })
            }
            // `read_to_end` lets the system write straight into memory that is neither zeroed nor
            // copied again. The allocator hands the same few buffers out over and over.
            None => {
                let mut filled = Vec::with_capacity(self.buffer.len() + bytes.min(self.size_hint));
                filled.extend_from_slice(&self.buffer);
                let read = self.reader.by_ref().take(bytes as u64).read_to_end(&mut filled);
                self.buffer = Bytes::from(filled).into();
                read.map(|len| len < bytes)
            }
        };
        match outcome {
            Ok(at_end) => self.at_end = at_end,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => self.read_error = Some(error),
        }
    }
}
