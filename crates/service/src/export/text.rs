//! Batches as JSON Lines or CSV, formatted on several threads.

use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::sync::mpsc::sync_channel;

use arrow_array::RecordBatch;
use bricksink_schema::Schema;

use crate::cells::{Cells, write_each, write_object};

const MOST_THREADS: usize = 4;
/// The cells that a thread formats at a time: a few hundred kilobytes, as a rule.
const PART_CELLS: usize = 1 << 14;
/// What makes a spreadsheet read a cell as a formula, by OWASP's list.
const FORMULA_STARTS: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];

#[derive(Clone, Copy)]
pub(super) enum TextFormat {
    JsonLines,
    Csv { guards_formulas: bool },
}

/// Some lines, and how many of their cells were guarded.
#[derive(Default)]
struct Part {
    text: String,
    guarded_cells: u64,
}

struct Csv {
    guards_formulas: bool,
    guarded_cells: u64,
}

impl TextFormat {
    /// Like [`TextFormat::write_rows`], for the line of names that starts a CSV file.
    pub(super) fn write_header(self, columns: &Schema, out: &mut impl Write) -> io::Result<u64> {
        let Self::Csv { guards_formulas } = self else { return Ok(0) };
        let (mut csv, mut line) = (Csv { guards_formulas, guarded_cells: 0 }, String::new());
        write_each(columns.fields().iter(), ["", "\n"], &mut line, |field, out| {
            csv.write_cell(out, |out| out.push_str(field.name()));
        });
        out.write_all(line.as_bytes()).map(|()| csv.guarded_cells)
    }

    /// Returns how many cells were guarded against being taken for formulas.
    pub(super) fn write_rows(
        self,
        batch: &RecordBatch,
        columns: &Schema,
        out: &mut impl Write,
    ) -> io::Result<u64> {
        let columns = &Vec::from_iter(Cells::of_batch(batch, columns));
        let (rows, part_rows) = (batch.num_rows(), (PART_CELLS / columns.len()).max(1));
        let parts = rows.div_ceil(part_rows);
        let threads =
            std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        std::thread::scope(|scope| {
            let lanes = Vec::from_iter((0..threads.min(parts)).map(|lane| {
                let (sender, formatted) = sync_channel(2);
                scope.spawn(move || {
                    (lane * part_rows..rows).step_by(threads * part_rows).all(|first| {
                        sender
                            .send(self.format(columns, first..rows.min(first + part_rows)))
                            .is_ok()
                    })
                });
                formatted
            }));
            lanes.iter().cycle().take(parts).try_fold(0, |guarded_cells, lane| {
                let part = lane.recv().map_err(io::Error::other)?;
                out.write_all(part.text.as_bytes()).map(|()| guarded_cells + part.guarded_cells)
            })
        })
    }

    fn format(self, columns: &[(&str, Cells<'_>)], rows: Range<usize>) -> Part {
        let mut part = Part::default();
        for row in rows {
            match self {
                Self::JsonLines => write_object(columns.iter().copied(), row, &mut part.text),
                Self::Csv { guards_formulas } => {
                    let mut csv = Csv { guards_formulas, guarded_cells: 0 };
                    csv.write_row(columns, row, &mut part.text);
                    part.guarded_cells += csv.guarded_cells;
                }
            }
            part.text.push('\n');
        }
        part
    }
}

impl Csv {
    /// NULL is an empty cell, and empty text is `""`.
    fn write_row(&mut self, columns: &[(&str, Cells<'_>)], row: usize, out: &mut String) {
        write_each(columns.iter(), ["", ""], out, |(_, cells), out| match cells {
            // Readers pass over an empty line.
            _ if cells.is_null(row) && columns.len() == 1 => out.push_str("\"\""),
            _ if cells.is_null(row) => {}
            _ if cells.is_number() => cells.write_text(row, out),
            _ => self.write_cell(out, |out| cells.write_text(row, out)),
        });
    }

    fn write_cell(&mut self, out: &mut String, write: impl FnOnce(&mut String)) {
        let start = out.len();
        write(out);
        if self.guards_formulas && out[start..].trim_start_matches(' ').starts_with(FORMULA_STARTS)
        {
            out.insert(start, '\'');
            self.guarded_cells += 1;
        }
        // In some languages a spreadsheet splits at semicolons or tabs, where a formula could then start.
        if out.len() == start || out[start..].contains([',', '"', '\n', '\r', ';', '\t']) {
            let text = out.split_off(start).replace('"', "\"\"");
            out.extend(["\"", &text, "\""]);
        }
    }
}
