//! Where one record ends and the next begins. The framer, the decoder and `originals` all ask
//! here, which is why they agree on every count.

mod csv;
pub(crate) mod envelope;

use std::ops::Range;

pub(crate) use csv::{CsvDialect, CsvFlaw, CsvRow};

use crate::Layout;
use crate::json::{is_space, skip_value};
use crate::scan::byte_at;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Splitter {
    Lines,
    JsonValues,
    Csv(CsvDialect),
}

impl Splitter {
    pub(crate) fn new(layout: &Layout) -> Self {
        match *layout {
            Layout::JsonValues => Self::JsonValues,
            Layout::Csv { delimiter, width, .. } => Self::Csv(CsvDialect { delimiter, width }),
            Layout::JsonLines | Layout::Lines | Layout::Arrow | Layout::ArrowJson => Self::Lines,
        }
    }

    /// Passes blank lines and separators. Unless `at_end`, a last line without a break is not
    /// yet known to be blank.
    #[inline]
    pub(crate) fn start(self, bytes: &[u8], mut at: usize, at_end: bool) -> usize {
        loop {
            let blank = match self {
                Self::JsonValues => {
                    return at + prefix(&bytes[at..], |byte| is_space(byte) || byte == b',');
                }
                Self::Lines => prefix(&bytes[at..], |byte| byte == b' ' || byte == b'\t'),
                Self::Csv(dialect) => dialect.empty_cells(&bytes[at..]),
            };
            match bytes.get(at + blank) {
                Some(b'\n' | b'\r') => at += blank + 1,
                None if at_end => return bytes.len(),
                _ => return at,
            }
        }
    }

    /// The end of the record at `start`, before its line break. `None` if more bytes must show.
    #[inline]
    pub(crate) fn end(self, bytes: &[u8], start: usize, at_end: bool) -> Option<usize> {
        match self {
            Self::Lines => line_end(bytes, start, at_end),
            Self::JsonValues => {
                skip_value(bytes, start).ok().or_else(|| line_end(bytes, start, at_end))
            }
            Self::Csv(dialect) => dialect.row(bytes, start, at_end).map(|row| row.end),
        }
    }

    /// The records of a whole block, from `at` on.
    pub(crate) fn records(self, bytes: &[u8], mut at: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = self.start(bytes, at, true);
            if start == bytes.len() {
                return None;
            }
            at = self.end(bytes, start, true)?;
            Some(start..at)
        })
    }

    /// Whether these bytes are found again as one record, whatever lines are around them.
    pub(crate) fn stands_alone(self, bytes: &[u8]) -> bool {
        let whole = Some(bytes.len());
        !bytes.is_empty()
            && !envelope::is_sealed(bytes)
            && self.start(bytes, 0, true) == 0
            && match self {
                Self::Lines => line_end(bytes, 0, true) == whole,
                Self::JsonValues => skip_value(bytes, 0).ok() == whole,
                Self::Csv(dialect) => {
                    dialect.row(bytes, 0, true).filter(|row| row.flaw.is_none()).map(|row| row.end)
                        == whole
                }
            }
    }
}

#[inline(always)]
fn prefix(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !test(byte)).unwrap_or(bytes.len())
}

/// Lines end with LF, CRLF or CR.
#[inline]
pub(crate) fn line_end(bytes: &[u8], start: usize, at_end: bool) -> Option<usize> {
    match memchr::memchr2(b'\n', b'\r', &bytes[start..]) {
        Some(length) => Some(start + length),
        None => at_end.then_some(bytes.len()),
    }
}

/// The place after the line break at `end`, if there is one.
#[inline]
pub(crate) fn after_break(bytes: &[u8], end: usize) -> usize {
    match (byte_at(bytes, end), byte_at(bytes, end + 1)) {
        (b'\r', b'\n') => end + 2,
        (b'\r' | b'\n', _) => end + 1,
        _ => end,
    }
}

/// The line breaks in `bytes`, as line numbers count them: LF, CRLF and CR are one each.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let bare = memchr::memchr_iter(b'\r', bytes).filter(|&at| byte_at(bytes, at + 1) != b'\n');
    (memchr::memchr_iter(b'\n', bytes).count() + bare.count()) as u64
}
