//! Edits CSV rows. They stay CSV, whose cells convert and infer differently from JSON strings.

use super::{Addition, FieldEdits};
use crate::layout::cell_name;
use crate::reject::Fault;
use crate::split::CsvDialect;
use crate::{Layout, RejectCode};

pub(super) struct RowEditor<'a> {
    dialect: CsvDialect,
    nulls: &'a [String],
    additions: &'a [Addition<'a>],
    /// The new heading of each cell that stays.
    headings: Vec<Option<String>>,
    /// A heading that the edits would repeat, which makes every row a reject.
    clash: Option<String>,
}

impl<'a> RowEditor<'a> {
    /// `None` unless the layout is CSV.
    pub(super) fn new(
        edits: &'a FieldEdits,
        additions: &'a [Addition<'a>],
        layout: &'a Layout,
    ) -> Option<Self> {
        let &Layout::Csv { delimiter, ref header, ref nulls, width } = layout else { return None };
        let (mut headings, mut renamed, mut clash) = (Vec::new(), Vec::new(), None);
        for index in 0..width {
            let heading = header.as_ref().and_then(|header| header.get(index)).map_or("", |it| it);
            let name = cell_name(heading, index);
            headings.push(match edits.name_of(&name, &mut renamed) {
                // A spreadsheet's spare column stays one.
                Ok(Some(kept)) if kept == name && header.is_some() => Some(heading.to_owned()),
                Ok(kept) => kept.map(str::to_owned),
                Err(fault) => {
                    clash = fault.into_reject(0).column;
                    None
                }
            });
        }
        Some(Self { dialect: CsvDialect { delimiter, width }, nulls, additions, headings, clash })
    }

    /// Cells that meant NULL are written empty, so that no added value can be taken for one.
    pub(super) fn layout(&self) -> Layout {
        let added = self.additions.iter().map(|addition| addition.name.to_owned());
        let header = Vec::from_iter(self.headings.iter().flatten().cloned().chain(added));
        let delimiter = self.dialect.delimiter;
        Layout::Csv { delimiter, width: header.len(), header: Some(header), nulls: Vec::new() }
    }

    pub(super) fn edit(&self, text: &str, out: &mut String) -> Result<(), Fault> {
        if let Some(name) = &self.clash {
            return Err(super::clash(name));
        }
        let (dialect, text) = (self.dialect, text.trim_end_matches(['\r', '\n']));
        let is_sound = dialect.row(text.as_bytes(), 0, true).is_some_and(|row| {
            let hides_rows = row.is_multi_line && dialect.hides_rows(text.as_bytes());
            row.end == text.len() && row.flaw.is_none() && !hides_rows
        });
        if !is_sound {
            return Err(Fault::new(RejectCode::MalformedCsv, "the row has a stray quote"));
        }
        let found = dialect.count_cells(text.as_bytes());
        if found != dialect.width {
            let reason = format_args!("the row has {found} cells instead of {}", dialect.width);
            return Err(Fault::new(RejectCode::RaggedRow, reason));
        }
        let cells = dialect.cells(text, 0, text.len()).zip(&self.headings);
        for (cell, _) in cells.filter(|(_, heading)| heading.is_some()) {
            let is_null = self.nulls.iter().any(|null| *null == cell);
            self.write_cell(if is_null { "" } else { &cell }, out);
        }
        self.additions.iter().for_each(|addition| self.write_cell(&addition.text, out));
        out.pop();
        if out.is_empty() {
            out.push_str("\"\"");
        }
        Ok(())
    }

    fn write_cell(&self, cell: &str, out: &mut String) {
        let delimiter = char::from(self.dialect.delimiter);
        if cell.contains([delimiter, '"', '\n', '\r']) {
            out.extend(["\"", &cell.replace('"', "\"\""), "\""]);
        } else {
            out.push_str(cell);
        }
        out.push(delimiter);
    }
}
