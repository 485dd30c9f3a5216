//! A record of any input format as a line of a text file.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use bricksink_record::{FieldPath, Layout};

use super::fields::{WantedFields, text_at};
use crate::system_fields::SystemField;

const RAW_FIELD: &str = "_raw";

pub(super) struct LineWriter {
    source: Source,
    /// The column of `_raw`, if lines are raw.
    raw_column: Option<usize>,
    /// The columns that show whether a record has a system field already.
    system_columns: Vec<usize>,
}

enum Source {
    Json,
    PlainLines,
    Csv(Vec<Cell>),
}

struct Cell {
    name: String,
    column: usize,
    /// A spreadsheet's spare columns have neither a heading nor values.
    has_heading: bool,
}

/// The decoded parts of one chunk, with a row for each record.
pub(super) struct Columns<'a> {
    pub(super) fields: &'a RecordBatch,
    /// All cells, if the input is CSV and the output JSON.
    pub(super) cells: Option<&'a RecordBatch>,
    pub(super) system: &'a [SystemField],
}

impl LineWriter {
    pub(super) fn raw(layout: &Layout, fields: &mut WantedFields) -> Self {
        let is_json = !matches!(layout, Layout::Csv { .. } | Layout::Lines);
        Self {
            source: if is_json { Source::Json } else { Source::PlainLines },
            raw_column: Some(fields.column(FieldPath::field(RAW_FIELD))),
            system_columns: Vec::new(),
        }
    }

    /// Also gives the cells that must be decoded, if the input is CSV.
    pub(super) fn json(
        layout: &Layout,
        system: &[SystemField],
        fields: &mut WantedFields,
    ) -> (Self, Option<WantedFields>) {
        let mut cells = None::<WantedFields>;
        let source = match layout {
            Layout::Lines => Source::PlainLines,
            Layout::Csv { header, width, .. } => {
                let cell = |index: usize| {
                    let heading = header.as_ref().and_then(|header| header.get(index));
                    let heading = heading.filter(|heading| !heading.trim().is_empty());
                    let name = heading.cloned().unwrap_or_else(|| format!("_c{index}"));
                    let column = cells.get_or_insert_default().column(FieldPath::field(&name));
                    Cell {
                        name: name.trim().to_owned(),
                        column,
                        has_heading: heading.is_some() || header.is_none(),
                    }
                };
                Source::Csv((0..*width).map(cell).collect())
            }
            _ => Source::Json,
        };
        let system_columns = system.iter().map(|(name, _)| fields.column(FieldPath::field(name)));
        (Self { source, raw_column: None, system_columns: system_columns.collect() }, cells)
    }

    /// Appends the record and a line break.
    pub(super) fn write(&self, original: &[u8], row: usize, columns: &Columns, out: &mut Vec<u8>) {
        let field = |column| text_at(columns.fields.column(column).as_string(), row);
        match (&self.source, self.raw_column.map(field)) {
            (_, Some(Some(raw))) => out.extend_from_slice(raw.as_bytes()),
            (Source::Json, Some(None)) if !original.contains(&b'\n') => {
                out.extend_from_slice(original)
            }
            (Source::Json, _) => write_on_one_line(original, out),
            (_, Some(None)) => out.extend_from_slice(original),
            (Source::PlainLines, None) => {
                out.extend_from_slice(b"{}");
                add_member("value", Some(&String::from_utf8_lossy(original)), out);
            }
            (Source::Csv(cells), None) => {
                out.extend_from_slice(b"{}");
                for cell in cells {
                    let texts = columns.cells.map(|batch| batch.column(cell.column).as_string());
                    let text = texts.and_then(|texts| text_at(texts, row));
                    if cell.has_heading || text.is_some() {
                        add_member(&cell.name, text, out);
                    }
                }
            }
        }
        for ((name, value), &column) in columns.system.iter().zip(&self.system_columns) {
            if field(column).is_none() {
                add_member(name, Some(value), out);
            }
        }
        out.push(b'\n');
    }
}

/// JSON has line breaks only between its tokens, where they and their indentation mean nothing.
fn write_on_one_line(json: &[u8], out: &mut Vec<u8>) {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', json).chain([json.len()]) {
        out.extend_from_slice(json[start..end].trim_ascii());
        start = end;
    }
}

/// Adds to the JSON object that `out` ends with.
fn add_member(name: &str, text: Option<&str>, out: &mut Vec<u8>) {
    out.pop();
    if !out.trim_ascii_end().ends_with(b"{") {
        out.push(b',');
    }
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(&mut *out, name);
    out.push(b':');
    let _ = serde_json::to_writer(&mut *out, &text);
    out.push(b'}');
}

/// The line that named a CSV input's cells, without which its raw rows could not be read.
pub(super) fn csv_header(layout: &Layout) -> Option<String> {
    let Layout::Csv { delimiter, header: Some(header), .. } = layout else { return None };
    let mut writer = csv::WriterBuilder::new().delimiter(*delimiter).from_writer(Vec::new());
    writer.write_record(header).ok()?;
    let line = String::from_utf8(writer.into_inner().ok()?).ok()?;
    line.strip_suffix('\n').map(str::to_owned)
}
