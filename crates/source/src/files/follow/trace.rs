//! Digests by which a text is known again under any name, whole or in part.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

const RECENT_BYTES: usize = 1024;
const FIRST_STEP: u64 = 32;

/// Digests of ever longer starts of a text. The first covers the first record, and each further
/// one about twice as much after that record as the one before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Print {
    /// Where the first record ends. Zero until that is known, and for Parquet.
    pub(super) first: u64,
    pub(super) digests: Vec<u32>,
}

impl Print {
    pub(super) fn of_parquet(digest: u64) -> Self {
        Self { first: 0, digests: vec![digest as u32] }
    }

    /// What all texts with the same first record have in common.
    pub(super) fn head(&self) -> (u64, u32) {
        (self.first, self.digests.first().copied().unwrap_or(0))
    }

    /// How many bytes a digest covers.
    pub(super) fn covered(&self, index: usize) -> u64 {
        self.first + (FIRST_STEP << index) - FIRST_STEP
    }
}

/// Takes in a text from its start.
#[derive(Clone, Default)]
pub(super) struct Trace {
    hasher: Box<Xxh3>,
    pub(super) offset: u64,
    pub(super) print: Print,
    /// The last bytes before `offset`.
    recent: Vec<u8>,
}

impl Trace {
    pub(super) fn with_first_record(first: u64) -> Self {
        Self { print: Print { first, digests: Vec::new() }, ..Self::default() }
    }

    pub(super) fn digest(&self) -> u64 {
        self.hasher.digest()
    }

    pub(super) fn update(&mut self, mut bytes: &[u8]) {
        let fresh = &bytes[bytes.len().saturating_sub(RECENT_BYTES)..];
        self.recent.drain(..(self.recent.len() + fresh.len()).saturating_sub(RECENT_BYTES));
        self.recent.extend_from_slice(fresh);

        while self.print.first > 0
            && let due = self.print.covered(self.print.digests.len()).saturating_sub(self.offset)
            && due <= bytes.len() as u64
        {
            self.hasher.update(&bytes[..due as usize]);
            self.print.digests.push(self.digest() as u32);
            (bytes, self.offset) = (&bytes[due as usize..], self.offset + due);
        }
        self.hasher.update(bytes);
        self.offset += bytes.len() as u64;
    }

    /// False if the text ends before `offset`, as compressed data does where it is cut off.
    pub(super) fn read_to(&mut self, text: &mut impl BufRead, offset: u64) -> io::Result<bool> {
        while self.offset < offset {
            let bytes = match text.fill_buf() {
                Ok([]) => return Ok(false),
                Ok(bytes) => bytes,
                Err(error) if error.raw_os_error().is_none() => return Ok(false),
                Err(error) => return Err(error),
            };
            let len = (offset - self.offset).min(bytes.len() as u64) as usize;
            self.update(&bytes[..len]);
            text.consume(len);
        }
        Ok(true)
    }

    /// Whether a plain file still has the bytes that were taken in last, in the same place.
    pub(super) fn fits(&self, mut file: impl Read + Seek) -> io::Result<bool> {
        let (position, len) = (file.stream_position()?, self.recent.len() as u64);
        let mut found = Vec::with_capacity(self.recent.len());
        file.seek(SeekFrom::Start(self.offset - len))?;
        file.by_ref().take(len).read_to_end(&mut found)?;
        file.seek(SeekFrom::Start(position))?;
        Ok(found == self.recent)
    }
}
