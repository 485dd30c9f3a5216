//! Finds a CSV input's delimiter and its header, which may stand below a title.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::detect::{SAMPLE_ROWS, Sample};
use crate::decode::fold_name;
use crate::split::{CsvDialect, Splitter, after_break};
use crate::{Format, FormatOptions, Layout};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub(super) struct Found {
    layout: Layout,
    preamble: usize,
    /// Whether the header has the name of a column.
    pub(super) names_columns: bool,
    /// Whether there are several cells, and most rows have as many as the header.
    pub(super) is_regular: bool,
}

impl From<Found> for (Layout, usize) {
    fn from(found: Found) -> Self {
        (found.layout, found.preamble)
    }
}

/// The first rows, as read with one delimiter.
struct Reading {
    delimiter: u8,
    rows: Vec<Row>,
    /// Whether more bytes would add no row.
    is_complete: bool,
}

struct Row {
    cells: Vec<String>,
    filled: usize,
    /// Cells that are the name of a column.
    matches: usize,
    next: usize,
}

/// `None` if more must be seen.
pub(super) fn find(sample: Sample<'_>, options: &FormatOptions) -> Option<Found> {
    let (hinted, start) = match separator_hint(sample)? {
        Some((delimiter, next)) => (Some(delimiter), next),
        None => (None, 0),
    };
    let mut delimiters = DELIMITERS.to_vec();
    if let Some(given) = options.delimiter.or(hinted) {
        delimiters = vec![given];
    } else if options.format == Some(Format::Tsv) {
        delimiters = vec![b'\t'];
    }
    let columns: HashSet<String> = options.columns.iter().map(|name| fold_name(name)).collect();
    let readings: Vec<_> =
        delimiters.iter().map(|&it| Reading::new(sample, start, it, &columns)).collect();

    let (reading, index) = if options.no_header {
        (headerless(&readings, columns.len())?, 0)
    } else {
        evident(&readings, columns.len())?.or_else(|| likeliest(&readings))?
    };
    let row = reading.rows.get(index);
    let header = row.filter(|_| !options.no_header);
    let width = match header {
        None if !columns.is_empty() => columns.len(),
        _ => row.map_or(1, |row| row.cells.len()),
    };
    Some(Found {
        layout: Layout::Csv {
            delimiter: reading.delimiter,
            header: header.map(|row| row.cells.clone()),
            nulls: options.null.clone(),
            width,
        },
        preamble: header.map_or(start, |row| row.next),
        names_columns: header.is_some_and(|row| row.matches > 0),
        is_regular: width > 1 && reading.rows_like(index) * 2 > reading.rows.len() - index,
    })
}

/// Excel's first line `sep=;`, and the place after it.
fn separator_hint(sample: Sample<'_>) -> Option<Option<(u8, usize)>> {
    let Some(end) = memchr::memchr2(b'\n', b'\r', sample.bytes) else {
        return sample.is_complete.then_some(None);
    };
    let line = &sample.bytes[..end];
    let line = line.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(line);
    Some(match line.split_at_checked(4) {
        Some((word, &[delimiter])) if word.eq_ignore_ascii_case(b"sep=") => {
            let is_usable = delimiter.is_ascii() && delimiter != b'"';
            is_usable.then_some((delimiter, after_break(sample.bytes, end)))
        }
        _ => None,
    })
}

/// The first row that is a header beyond doubt, so that a slow pipe need not wait for more.
fn evident(readings: &[Reading], columns: usize) -> Option<Option<(&Reading, usize)>> {
    for index in 0..SAMPLE_ROWS {
        if readings.iter().any(|it| it.rows.len() <= index && !it.is_complete) {
            return None;
        }
        let named = readings.iter().filter(|it| {
            let is_named = |row: &Row| row.matches >= columns.clamp(1, 2);
            it.rows.get(index).is_some_and(is_named) && it.has_only_titles_before(index)
        });
        if let Some(reading) = first_best(named, |it| it.rows[index].matches) {
            return Some(Some((reading, index)));
        }
        if index == 1 {
            let tables = readings.iter().filter(|it| it.starts_as_table(columns));
            if let Some(reading) = first_best(tables, |it| it.rows[0].cells.len()) {
                return Some(Some((reading, 0)));
            }
        }
    }
    Some(None)
}

/// The header by all that the sample shows: column names first, then the shape of the rows.
fn likeliest(readings: &[Reading]) -> Option<(&Reading, usize)> {
    let candidates = readings.iter().map(|reading| (reading, reading.header_index()));
    first_best(candidates, |&(reading, index)| {
        let Some(row) = reading.rows.get(index) else { return (0, false, 0, 0) };
        (row.matches, row.cells.len() > 1, reading.rows_like(index), row.cells.len())
    })
}

fn headerless(readings: &[Reading], columns: usize) -> Option<&Reading> {
    if readings.iter().any(|it| it.rows.is_empty() && !it.is_complete) {
        return None;
    }
    let fits = |it: &&Reading| it.rows.first().is_some_and(|row| row.cells.len() == columns);
    if let Some(reading) = readings.iter().find(fits).filter(|_| columns > 1) {
        return Some(reading);
    }
    if readings.len() > 1 && columns != 1 && !readings.iter().all(|it| it.is_complete) {
        return None;
    }
    first_best(readings.iter(), |it| match columns {
        0 => it.rows.first().filter(|row| row.cells.len() > 1).map_or(0, |_| it.rows_like(0)),
        1 => 0,
        _ => it.rows.iter().filter(|row| row.cells.len() == columns).count(),
    })
}

fn first_best<T, K: Ord>(items: impl Iterator<Item = T>, score: impl Fn(&T) -> K) -> Option<T> {
    items.min_by_key(|item| Reverse(score(item)))
}

impl Reading {
    fn new(sample: Sample<'_>, mut at: usize, delimiter: u8, columns: &HashSet<String>) -> Self {
        let Sample { bytes, is_complete } = sample;
        let dialect = CsvDialect { delimiter, width: 0 };
        let mut rows = Vec::new();
        while rows.len() < SAMPLE_ROWS {
            let start = Splitter::Csv(dialect).start(bytes, at, is_complete);
            let row = dialect.row(bytes, start, is_complete).filter(|_| start < bytes.len());
            let Some(row) = row else { return Self { delimiter, rows, is_complete } };
            let text = String::from_utf8_lossy(&bytes[start..row.end]);
            let cells: Vec<String> = match row.flaw {
                None => dialect.cells(&text, 0, text.len()).map(Into::into).collect(),
                Some(_) => vec![text.into_owned()],
            };
            at = after_break(bytes, row.end);
            rows.push(Row {
                filled: cells.iter().filter(|cell| !cell.trim().is_empty()).count(),
                matches: cells.iter().filter(|cell| columns.contains(&fold_name(cell))).count(),
                cells,
                next: at,
            });
        }
        Self { delimiter, rows, is_complete: true }
    }

    /// The rows from `index` on that are as wide as that one.
    fn rows_like(&self, index: usize) -> usize {
        let rows = self.rows.get(index..).unwrap_or_default();
        rows.iter().filter(|row| row.cells.len() == rows[0].cells.len()).count()
    }

    /// Whether a full first row is followed by one as wide. Two cells could be a title's label and
    /// its value.
    fn starts_as_table(&self, columns: usize) -> bool {
        let [first, second, ..] = &self.rows[..] else { return false };
        let may_be_header =
            first.filled == first.cells.len() && (columns == 0 || first.matches > 0);
        may_be_header && first.filled >= 3 && second.cells.len() == first.filled
    }

    /// Rows above the header are dropped, so none of them may look like data.
    fn has_only_titles_before(&self, index: usize) -> bool {
        let header = &self.rows[index];
        let is_title =
            |row: &Row| row.filled < header.filled || row.cells.len() != header.cells.len();
        self.rows[..index].iter().all(is_title)
    }

    fn header_index(&self) -> usize {
        let usual = first_best(0..self.rows.len(), |&index| {
            (self.rows_like(index), self.rows[index].cells.len())
        });
        let width = usual.map_or(0, |index| self.rows[index].cells.len());
        let is_title = |row: &Row| {
            let is_padded = row.cells.len() == width;
            let is_short = row.filled == 1 || row.filled * 2 <= width;
            let leads = row.cells.iter().take(row.filled).all(|cell| !cell.trim().is_empty());
            let names_column = row.matches > 0 && (is_padded || row.matches == row.filled);
            row.filled < width && is_short && (leads || !is_padded) && !names_column
        };
        let index = self.rows.iter().take_while(|row| is_title(row)).count();
        let reads_as_names = |row: &Row| {
            row.matches > 0 || row.cells.iter().all(|cell| cell.trim().parse::<f64>().is_err())
        };
        if self.rows.get(index).is_some_and(reads_as_names) { index } else { 0 }
    }
}
