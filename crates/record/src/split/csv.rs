//! Rows and cells as RFC 4180 has them. A general CSV reader cannot serve here: after a stray
//! quote it takes the following rows for one cell, where we must go back and lose only one.

use std::borrow::Cow;

use memchr::memchr3;

use super::{after_break, line_end, prefix};
use crate::convert::Number;
use crate::scan::{Window, byte_at, find};

/// An open quote is stray once this many lines in a row after it look like rows themselves.
const ROWS_AFTER_STRAY_QUOTE: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct CsvDialect {
    pub(crate) delimiter: u8,
    /// The cells in a row, or 0 while that is not known.
    pub(crate) width: usize,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct CsvRow {
    pub(crate) end: usize,
    pub(crate) flaw: Option<CsvFlaw>,
    pub(crate) is_multi_line: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CsvFlaw {
    OpenQuote,
    TextAfterQuote,
}

/// What the search for a closing quote has passed.
#[derive(Default)]
struct Crossed {
    line_start: Option<usize>,
    lines_like_rows: usize,
}

enum Quoted {
    EndsAt(usize),
    NeverEnds,
}

impl CsvDialect {
    /// The length of the empty cells with which `bytes` start.
    #[inline]
    pub(super) fn empty_cells(self, bytes: &[u8]) -> usize {
        let mut at = 0;
        loop {
            // In a file of one column, `""` is how a writer keeps a row with an empty cell.
            if self.width != 1 && bytes[at..].starts_with(b"\"\"") {
                at += 2;
            }
            at += prefix(&bytes[at..], |byte| byte == b' ' && byte != self.delimiter);
            if bytes.get(at) != Some(&self.delimiter) {
                return at;
            }
            at += 1;
        }
    }

    /// The row at `start`, or `None` if more bytes must show. A row with a flaw is only its
    /// first line, so the lines after a stray quote are read as the rows that they are.
    #[inline]
    pub(crate) fn row(self, bytes: &[u8], start: usize, at_end: bool) -> Option<CsvRow> {
        let flawed = |flaw| {
            let end = line_end(bytes, start, at_end)?;
            Some(CsvRow { end, flaw: Some(flaw), is_multi_line: false })
        };
        let mut crossed = Crossed::default();
        let mut quoted_cells = 0;
        let mut at = start;
        let end = loop {
            let is_at_quote = byte_at(bytes, at) == b'"';
            match if is_at_quote { Some(at) } else { next_stop(bytes, at) } {
                None => break at_end.then_some(bytes.len())?,
                Some(stop) if bytes[stop] != b'"' => break stop,
                Some(quote) if quote > start && bytes[quote - 1] != self.delimiter => {
                    at = quote + 1
                }
                Some(quote) => {
                    let Quoted::EndsAt(end) = self.quoted(bytes, quote, at_end, &mut crossed)?
                    else {
                        return flawed(CsvFlaw::OpenQuote);
                    };
                    quoted_cells += 1;
                    let next = bytes.get(end).copied().unwrap_or(b'\n');
                    let ends_cell = next == self.delimiter || next == b'\n' || next == b'\r';
                    let overfull = self.width > 0 && quoted_cells > self.width;
                    if crossed.line_start.is_some() && (!ends_cell || overfull) {
                        return flawed(CsvFlaw::OpenQuote);
                    } else if !ends_cell {
                        return flawed(CsvFlaw::TextAfterQuote);
                    }
                    at = end + usize::from(next == self.delimiter);
                }
            }
        };
        let is_multi_line = crossed.line_start.is_some();
        if is_multi_line && self.width > 0 && self.count_cells(&bytes[start..end]) != self.width {
            return flawed(CsvFlaw::OpenQuote);
        }
        Some(CsvRow { end, flaw: None, is_multi_line })
    }

    #[inline(always)]
    fn quoted(
        self,
        bytes: &[u8],
        quote: usize,
        at_end: bool,
        crossed: &mut Crossed,
    ) -> Option<Quoted> {
        let mut at = quote + 1;
        loop {
            let Some(stop) = next_stop(bytes, at) else {
                return at_end.then_some(Quoted::NeverEnds);
            };
            if bytes[stop] == b'"' {
                match bytes.get(stop + 1) {
                    Some(b'"') => at = stop + 2,
                    None if !at_end => return None,
                    _ => return Some(Quoted::EndsAt(stop + 1)),
                }
                continue;
            }
            if let Some(line_start) = crossed.line_start.filter(|&line_start| line_start < stop) {
                let is_like_row = self.width > 1 && self.looks_like_row(&bytes[line_start..stop]);
                crossed.lines_like_rows = if is_like_row { crossed.lines_like_rows + 1 } else { 0 };
                if crossed.lines_like_rows == ROWS_AFTER_STRAY_QUOTE {
                    return Some(Quoted::NeverEnds);
                }
            }
            at = after_break(bytes, stop);
            crossed.line_start = Some(at);
        }
    }

    fn looks_like_row(self, line: &[u8]) -> bool {
        memchr::memchr_iter(self.delimiter, line).count() + 1 == self.width
    }

    /// Whether a valid multi-line row is more likely whole rows between two stray quotes.
    pub(crate) fn hides_rows(self, row: &[u8]) -> bool {
        let lines = row.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
        self.width >= 3
            && lines.clone().count() >= 3
            && lines.clone().all(|line| self.looks_like_row(line))
    }

    pub(crate) fn count_cells(self, row: &[u8]) -> usize {
        let (mut count, mut at) = (0, 0);
        while at <= row.len() {
            at = cell_end(row, at, self.delimiter).0 + 1;
            count += 1;
        }
        count
    }

    /// The cells of the row at `start..end`, which has no flaw.
    pub(crate) fn cells(self, text: &str, start: usize, end: usize) -> Cells<'_> {
        let scans_numbers =
            !matches!(self.delimiter, b'0'..=b'9' | b'.' | b'+' | b'-' | b'e' | b'E');
        Cells { text, at: start, end, delimiter: self.delimiter, scans_numbers, is_spaced: false }
    }
}

/// The next quote or line break. In a quoted file it is near, in any other a whole row away.
#[inline(always)]
fn next_stop(bytes: &[u8], at: usize) -> Option<usize> {
    for near in [at, at + Window::BYTES, at + 2 * Window::BYTES] {
        let found = Window::at(bytes, near).any_of(*b"\"\n\r");
        if found != 0 {
            return Some(near + found.trailing_zeros() as usize);
        }
    }
    memchr3(b'"', b'\n', b'\r', &bytes[at..]).map(|distance| at + distance)
}

/// The end of the cell at `start`, and whether it has doubled quotes.
#[inline(always)]
fn cell_end(bytes: &[u8], start: usize, delimiter: u8) -> (usize, bool) {
    if byte_at(bytes, start) != b'"' {
        return (find(bytes, start, delimiter), false);
    }
    let mut quote = find(bytes, start + 1, b'"');
    let is_escaped = byte_at(bytes, quote + 1) == b'"';
    while byte_at(bytes, quote + 1) == b'"' {
        quote = find(bytes, quote + 2, b'"');
    }
    (quote + 1, is_escaped)
}

/// The cells of a row, without their quotes.
pub(crate) struct Cells<'a> {
    text: &'a str,
    at: usize,
    end: usize,
    delimiter: u8,
    /// Whether the delimiter is no part of a number.
    scans_numbers: bool,
    is_spaced: bool,
}

impl<'a> Cells<'a> {
    /// If `is_spaced`, one space before a cell belongs to the delimiter.
    pub(crate) fn spaced(self, is_spaced: bool) -> Self {
        Self { is_spaced, ..self }
    }

    /// Passes the next cell if it is just a JSON number, which saves looking for its end first.
    #[inline(always)]
    pub(crate) fn number(&mut self) -> Option<Number<'a>> {
        let bytes = self.text.as_bytes();
        let quotes = usize::from(byte_at(bytes, self.at) == b'"');
        let number = Number::in_json(bytes, self.at + quotes).ok()?;
        let end = self.at + number.written().len() + 2 * quotes;
        let is_closed = quotes == 0 || byte_at(bytes, end - 1) == b'"';
        let ends_cell = end == self.end || (end < self.end && bytes[end] == self.delimiter);
        (is_closed && ends_cell && self.scans_numbers).then(|| {
            self.at = end + 1;
            number
        })
    }

    pub(crate) fn is_done(&self) -> bool {
        self.at > self.end
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cow<'a, str>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let start = self.at;
        if self.is_done() {
            return None;
        }
        // The search may look one window past the row, which is faster than stopping exactly.
        let bytes = self.text.as_bytes();
        let near = &bytes[..bytes.len().min(self.end + Window::BYTES)];
        let (end, is_escaped) = cell_end(near, start, self.delimiter);
        let end = end.min(self.end);
        self.at = end + 1;
        Some(if self.is_spaced && byte_at(bytes, start) == b' ' && start < end {
            unquoted(&self.text[start + 1..end])
        } else if byte_at(bytes, start) != b'"' {
            Cow::Borrowed(&self.text[start..end])
        } else if is_escaped {
            Cow::Owned(undouble_quotes(&self.text[start + 1..end - 1]))
        } else {
            Cow::Borrowed(&self.text[start + 1..end - 1])
        })
    }
}

/// Quotes after a space hide no delimiter, but they are no part of the value either.
#[cold]
fn unquoted(cell: &str) -> Cow<'_, str> {
    let inside = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.map_or(cell.into(), |inside| inside.replace("\"\"", "\"").into())
}

#[inline(never)]
fn undouble_quotes(cell: &str) -> String {
    let mut text = String::with_capacity(cell.len());
    let mut start = 0;
    while start < cell.len() {
        let end = cell.len().min(find(cell.as_bytes(), start, b'"') + 1);
        text.push_str(&cell[start..end]);
        start = end + 1;
    }
    text
}
