use serde::{Deserialize, Serialize};

/// All that is needed to decode a block of records without the input around it.
///
/// Spools and dead letters store it, so its serialized form only ever grows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case")]
pub enum Layout {
    /// One JSON object a line.
    JsonLines,
    /// JSON objects with white space or commas between them, such as an array's elements.
    JsonValues,
    /// Rows of separated cells.
    Csv {
        /// The character between cells.
        delimiter: u8,
        /// The cells' names. Without them, cells go to columns by position.
        header: Option<Vec<String>>,
        /// Cells that mean NULL, besides the empty one.
        #[serde(default)]
        nulls: Vec<String>,
        /// The number of cells in a row, which tells a stray quote from a multi-line cell.
        width: usize,
    },
    /// Plain lines, each a record with the one field `value`.
    Lines,
    /// Arrow batches.
    Arrow,
    /// Arrow rows as JSON Lines, in which `{"$binary":"AAE="}` stands for bytes.
    ArrowJson,
}

impl Layout {
    /// Comma-separated rows whose cells have these names.
    pub fn csv<S: Into<String>>(header: impl IntoIterator<Item = S>) -> Self {
        let header: Vec<String> = header.into_iter().map(Into::into).collect();
        Self::Csv { delimiter: b',', width: header.len(), header: Some(header), nulls: Vec::new() }
    }

    pub(crate) fn delimiter(&self) -> Option<u8> {
        if let Self::Csv { delimiter, .. } = self { Some(*delimiter) } else { None }
    }

    /// Whether the header, like a file typed by hand, has a space after every delimiter.
    pub(crate) fn has_spaced_cells(&self) -> bool {
        let Self::Csv { header: Some(header), .. } = self else { return false };
        let is_spaced = |heading: &String| heading.starts_with(' ');
        matches!(&header[..], [first, rest @ ..]
            if !is_spaced(first) && !rest.is_empty() && rest.iter().all(is_spaced))
    }

    /// The layout under which this one's [`originals`](crate::originals) are decoded again.
    pub fn of_originals(&self) -> Self {
        match self {
            Self::Arrow => Self::ArrowJson,
            other => other.clone(),
        }
    }
}

/// The name of a plain line's one field.
pub(crate) const LINE_FIELD: &str = "value";

/// The field name of the CSV cell at `index`: its heading, or `_c0`, `_c1`... if it has none.
pub(crate) fn cell_name(heading: &str, index: usize) -> String {
    if heading.trim().is_empty() { format!("_c{index}") } else { heading.to_owned() }
}
