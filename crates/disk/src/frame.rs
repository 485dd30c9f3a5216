//! A frame is a 16-byte header and a payload. The header holds [`MAGIC`], the payload's length,
//! the payload's CRC-32, and a CRC-32 of the frame's offset and those two numbers, all
//! little-endian. Because the offset counts, a frame inside a payload is never taken for one.

use std::io::{self, BufReader, IoSlice, Read, Seek, SeekFrom, Write};

/// The bytes that a frame takes besides its payload.
pub const FRAME_OVERHEAD: u64 = HEADER as u64;

const HEADER: usize = 16;
const MAGIC: [u8; 4] = *b"\xF5BSF";
/// A disk writes a sector whole or not at all, and one that was never written reads as zeros.
pub(crate) const SECTOR: u64 = 512;
const SCAN_BYTES: u64 = 64 << 10;

/// Writes checksummed frames. It neither buffers nor syncs.
#[derive(Debug)]
pub struct FrameWriter<W> {
    output: W,
    offset: u64,
}

impl<W: Write> FrameWriter<W> {
    /// `offset` is where in the file `output` will put its next byte.
    pub fn new(output: W, offset: u64) -> Self {
        Self { output, offset }
    }

    /// Writes one frame. After an error, part of it may be in the file: cut the file back to
    /// [`offset`](Self::offset) before writing again.
    pub fn write(&mut self, payload: &[u8]) -> io::Result<()> {
        self.write_parts(&[payload])
    }

    /// Like [`write`](Self::write), for a payload that is in several pieces.
    pub fn write_parts(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let len =
            u32::try_from(parts.iter().map(|part| part.len()).sum::<usize>()).map_err(|_| {
                io::Error::new(io::ErrorKind::InvalidInput, "a frame holds under 4 GiB")
            })?;
        let mut checksum = crc32fast::Hasher::new();
        parts.iter().for_each(|part| checksum.update(part));
        let header = Header { len, checksum: checksum.finalize() }.encode(self.offset);

        let mut slices = vec![IoSlice::new(&header)];
        slices.extend(parts.iter().map(|part| IoSlice::new(part)));
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            match self.output.write_vectored(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.offset += FRAME_OVERHEAD + u64::from(len);
        Ok(())
    }

    /// The end of the last whole frame.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The output, to sync it.
    pub fn get_ref(&self) -> &W {
        &self.output
    }

    /// The output, to cut it back after an error.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.output
    }

    /// Gives the output back.
    pub fn into_inner(self) -> W {
        self.output
    }
}

/// What a [`FrameReader`] found next.
#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    /// A sound frame.
    Frame {
        /// Where its header starts.
        offset: u64,
        /// What was written.
        payload: Vec<u8>,
    },
    /// The rest of the file is a write that did not finish: it is short, or has blank sectors.
    Torn {
        /// The length to cut the file to.
        offset: u64,
    },
    /// Bytes that are not what was written. Reading goes on after them.
    Damaged {
        /// Where they start.
        offset: u64,
        /// How many there are.
        len: u64,
    },
}

/// Iterates over the frames in a range of a file, holding one at a time.
#[derive(Debug)]
pub struct FrameReader<R> {
    input: BufReader<R>,
    offset: u64,
    end: u64,
}

impl<R: Read + Seek> FrameReader<R> {
    /// Reads a whole file, as long as it is now.
    pub fn new(mut input: R) -> io::Result<Self> {
        let end = input.seek(SeekFrom::End(0))?;
        Self::with_range(input, 0, end)
    }

    /// Reads from `offset`, where a frame starts, and looks at nothing from `end` on.
    pub fn with_range(input: R, offset: u64, end: u64) -> io::Result<Self> {
        let mut reader = Self { input: BufReader::new(input), offset, end };
        reader.seek(offset)?;
        Ok(reader)
    }

    /// Where the next item starts.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.input.seek(SeekFrom::Start(offset)).map(drop)
    }

    /// Reads up to `len` bytes; fewer only if the file is shorter than the range says.
    fn take(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len as usize);
        self.input.by_ref().take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn read_item(&mut self) -> io::Result<Found> {
        let offset = self.offset;
        let header = self.take(FRAME_OVERHEAD.min(self.end - offset))?;
        let (next, short) = match Header::decode(&header, offset) {
            Some(Header { len, checksum }) => {
                let next = offset + FRAME_OVERHEAD + u64::from(len);
                if next <= self.end {
                    let payload = self.take(len.into())?;
                    if payload.len() == len as usize && crc32fast::hash(&payload) == checksum {
                        self.offset = next;
                        return Ok(Found::Frame { offset, payload });
                    }
                }
                (next.min(self.end), next > self.end)
            }
            None => (self.find_header(offset + 1)?, header.len() < HEADER),
        };
        let torn = next == self.end && (short || self.has_blank_sector(offset)?);
        self.seek(next)?;
        self.offset = next;
        Ok(if torn {
            Found::Torn { offset }
        } else {
            Found::Damaged { offset, len: next - offset }
        })
    }

    /// The offset of the first sound header at or after `from`, or the end.
    fn find_header(&mut self, mut from: u64) -> io::Result<u64> {
        while from < self.end {
            self.seek(from)?;
            let window = self.take((SCAN_BYTES + FRAME_OVERHEAD).min(self.end - from))?;
            let sound = |&at: &usize| Header::decode(&window[at..], from + at as u64).is_some();
            if let Some(at) = memchr::memmem::find_iter(&window, &MAGIC).find(sound) {
                return Ok(from + at as u64);
            }
            from += SCAN_BYTES;
        }
        Ok(self.end)
    }

    fn has_blank_sector(&mut self, mut from: u64) -> io::Result<bool> {
        self.seek(from)?;
        while from < self.end {
            let to = (from + 1).next_multiple_of(SECTOR).min(self.end);
            if self.take(to - from)?.iter().all(|&byte| byte == 0) {
                return Ok(true);
            }
            from = to;
        }
        Ok(false)
    }
}

impl<R: Read + Seek> Iterator for FrameReader<R> {
    type Item = io::Result<Found>;

    /// An error ends the iteration.
    fn next(&mut self) -> Option<Self::Item> {
        (self.offset < self.end).then(|| self.read_item().inspect_err(|_| self.end = self.offset))
    }
}

struct Header {
    len: u32,
    checksum: u32,
}

impl Header {
    fn encode(&self, offset: u64) -> [u8; HEADER] {
        let mut bytes = [0; HEADER];
        bytes[..4].copy_from_slice(&MAGIC);
        bytes[4..8].copy_from_slice(&self.len.to_le_bytes());
        bytes[8..12].copy_from_slice(&self.checksum.to_le_bytes());
        let mut seal = crc32fast::Hasher::new();
        seal.update(&offset.to_le_bytes());
        seal.update(&bytes[4..12]);
        bytes[12..].copy_from_slice(&seal.finalize().to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], offset: u64) -> Option<Self> {
        let bytes = bytes.first_chunk::<HEADER>()?;
        let (words, _) = bytes.as_chunks::<4>();
        let header =
            Self { len: u32::from_le_bytes(words[1]), checksum: u32::from_le_bytes(words[2]) };
        (header.encode(offset) == *bytes).then_some(header)
    }
}
